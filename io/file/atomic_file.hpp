#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace xg::io {

/// Replaces a file atomically. Bytes go to a temporary file in the same directory until `commit`, so a killed process,
/// an exception or a full disk leaves the old file intact. Symbolic links are followed and permissions are preserved.
///
/// A stream (a device, a pipe, or an open descriptor such as /dev/stdout) is written directly and never replaced.
class AtomicFile {
public:
    /// Errors are reported under `function_name`.
    explicit AtomicFile(std::filesystem::path path, std::string_view function_name = "AtomicFile");
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile() { discard(); }

    /// Appends `bytes`. Writes are unbuffered, so pass large chunks.
    void write(std::string_view bytes);
    /// Overwrites the start of the file, such as a header that holds a row count. Throws for a stream.
    void rewrite_start(std::string_view bytes);
    /// Flushes the temporary file to disk and renames it to the target.
    void commit();

    /// Whether writes go directly to a device, a pipe or a descriptor.
    bool is_stream() const { return temporary_path_.empty(); }

private:
    void open_temporary();
    void open_stream();
    void replace_target();
    void discard() noexcept;
    [[noreturn]] void fail(int error_number);

    std::string function_name_;
    std::filesystem::path path_;
    std::filesystem::path target_path_;  ///< `path_` with symbolic links resolved
    std::filesystem::path temporary_path_;
    int descriptor_ = -1;
    /// Whether the file is linked to `temporary_path_` only in `commit`, so that a killed process leaves no file
    /// behind.
    bool is_anonymous_ = false;
    /// A pipe is opened on first use, because opening and closing it only to check the path would send EOF to its
    /// reader.
    bool is_unopened_pipe_ = false;
};

}  // namespace xg::io
