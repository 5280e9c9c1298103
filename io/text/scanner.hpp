// Primitives for hand-written parsers. Each `consume_*` function removes a match from one end of `text`.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace xg::detail {

using TokenList = std::span<const std::string_view>;

inline constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline constexpr char to_ascii_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }

inline bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text.front()); }
/// True for empty text.
inline bool has_only_digits(std::string_view text) { return std::ranges::all_of(text, is_digit); }

inline bool consume_char(std::string_view& text, char c) {
    if (!text.starts_with(c)) return false;
    text.remove_prefix(1);
    return true;
}

/// Returns the leading digits, which may be none.
inline std::string_view consume_digits(std::string_view& text) {
    const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
    text.remove_prefix(digits.size());
    return digits;
}

/// Returns the first of `tokens` that `text` starts with, or an empty view. No token may be empty.
inline std::string_view consume_prefix(std::string_view& text, TokenList tokens) {
    for (const std::string_view token : tokens) {
        if (text.empty() || text.front() != token.front() || !text.starts_with(token)) continue;
        text.remove_prefix(token.size());
        return token;
    }
    return {};
}

/// Like `consume_prefix`, at the end of `text`.
inline std::string_view consume_suffix(std::string_view& text, TokenList tokens) {
    for (const std::string_view token : tokens) {
        if (text.empty() || text.back() != token.back() || !text.ends_with(token)) continue;
        text.remove_suffix(token.size());
        return token;
    }
    return {};
}

/// Whether `text`, converted to ASCII lower case, equals one of `tokens`.
inline bool matches_ignoring_case(std::string_view text, TokenList tokens) {
    return std::ranges::any_of(
        tokens, [&](std::string_view token) { return std::ranges::equal(text, token, {}, to_ascii_lower); });
}

}  // namespace xg::detail
