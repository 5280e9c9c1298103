// UTF-8 validation, normalization and sanitization of user text, on utf8proc.
#pragma once

#include <string>
#include <string_view>

namespace xg::detail {

inline constexpr std::string_view replacement_character = "\uFFFD";

/// Whether `text` is valid UTF-8 and contains no NUL byte.
bool is_utf8_text(std::string_view text);
/// Replaces each byte of `text` that is not part of a valid sequence with U+FFFD.
std::string replace_invalid_utf8(std::string_view text);
/// Returns the first `max_length` code points of `text`. Each invalid byte counts as one.
std::string_view truncate_utf8(std::string_view text, std::size_t max_length);

/// Case-folds `name`, composes it (NFC) and removes whitespace, so that "Net Weight" and "netweight" compare equal.
std::string normalize_name(std::string_view name);

/// Makes `name` safe to print: truncates it to `max_length` code points, and replaces control characters,
/// bidirectional formatting characters and invalid bytes with "?".
std::string sanitize_name(std::string_view name, std::size_t max_length = 40);
/// Returns `sanitize_name(name, max_length)` in double quotes.
std::string quote_name(std::string_view name, std::size_t max_length = 40);
/// Returns at most the first 60 bytes of a cell, sanitized and in double quotes. ASCII controls become spaces.
std::string quote_cell(std::string_view text);

}  // namespace xg::detail
