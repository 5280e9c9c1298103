#include <xgrad/io/text/utf8.hpp>

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace xg::detail {
namespace {

constexpr utf8proc_int32_t invalid_code_point = -1;

struct CodePoint {
    utf8proc_int32_t value;
    std::string_view bytes;
};

/// Removes the first code point from `text`, which must not be empty. An invalid byte gives `invalid_code_point`.
CodePoint consume_code_point(std::string_view& text) {
    utf8proc_int32_t value = static_cast<unsigned char>(text[0]);
    utf8proc_ssize_t size = 1;
    if (value >= 0x80) {
        size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
    }
    const CodePoint code_point = size > 0 ? CodePoint{value, text.substr(0, static_cast<std::size_t>(size))}
                                          : CodePoint{invalid_code_point, text.substr(0, 1)};
    text.remove_prefix(code_point.bytes.size());
    return code_point;
}

bool is_line_or_paragraph_separator(utf8proc_int32_t value) { return value == 0x2028 || value == 0x2029; }

bool is_control_or_bidi(utf8proc_int32_t value) {
    return utf8proc_category(value) == UTF8PROC_CATEGORY_CC || is_line_or_paragraph_separator(value) ||
           value == 0x200E || value == 0x200F || (value >= 0x202A && value <= 0x202E) ||
           (value >= 0x2066 && value <= 0x2069);
}

/// Excludes the figure space and the narrow no-break space, which group digits.
bool is_whitespace(utf8proc_int32_t value) {
    return (value >= '\t' && value <= '\r') || is_line_or_paragraph_separator(value) ||
           (utf8proc_category(value) == UTF8PROC_CATEGORY_ZS && value != 0x2007 && value != 0x202F);
}

/// Applies Unicode case folding and composition. Returns ASCII, invalid and very long text unchanged.
std::string compose_and_fold_case(std::string_view text) {
    constexpr std::size_t max_bytes = 1024;  // reordering a run of combining marks takes quadratic time
    if (text.size() > max_bytes || std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }))
        return std::string(text);
    utf8proc_uint8_t* bytes = nullptr;
    const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                                   static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
    if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
    return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

}  // namespace

bool is_utf8_text(std::string_view text) {
    if (std::ranges::all_of(text, [](char c) { return static_cast<signed char>(c) > 0; })) return true;
    while (!text.empty()) {
        if (consume_code_point(text).value <= 0) return false;
    }
    return true;
}

std::string replace_invalid_utf8(std::string_view text) {
    std::string valid;
    while (!text.empty()) {
        const auto [value, bytes] = consume_code_point(text);
        valid += value == invalid_code_point ? replacement_character : bytes;
    }
    return valid;
}

std::string_view truncate_utf8(std::string_view text, std::size_t max_length) {
    std::string_view rest = text;
    for (std::size_t length = 0; length < max_length && !rest.empty(); ++length) consume_code_point(rest);
    return text.substr(0, text.size() - rest.size());
}

std::string normalize_name(std::string_view name) {
    const std::string folded = compose_and_fold_case(name);
    std::string normalized;
    for (std::string_view rest = folded; !rest.empty();) {
        const auto [value, bytes] = consume_code_point(rest);
        if (value == invalid_code_point) {
            normalized += bytes;
        } else if (!is_whitespace(value)) {
            std::array<utf8proc_uint8_t, 4> lower{};
            const utf8proc_ssize_t size = utf8proc_encode_char(utf8proc_tolower(value), lower.data());
            normalized.append(reinterpret_cast<const char*>(lower.data()), static_cast<std::size_t>(size));
        }
    }
    return normalized;
}

std::string sanitize_name(std::string_view name, std::size_t max_length) {
    const std::string_view prefix = truncate_utf8(name, max_length);
    std::string sanitized;
    for (std::string_view rest = prefix; !rest.empty();) {
        const auto [value, bytes] = consume_code_point(rest);
        sanitized += value == invalid_code_point || is_control_or_bidi(value) ? "?" : bytes;
    }
    return prefix.size() < name.size() ? sanitized + "..." : sanitized;
}

std::string quote_name(std::string_view name, std::size_t max_length) {
    return '"' + sanitize_name(name, max_length) + '"';
}

std::string quote_cell(std::string_view text) {
    constexpr std::size_t max_bytes = 60;
    std::string prefix;
    for (std::string_view rest = text; !rest.empty();) {
        const auto [value, bytes] = consume_code_point(rest);
        if (prefix.size() + bytes.size() > max_bytes) break;
        prefix += (value >= 0 && value < ' ') || value == 0x7F ? " " : bytes;
    }
    return '"' + sanitize_name(prefix, max_bytes) + (prefix.size() < text.size() ? "...\"" : "\"");
}

}  // namespace xg::detail
