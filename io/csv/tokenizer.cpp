#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/decoded_text_buffer.hpp>
#include <xgrad/io/csv/tokenizer.hpp>
#include <xgrad/io/text/csv_text.hpp>

namespace xg::detail {

Tokenizer::Tokenizer(char delimiter) : delimiter_(delimiter) {
    for (const char c : {delimiter, '\n', '\r'}) ends_cell_[static_cast<unsigned char>(c)] = true;
    if (delimiter == ' ') ends_cell_['\t'] = true;
}

void Tokenizer::start(std::string_view lines, Index first_line) {
    cursor = lines.data();
    end = cursor + lines.size();
    line = first_line;
    error = QuoteError::none;
    unescaped_.clear();
}

std::string_view Tokenizer::read_cell() {
    skip_padding();
    const bool is_quoted = *cursor == '"';
    const std::string_view text = is_quoted ? read_quoted_cell() : read_unquoted_cell();
    const bool may_be_escaped = is_quoted ? text.contains('\'') : text.starts_with('\'');
    // A single-column file is escaped as if it were comma-delimited.
    return trim_spaces(may_be_escaped
                           ? store_unescaped(unescape_formulas(text, delimiter_ == no_delimiter ? ',' : delimiter_))
                           : text);
}

bool Tokenizer::next_cell() {
    if (delimiter_ == ' ') skip_padding();
    if (is_line_end(*cursor)) return false;
    if (delimiter_ != ' ') ++cursor;
    return true;
}

void Tokenizer::next_line() {
    while (!is_line_end(*cursor)) ++cursor;
    // Python on Windows writes CR CR LF to a file opened without newline="".
    if (cursor[0] == '\r' && cursor + 2 < end && cursor[1] == '\r' && cursor[2] == '\n') ++cursor;
    cursor += cursor[0] == '\r' && cursor + 1 < end && cursor[1] == '\n' ? 2 : 1;
    ++line;
}

std::string_view Tokenizer::read_unquoted_cell() {
    const char* const first = cursor;
    const char* last = cursor;
    while (!ends_cell(*last)) ++last;
    cursor = last;
    return {first, last};
}

std::string_view Tokenizer::read_quoted_cell() {
    const char* closing_quote = cursor + 1;
    Index line_end_count = 0;
    bool has_doubled_quotes = false;
    for (; closing_quote < end; ++closing_quote) {
        if (*closing_quote == '"') {
            if (closing_quote[1] != '"') break;
            has_doubled_quotes = true;
            ++closing_quote;
        } else if (*closing_quote == '\n' || (*closing_quote == '\r' && closing_quote[1] != '\n')) {
            ++line_end_count;
        }
    }
    if (closing_quote == end) {
        error = QuoteError::open_quote;
        return {};
    }
    const char* after = closing_quote + 1;
    while (!ends_cell(*after) && is_padding(*after)) ++after;
    if (!ends_cell(*after)) {
        if (line_end_count == 0) return read_unquoted_cell();  // the quotes are part of the text, as in: "Big" Joe
        error = QuoteError::text_after_quote;
        return {};
    }
    const std::string_view text(cursor + 1, closing_quote);
    cursor = after;
    line += line_end_count;
    if (!has_doubled_quotes) return text;

    std::string unescaped;
    for (std::size_t i = 0; i < text.size(); i += text[i] == '"' ? 2 : 1) unescaped += text[i];
    return store_unescaped(std::move(unescaped));
}

std::string_view Tokenizer::store_unescaped(std::string text) {
    const std::size_t size = text.size();
    text.append(DecodedTextBuffer::padding_bytes, '\n');
    return {unescaped_.emplace_back(std::move(text)).data(), size};
}

}  // namespace xg::detail
