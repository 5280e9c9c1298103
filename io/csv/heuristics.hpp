// The CSV reader's token lists, thresholds and limits. docs/data.md describes their effect.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace xg::detail::csv {

template <class... Tokens>
constexpr std::array<std::string_view, sizeof...(Tokens)> make_tokens(const Tokens&... tokens) {
    return {tokens...};
}

template <std::size_t Size, class... Tokens>
constexpr auto extend_tokens(const std::array<std::string_view, Size>& base, const Tokens&... tokens) {
    std::array<std::string_view, Size + sizeof...(Tokens)> extended;
    std::ranges::copy(make_tokens(tokens...), std::ranges::copy(base, extended.begin()).out);
    return extended;
}

// Symbols in numbers. The `common_*` lists apply to both `parse_number` and `is_quantity`.

inline constexpr auto common_currency_symbols = make_tokens("$", "€", "£", "¥", "₹", "R$", "US$");
inline constexpr auto common_group_separators = make_tokens(",", ".", " ", "'", "\u2019", "\u00A0", "\u202F");

inline constexpr auto currency_symbols = extend_tokens(common_currency_symbols, "₩", "₽", "₺", "₪");
inline constexpr auto group_separators = extend_tokens(common_group_separators, "\u2009");
inline constexpr auto minus_signs = make_tokens("-", "\u2212", "\u2013");
inline constexpr auto exponent_markers =
    make_tokens("e+", "E+", "e-", "E-", "e\u2212", "E\u2212", "e\u2013", "E\u2013", "e", "E");
inline constexpr auto infinity_tokens = make_tokens("inf", "infinity", "∞");

inline constexpr auto quantity_prefixes =
    extend_tokens(common_currency_symbols, "-", "+", "\u2212", "(", "<", ">", "=", "≤", "≥", "~", " ", "\u00A0", ".",
                  ",", "'", "USD", "EUR", "GBP", "CHF");
inline constexpr auto quantity_group_separators = extend_tokens(common_group_separators, "_");
inline constexpr auto quantity_exponent_markers = make_tokens("e-", "e+", "E-", "E+", "D-", "D+", "e", "E");
inline constexpr auto quantity_unit_separators = make_tokens(" ", "\u00A0", "\u202F");
inline constexpr auto ordinal_suffixes = make_tokens("st", "nd", "rd", "th");
/// The maximum size in bytes of a quantity's unit, after a space and directly after the digits.
inline constexpr std::size_t max_separated_unit_bytes = 10;
inline constexpr std::size_t max_attached_unit_bytes = 5;

// Non-numeric tokens. `is_definitely_text` must stay false for all of `missing_tokens` and `infinity_tokens`.

/// Trimmed from both ends of a cell.
inline constexpr auto space_characters = make_tokens(" ", "\t", "\u00A0", "\u202F", "\u2009", "\u200B", "\uFEFF");
/// Missing values in any column. Case-sensitive.
inline constexpr auto missing_tokens = make_tokens("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "-NaN", "null",
                                                   "NULL", "#N/A", "#NA", "<NA>", "NaT", "\\N", "?");
inline constexpr std::size_t max_missing_token_bytes =
    std::ranges::max(missing_tokens, {}, &std::string_view::size).size();
/// Missing values in a numeric column only. This and the following lists are matched in lower case.
inline constexpr auto missing_number_tokens =
    make_tokens("na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", ".", "-", "--", "\u2013", "\u2014");
inline constexpr auto total_labels = make_tokens("total", "total:", "totals", "grand total", "sum", "summe", "gesamt");
inline constexpr auto units = make_tokens(
    "%", "°", "°c", "°f", "c", "k", "deg", "degc", "rad", "m", "km", "cm", "mm", "µm", "um", "nm", "in", "ft", "mi",
    "mph", "g", "kg", "mg", "µg", "t", "lb", "lbs", "oz", "l", "ml", "dl", "mol", "mmol", "ppm", "ppb", "s", "ms",
    "sec", "min", "h", "days", "years", "hz", "khz", "rpm", "v", "mv", "kv", "a", "ma", "w", "kw", "mw", "kwh", "j",
    "kj", "n", "pa", "hpa", "kpa", "mpa", "bar", "psi", "db", "pcs", "usd", "eur", "gbp");
inline constexpr auto unit_exponents = make_tokens("^2", "^3", "2", "3", "²", "³");
/// For a ratio of units, such as "m/s".
inline constexpr std::size_t max_compound_unit_bytes = 15;

// Buffering.

inline constexpr std::size_t max_row_bytes = 16 << 20;
inline constexpr std::size_t min_read_bytes = 1 << 16;
inline constexpr std::size_t cells_per_block = 1 << 13;

// The sample from which the dialect is detected.

inline constexpr std::size_t min_sample_rows = 20;
inline constexpr std::size_t max_sample_rows = 200;
inline constexpr std::size_t min_sample_bytes = 1 << 15;
/// Sampling stops at this many cells, once it has `min_sample_rows`.
inline constexpr std::size_t target_sample_cells = 4000;
/// Sampling always stops at the cell count of this many rows of the maximum width.
inline constexpr std::size_t max_sample_full_width_rows = 4;

// Delimiter detection.

/// In order of preference.
inline constexpr std::string_view candidate_delimiters = "\t,;| ";
/// One of these in the first row is taken as the delimiter even if no other row has it.
inline constexpr std::string_view fallback_delimiters = "\t,;";
/// In the vote on the table's width, a record with a number counts as this many others.
inline constexpr std::size_t numeric_record_weight = 4;
/// If a smaller fraction of the space-delimited cells is numeric, the text is prose and not a table.
inline constexpr double min_numeric_fraction_for_spaces = 0.15;
/// A ragged row fewer than this many lines below the first suggests a wrong dialect.
inline constexpr int dialect_hint_line_count = 10;

// Detection of headers that consist of numbers. A length is a count of numeric cells in the first row.

/// A sequence 0, 1, 2... of this length is pandas' default header. One fewer suffices above non-integers.
inline constexpr std::size_t min_index_header_length = 4;
/// A sequence of this many years is a header. One fewer suffices above non-integers.
inline constexpr std::size_t min_year_header_length = 3;
inline constexpr int min_header_year = 1900;
inline constexpr int max_header_year = 2100;
inline constexpr int max_header_year_step = 10;
/// Any other evenly spaced sequence of this length is a header.
inline constexpr std::size_t min_sequence_header_length = 8;
/// A shorter integer sequence above non-integers is ambiguous from this length and this many sampled records.
inline constexpr std::size_t min_ambiguous_sequence_length = 3;
inline constexpr std::size_t min_ambiguous_sequence_records = 6;
/// A value on an axis, such as a wavelength, lies outside its column's range by more than this multiple of the range.
inline constexpr double min_axis_distance_ratio = 10;
inline constexpr std::size_t min_axis_records = 4;
/// A short axis is ambiguous if its first value is at least this multiple of its step.
inline constexpr double min_axis_start_to_step_ratio = 20;

// Detection of a final totals row. Tolerances are relative, and row counts include the totals row.

inline constexpr int labeled_totals_column_count = 8;
inline constexpr int min_labeled_totals_rows = 3;
inline constexpr double labeled_totals_tolerance = 1e-3;
inline constexpr int min_unlabeled_totals_rows = 6;
inline constexpr int min_unlabeled_totals_columns = 2;
inline constexpr double unlabeled_totals_tolerance = 1e-4;

}  // namespace xg::detail::csv
