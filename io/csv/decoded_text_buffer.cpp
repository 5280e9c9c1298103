#include <xgrad/io/csv/decoded_text_buffer.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace xg::detail {

DecodedTextBuffer::DecodedTextBuffer(InputFile& file, std::string encoding)
    : file_(file), encoding_(std::move(encoding)) {
    if (encoding_ != "UTF-8" && encoding_ != "utf-8") {
        // iconv would interpret an empty name as the locale's encoding.
        iconv_t converter = iconv_open("UTF-8", encoding_.empty() ? "UTF-8" : encoding_.c_str());
        if (reinterpret_cast<std::intptr_t>(converter) == -1) {
            file_.fail("the encoding ", quote_cell(encoding_), " is unknown; `iconv -l` lists the valid names");
        }
        converter_.reset(converter);
    }
    grow();
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (std::string_view(bytes_.data(), end_).starts_with(byte_order_mark)) {
        begin_ = byte_order_mark.size();
        lines_end_ = std::max(lines_end_, begin_);
    }
}

bool DecodedTextBuffer::grow() {
    if (has_ended_) return false;
    if (begin_ > 0) std::memmove(bytes_.data(), bytes_.data() + begin_, size());
    end_ -= std::exchange(begin_, 0);

    const std::size_t count = std::max(csv::min_read_bytes, end_);
    converter_ ? append_converted(count) : append(count);

    if (has_ended_ && end_ > 0 && bytes_[end_ - 1] != '\n') bytes_[end_++] = '\n';
    std::string_view text(bytes_.data(), end_);
    for (int i = 0; i < 2 && text.ends_with('\r'); ++i) text.remove_suffix(1);  // an LF may follow
    const auto line_end = std::find_if(text.rbegin(), text.rend(), [](char c) { return c == '\n' || c == '\r'; });
    lines_end_ = static_cast<std::size_t>(text.rend() - line_end);
    return true;
}

void DecodedTextBuffer::append(std::size_t count) {
    bytes_.resize(std::max(bytes_.size(), end_ + count + padding_bytes));
    const std::size_t read_count = file_.read_some(&bytes_[end_], count);
    end_ += read_count;
    has_ended_ = read_count < count;
}

void DecodedTextBuffer::append_converted(std::size_t count) {
    const std::size_t carried_count = unconverted_.size();
    unconverted_.resize(carried_count + count);
    std::size_t input_remaining = carried_count + file_.read_some(&unconverted_[carried_count], count);
    has_ended_ = input_remaining < unconverted_.size();
    unconverted_.resize(input_remaining);

    std::size_t output_remaining = 4 * count;
    bytes_.resize(std::max(bytes_.size(), end_ + output_remaining + 1 + padding_bytes));
    char* input = unconverted_.data();
    char* output = &bytes_[end_];
    iconv(converter_.get(), &input, &input_remaining, &output, &output_remaining);
    if (input_remaining > 0 && errno == E2BIG) {
        has_ended_ = false;
    } else if (input_remaining > 0 && (errno != EINVAL || has_ended_)) {
        file_.fail("the text is not valid ", encoding_, OptionHint{"encoding", "", "to the file's actual encoding"});
    }
    if (has_ended_) iconv(converter_.get(), nullptr, nullptr, &output, &output_remaining);
    end_ = static_cast<std::size_t>(output - bytes_.data());
    unconverted_.erase(0, unconverted_.size() - input_remaining);
}

}  // namespace xg::detail
