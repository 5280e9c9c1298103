// Trimming of cells, and recognition of missing values, units and other non-numeric tokens.
#pragma once

#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <string_view>

namespace xg::detail {

/// Removes leading and trailing spaces, including no-break and zero-width ones.
std::string_view trim_spaces(std::string_view text);

/// A fast filter that is true for most strings, dates and times, and never for a number or a missing-value token.
inline bool is_definitely_text(std::string_view text) {
    if (text.empty()) return false;
    if (const int initial = text[0] | 0x20; initial >= 'a' && initial <= 'z') {
        if (text.size() == 1) return true;
        if (initial == 'i') return text.size() != 3 && text.size() != 8;        // not "inf" or "infinity"
        if (initial == 'n') return text.size() > 4 || (text[1] | 0x20) == 'o';  // not "NA", "nan" or "null"
        return text[1] != '$' && !text.starts_with("US$");
    }
    const auto next = std::find_if_not(text.begin(), text.end() - 1, is_digit);
    return next != text.begin() && next != text.end() - 1 && (*next == '-' || *next == '/' || *next == ':');
}

/// Whether `text` is a missing value in any column, such as "" or "N/A".
bool is_missing_token(std::string_view text);
/// Whether `text` is a missing value in a numeric column. In other columns, "None" and "-" are categories.
bool is_missing_number_token(std::string_view text);
/// Whether `text` is a common unit, such as "kg", "m/s" or "%", or any text in brackets.
bool is_unit_token(std::string_view text);

}  // namespace xg::detail
