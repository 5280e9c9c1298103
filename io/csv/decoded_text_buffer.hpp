#pragma once

#include <xgrad/io/file/input_file.hpp>

#include <iconv.h>

namespace xg::detail {

/// A sliding buffer over a file's text, converted to UTF-8.
class DecodedTextBuffer {
public:
    /// The number of bytes that are readable past the end of `lines()`.
    static constexpr std::size_t padding_bytes = 16;

    /// `file` must outlive the buffer.
    DecodedTextBuffer(InputFile& file, std::string encoding);

    /// The complete lines in the buffer. Each has a line end, including the file's last line.
    std::string_view lines() const { return {bytes_.data() + begin_, lines_end_ - begin_}; }
    /// The buffered bytes, including a trailing partial line.
    std::size_t size() const { return end_ - begin_; }
    /// Discards the text before `position`. That text stays readable until the next `grow`.
    void discard_until(const char* position) { begin_ = static_cast<std::size_t>(position - bytes_.data()); }
    /// Reads more text, at least doubling the buffer. Returns false if the file had already ended.
    bool grow();

private:
    void append(std::size_t count);
    void append_converted(std::size_t count);

    InputFile& file_;
    std::string encoding_;
    std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
    std::string unconverted_;
    std::vector<char> bytes_;
    std::size_t begin_ = 0;
    std::size_t lines_end_ = 0;
    std::size_t end_ = 0;
    bool has_ended_ = false;
};

}  // namespace xg::detail
