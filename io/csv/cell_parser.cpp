#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/number_parser.hpp>
#include <xgrad/io/table/table.hpp>

namespace xg::detail {

std::string_view trim_spaces(std::string_view text) {
    const auto is_visible = [](char c) { return c > ' ' && c < 0x7F; };
    if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
    while (!consume_prefix(text, csv::space_characters).empty()) continue;
    while (!consume_suffix(text, csv::space_characters).empty()) continue;
    return text;
}

bool is_missing_token(std::string_view text) {
    return text.size() <= csv::max_missing_token_bytes && std::ranges::contains(csv::missing_tokens, text);
}

bool is_missing_number_token(std::string_view text) {
    return is_missing_token(text) || matches_ignoring_case(text, csv::missing_number_tokens);
}

bool is_unit_token(std::string_view text) {
    if (is_missing_number_token(text)) return false;
    if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')'))) {
        return !is_missing_token(text.substr(1, text.size() - 2));
    }
    if (const std::size_t slash = text.find('/'); slash != text.npos && text.size() <= csv::max_compound_unit_bytes) {
        return is_unit_token(text.substr(0, slash)) && is_unit_token(text.substr(slash + 1));
    }
    consume_suffix(text, csv::unit_exponents);
    return matches_ignoring_case(text, csv::units) || matches_ignoring_case(text, csv::currency_symbols);
}

}  // namespace xg::detail

xg::io::Cell xg::io::parse_cell(std::string_view text) {
    text = detail::trim_spaces(text);
    if (detail::is_missing_token(text)) return {detail::not_a_number, {}};
    return {detail::parse_number(text, '.'), text};
}
