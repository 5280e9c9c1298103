#include <xgrad/io/text/csv_text.hpp>
#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <array>
#include <charconv>

namespace xg::detail {
namespace {

/// Whether `text` is a decimal number with an optional sign. Excludes -inf, which a spreadsheet parses as a formula.
bool is_decimal_literal(std::string_view text) {
    if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
    if (!text.starts_with('.') && !starts_with_digit(text)) return false;
    double ignored = 0;
    const char* end = text.data() + text.size();
    return std::from_chars(text.data(), end, ignored).ptr == end;
}

bool is_tab_or_line_end(char c) { return c == '\t' || c == '\r' || c == '\n'; }

/// Removes the leading characters that a spreadsheet may strip from a cell.
std::string_view trim_cell_padding(std::string_view text) {
    const auto is_padding = [](char c) {
        return c == '"' || (static_cast<unsigned char>(c) <= ' ' && !is_tab_or_line_end(c));
    };
    return {std::ranges::find_if_not(text, is_padding), text.end()};
}

bool starts_formula(std::string_view text) {
    // East Asian spreadsheets also accept the full-width signs.
    static constexpr std::array<std::string_view, 8> signs{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    const std::string_view start = trim_cell_padding(text);
    return std::ranges::any_of(signs, [&](std::string_view sign) { return start.starts_with(sign); });
}

bool needs_quotes(std::string_view text) {
    const auto is_special = [](char c) { return c == ',' || c == ';' || c == '"' || is_tab_or_line_end(c); };
    return text.starts_with(' ') || text.ends_with(' ') || std::ranges::any_of(text, is_special);
}

bool needs_leading_escape(std::string_view text) {
    const std::string_view start = trim_cell_padding(text);
    return starts_formula(start) || (!start.empty() && is_tab_or_line_end(start[0]));
}

/// A spreadsheet that splits at another delimiter sees the opening quote in mid-cell, so quoting does not protect
/// `rest`.
bool needs_inner_escape(char previous, std::string_view rest, char delimiter) {
    const bool may_split = previous == ';' || is_tab_or_line_end(previous) || (previous == ',' && delimiter != ',');
    return may_split && starts_formula(rest);
}

void append_escaped(std::string& line, std::string_view text, char delimiter) {
    if (needs_leading_escape(text)) line += '\'';
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        line += c;
        if (c == '"') line += '"';
        if (needs_inner_escape(c, text.substr(i + 1), delimiter)) line += '\'';
    }
}

}  // namespace

void append_csv_text(std::string& line, std::string_view text, char delimiter, bool always_quoted) {
    if (text.empty() || is_decimal_literal(text)) {
        line += text;
        return;
    }
    const bool is_quoted = always_quoted || needs_quotes(text);
    if (is_quoted) line += '"';
    append_escaped(line, text, delimiter);
    if (is_quoted) line += '"';
}

std::string unescape_formulas(std::string_view text, char delimiter) {
    std::string unescaped;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const std::string_view rest = text.substr(i + 1);
        const bool is_escape =
            text[i] == '\'' && (i == 0 ? needs_leading_escape(rest) : needs_inner_escape(text[i - 1], rest, delimiter));
        if (!is_escape) unescaped += text[i];
    }
    return unescaped;
}

}  // namespace xg::detail
