#pragma once

#include <xgrad/autodiff/ir/shape.hpp>
#include <xgrad/io/text/scanner.hpp>

#include <array>
#include <deque>
#include <string>

namespace xg::detail {

/// The delimiter of a single-column table. It never separates two cells, because it ends the line.
inline constexpr char no_delimiter = '\n';

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// Whether `c` is ASCII, and is part of neither a fast-path number nor CSV syntax.
inline bool is_valid_delimiter(char c) {
    return (c & 0x80) == 0 && !is_digit(c) && !std::string_view("eE+-\"\r\n").contains(c);
}

/// False for "#,name" and "#FF0000".
inline bool is_comment_line(const char* line) {
    return line[0] == '#' && (line[1] == ' ' || line[1] == '#' || is_line_end(line[1]));
}

/// Splits complete lines into cells. The delimiter ' ' matches any run of spaces and tabs.
class Tokenizer {
public:
    enum class QuoteError : std::uint8_t { none, open_quote, text_after_quote };

    explicit Tokenizer(char delimiter);

    /// Moves to the start of `lines`, whose line number is `first_line`. Invalidates the cells returned so far.
    void start(std::string_view lines, Index first_line);

    /// Returns the cell at `cursor` without quotes, surrounding spaces and formula escapes, and moves to its end unless
    /// `error` is set. Like `lines`, the result is followed by a line end and readable padding.
    std::string_view read_cell();
    /// Moves from the end of a cell to the next cell. Returns false at the end of the row.
    bool next_cell();
    /// Moves to the start of the next line.
    void next_line();
    /// Returns to the start of an earlier line.
    void rewind(const char* first, Index first_line) {
        cursor = first;
        line = first_line;
    }
    void skip_padding() {
        while (is_padding(*cursor)) ++cursor;
    }

    const char* cursor = nullptr;
    const char* end = nullptr;
    Index line = 1;
    QuoteError error = QuoteError::none;

private:
    bool is_padding(char c) const { return c == ' ' || (c == '\t' && delimiter_ != '\t'); }
    bool ends_cell(char c) const { return ends_cell_[static_cast<unsigned char>(c)]; }
    std::string_view read_unquoted_cell();
    std::string_view read_quoted_cell();
    std::string_view store_unescaped(std::string text);

    char delimiter_;
    std::array<bool, 256> ends_cell_{};
    /// Storage for cells that had doubled quotes or formula escapes.
    std::deque<std::string> unescaped_;
};

}  // namespace xg::detail
