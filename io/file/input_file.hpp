#pragma once

#include <xgrad/autodiff/support/error.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace xg::detail {

/// A byte reader for plain or gzipped files.
class InputFile {
public:
    /// Errors are reported under `function_name`, which must outlive the object. The path "-" is standard input.
    InputFile(std::string_view function_name, std::filesystem::path path);

    /// Reads exactly `count` bytes, or throws an error that refers to them as `description`. An untrusted `count` is
    /// safe: memory is allocated only as bytes arrive.
    std::vector<unsigned char> read(std::size_t count, std::string_view description);
    /// Reads up to `count` bytes and returns how many were read, which is fewer only at the end of the file.
    std::size_t read_some(void* buffer, std::size_t count);
    /// Returns up to `count` bytes without consuming them. The view is valid until the next call.
    std::string_view peek(std::size_t count);
    /// An upper bound on the decompressed size. For a pipe, the maximum of `std::size_t`.
    std::size_t get_max_size() const;
    /// Whether the file is regular and not gzipped. If so, `get_max_size` is exact, and `read_at` and `map` are
    /// available.
    bool is_seekable() const;
    /// Reads `count` bytes at `offset` without changing the read position.
    void read_at(std::size_t offset, void* buffer, std::size_t count) const;
    /// Memory-maps the first `count` bytes. The caller must `munmap` them.
    unsigned char* map(std::size_t count) const;
    /// Whether all bytes have been read. A gzip checksum is only guaranteed to be verified once this returns true.
    bool is_at_end() { return peek(1).empty(); }

    /// Throws an `Error` with the message `"path": parts...`.
    template <class... Parts>
    [[noreturn]] void fail(const Parts&... parts) const {
        detail::fail(function_name_, path_, ": ", parts...);
    }

    /// Like `fail`, for a list of hints.
    [[noreturn]] void fail_with_hints(const std::string& message, std::vector<OptionHint> options) const;

private:
    std::size_t read_from_file(char* buffer, std::size_t count);

    std::string_view function_name_;
    std::filesystem::path path_;
    int descriptor_;  ///< owned by `file_`
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    std::string peeked_;
};

}  // namespace xg::detail
