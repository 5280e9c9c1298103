#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/number_parser.hpp>
#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

namespace xg::detail {
namespace {

/// Digits and the token before them, which is a separator or an exponent marker.
struct DigitGroup {
    std::string_view prefix;
    std::string_view digits;
};

/// Consumes one of `prefixes` and at least one digit, or else nothing.
std::optional<DigitGroup> consume_digit_group(std::string_view& text, TokenList prefixes) {
    std::string_view rest = text;
    const std::string_view prefix = consume_prefix(rest, prefixes);
    if (prefix.empty() || !starts_with_digit(rest)) return {};
    text = rest;
    return DigitGroup{prefix, consume_digits(text)};
}

/// Whether a group may precede another: it has three digits, or two as in the Indian 12,34,567.
bool is_inner_group(std::size_t digit_count, std::string_view separator) {
    return digit_count == 3 || (digit_count == 2 && separator == ",");
}

/// Consumes the sign of (12.50) or 12.50-. Integers are excluded: (12) is often a footnote, and 12- a range.
bool consume_accounting_negative(std::string_view& text) {
    const bool has_parentheses = text.starts_with('(') && text.ends_with(')');
    if (!has_parentheses && !text.ends_with('-')) return false;
    if (text.find_first_not_of("()-0123456789") == text.npos) return false;
    text.remove_suffix(1);
    if (has_parentheses) text.remove_prefix(1);
    return true;
}

/// Moves the digits before the decimal separator to `digits`. Returns false if their grouping is invalid.
bool consume_integer_part(std::string_view& text, char decimal, std::string& digits) {
    digits = consume_digits(text);
    if (digits.empty() || digits.size() > 3 || digits[0] == '0') return true;
    DigitGroup last_group;
    bool may_be_ip_address = digits.size() < 3 || digits <= "255";
    int group_count = 1;
    for (; !text.starts_with(decimal); ++group_count) {
        const std::optional<DigitGroup> group = consume_digit_group(text, csv::group_separators);
        if (!group) break;
        if (group_count > 1 && group->prefix != last_group.prefix) return false;
        if (!is_inner_group(group->digits.size(), group->prefix)) return false;
        may_be_ip_address = may_be_ip_address && group->digits <= "255";
        digits += group->digits;
        last_group = *group;
    }
    if (group_count == 4 && last_group.prefix == "." && may_be_ip_address && text.empty()) return false;
    return group_count == 1 || last_group.digits.size() == 3;
}

/// Parses digits with their separators and exponent, and multiplies the value by 10^`exponent`.
double parse_magnitude(std::string_view text, char decimal, std::int64_t exponent) {
    std::string digits;
    if (!consume_integer_part(text, decimal, digits)) return not_a_number;
    if (consume_char(text, decimal)) {
        const std::string_view fraction = consume_digits(text);
        if (fraction.empty() && decimal == ',') return not_a_number;
        digits += fraction;
        exponent -= std::ssize(fraction);
    }
    if (digits.empty()) return not_a_number;
    if (const std::optional<DigitGroup> group = consume_digit_group(text, csv::exponent_markers)) {
        std::int64_t value = 0;
        for (const char digit : group->digits) value = std::min<std::int64_t>(value * 10 + (digit - '0'), 1LL << 40);
        const bool is_negative = group->prefix.size() > 1 && group->prefix[1] != '+';
        exponent += is_negative ? -value : value;
    }
    if (!text.empty()) return not_a_number;

    const std::int64_t integer_digit_count =
        std::ssize(digits) - static_cast<std::int64_t>(digits.find_first_not_of('0')) + exponent;
    digits += 'e';
    digits += std::to_string(exponent);
    double magnitude = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), magnitude).ec == std::errc()) return magnitude;
    return integer_digit_count > 0 ? std::numeric_limits<double>::infinity() : 0;
}

}  // namespace

double parse_number(std::string_view text, char decimal) {
    if (text.empty() || is_definitely_text(text)) return not_a_number;
    const bool is_accounting_negative = consume_accounting_negative(text);
    bool is_negative = is_accounting_negative;
    const auto consume_sign = [&] {
        if (consume_char(text, '+')) return true;
        return is_negative = !consume_prefix(text, csv::minus_signs).empty();
    };
    const bool has_sign = is_accounting_negative || consume_sign();
    std::int64_t exponent = 0;
    if (!consume_prefix(text, csv::currency_symbols).empty()) {
        text = trim_spaces(text);
        if (!has_sign) consume_sign();
    } else if (text.ends_with('%')) {
        text = trim_spaces(text.substr(0, text.size() - 1));
        exponent = -2;
    } else if (!text.empty() && !is_digit(text.back()) && !consume_suffix(text, csv::currency_symbols).empty()) {
        text = trim_spaces(text);
    }
    double magnitude = not_a_number;
    if (starts_with_digit(text) || text.starts_with(decimal)) {
        magnitude = parse_magnitude(text, decimal, exponent);
    } else if (matches_ignoring_case(text, csv::infinity_tokens)) {
        magnitude = std::numeric_limits<double>::infinity();
    }
    return is_negative ? -magnitude : magnitude;
}

bool is_quantity(std::string_view text) {
    while (!starts_with_digit(text)) {
        if (consume_prefix(text, csv::quantity_prefixes).empty()) return false;
    }
    // Only the last group may be irregular, which excludes IP addresses and telephone numbers.
    const std::size_t leading_digit_count = consume_digits(text).size();
    std::string_view first_separator;
    std::size_t digit_count = 0;
    while (const std::optional<DigitGroup> group = consume_digit_group(text, csv::quantity_group_separators)) {
        const std::string_view separator = group->prefix;
        if (!first_separator.empty() && (leading_digit_count > 3 || !is_inner_group(digit_count, separator)))
            return false;
        digit_count = group->digits.size();
        if (digit_count != 3 && separator != "," && (separator == first_separator || separator != ".")) return false;
        if (first_separator.empty()) first_separator = separator;
    }
    consume_digit_group(text, csv::quantity_exponent_markers);

    const bool is_unit_separated = !consume_prefix(text, csv::quantity_unit_separators).empty();
    if (text.ends_with("m2") || text.ends_with("m3") || text.ends_with("s2")) text.remove_suffix(1);
    return text.size() <= (is_unit_separated ? csv::max_separated_unit_bytes : csv::max_attached_unit_bytes) &&
           text.find_first_of("0123456789 ") == text.npos && !std::ranges::contains(csv::ordinal_suffixes, text);
}

NumberCandidates::NumberCandidates(std::string_view text) : point(parse_number(text, '.')), comma(point) {
    if (std::ranges::any_of(text, [](char c) { return c == '.' || c == ','; })) comma = parse_number(text, ',');
}

}  // namespace xg::detail
