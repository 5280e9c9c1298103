#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/header_detection.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/number_parser.hpp>

#include <algorithm>
#include <charconv>
#include <map>

namespace xg::detail {
namespace {

/// A row's numeric cells, if they form an increasing arithmetic sequence of integers such as 0, 1, 2 or 1990, 2000.
struct IntegerSequence {
    std::vector<std::size_t> columns;
    Index first = 0;
    Index step = 1;
};

std::optional<IntegerSequence> find_integer_sequence(const Record& record) {
    IntegerSequence sequence;
    for (std::size_t column = 0; column < record.width(); ++column) {
        if (record.kinds[column] != CellKind::number) continue;
        const std::string_view text = record.cells[column];
        int value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error != std::errc() || end != text.data() + text.size()) return {};
        if (sequence.columns.empty()) sequence.first = value;
        if (sequence.columns.size() == 1) sequence.step = value - sequence.first;
        if (sequence.step <= 0 || value != sequence.first + sequence.step * std::ssize(sequence.columns)) return {};
        sequence.columns.push_back(column);
    }
    return sequence.columns.empty() ? std::nullopt : std::optional(sequence);
}

/// Counts the records whose cell in `column` equals the first record's.
Index count_occurrences(std::span<const Record> records, std::size_t column) {
    return std::ranges::count_if(records, [&](const Record& record) {
        return column < record.width() && record.cells[column] == records[0].cells[column];
    });
}

/// Whether no record after the first has an integer literal in `column`.
bool has_no_integer_below(std::span<const Record> records, std::size_t column) {
    return std::ranges::none_of(records.subspan(1), [&](const Record& record) {
        return column < record.width() && record.kinds[column] == CellKind::number &&
               record.cells[column].find_first_not_of("-0123456789") == std::string_view::npos;
    });
}

/// Classifies a first row that contains numbers by whether they form an integer sequence.
RowRole classify_integer_row(std::span<const Record> records) {
    const auto sequence = find_integer_sequence(records[0]);
    if (!sequence || records.size() < 2) return RowRole::data;
    const std::size_t length = sequence->columns.size();
    if (const auto next = find_integer_sequence(records[1]); next && length > 1 && next->columns == sequence->columns) {
        return RowRole::data;
    }
    const bool is_above_non_integers = std::ranges::all_of(
        sequence->columns, [&](std::size_t column) { return has_no_integer_below(records, column); });
    const bool has_repeated_values = std::ranges::all_of(
        sequence->columns, [&](std::size_t column) { return count_occurrences(records, column) > 1; });

    if (sequence->first == 0 && sequence->step == 1) {  // pandas' default column names
        const bool follows_index = sequence->columns[0] == 1 && records[0].cells[0].empty();
        if (length + (is_above_non_integers ? 1 : 0) >= csv::min_index_header_length ||
            (follows_index && !has_repeated_values))
            return RowRole::header;
        const bool may_be_header = length > 1 || (is_above_non_integers && records[0].width() == 1);
        return may_be_header && !has_repeated_values ? RowRole::ambiguous : RowRole::data;
    }
    if (has_repeated_values) return RowRole::data;
    if (sequence->first >= csv::min_header_year && sequence->first <= csv::max_header_year &&
        sequence->step <= csv::max_header_year_step) {
        if (length + (is_above_non_integers ? 1 : 0) >= csv::min_year_header_length) return RowRole::header;
        return length > 1 || is_above_non_integers ? RowRole::ambiguous : RowRole::data;
    }
    if (length >= csv::min_sequence_header_length) return RowRole::header;
    const bool is_ambiguous = length >= csv::min_ambiguous_sequence_length && is_above_non_integers &&
                              records.size() >= csv::min_ambiguous_sequence_records;
    return is_ambiguous ? RowRole::ambiguous : RowRole::data;
}

/// Returns NaN if the cell is absent or not a number.
double parse_record_number(const Record& record, std::size_t column) {
    if (column >= record.width()) return not_a_number;
    const NumberCandidates candidates(record.cells[column]);
    return std::isnan(candidates.point) ? candidates.comma : candidates.point;
}

/// Whether the first record's number in `column` is far outside the range of the other records' numbers.
bool is_far_from_column(std::span<const Record> records, std::size_t column) {
    double minimum = not_a_number;
    double maximum = not_a_number;
    for (const Record& record : records.subspan(1)) {
        minimum = std::fmin(minimum, parse_record_number(record, column));
        maximum = std::fmax(maximum, parse_record_number(record, column));
    }
    const double first = parse_record_number(records[0], column);
    return std::max(first - maximum, minimum - first) > csv::min_axis_distance_ratio * (maximum - minimum);
}

/// Classifies a first row that may be an axis, such as wavelengths: evenly spaced and far from the values below.
RowRole classify_axis_row(std::span<const Record> records) {
    std::vector<double> axis;
    for (std::size_t column = 0; column < records[0].width(); ++column) {
        if (records[0].kinds[column] != CellKind::number) continue;
        if (!is_far_from_column(records, column)) return RowRole::data;
        axis.push_back(parse_record_number(records[0], column));
    }
    if (axis.size() < 2 || records.size() < csv::min_axis_records) return RowRole::data;
    const double step = (axis.back() - axis.front()) / static_cast<double>(axis.size() - 1);
    const auto is_uneven = [&](double a, double b) { return !(std::abs(b - a - step) < std::abs(step) / 2); };
    if (std::ranges::adjacent_find(axis, is_uneven) != axis.end()) return RowRole::data;
    if (axis.size() >= csv::min_sequence_header_length) return RowRole::header;
    const bool has_small_step = csv::min_axis_start_to_step_ratio * std::abs(step) <= std::abs(axis.front());
    return has_small_step ? RowRole::ambiguous : RowRole::data;
}

}  // namespace

RowRole classify_first_row(std::span<const Record> records) {
    const Record& first = records[0];
    // A header row may be repeated as a whole, but its names do not otherwise occur as values.
    const Index copy_count = first.width() > 1 ? std::ranges::count(records, first.cells, &Record::cells) : 1;
    std::size_t text_above_numbers_count = 0;
    bool resembles_data = first.count(CellKind::text) == 0;
    for (std::size_t column = 0; column < first.width(); ++column) {
        const bool is_text = first.kinds[column] == CellKind::text;
        if (is_numeric_column(records.subspan(1), column)) {
            text_above_numbers_count += is_text ? 1 : 0;
            resembles_data |= !is_text && (column > 0 || !first.cells[0].empty());
        } else if (is_text) {
            resembles_data |= is_digit(first.cells[column][0]) || count_occurrences(records, column) > copy_count;
        }
    }
    const std::size_t number_count = first.count(CellKind::number);
    if (text_above_numbers_count > 0) {
        if (number_count == 0 || text_above_numbers_count > number_count) return RowRole::header;
        const bool is_numeric_header =
            classify_integer_row(records) == RowRole::header || classify_axis_row(records) == RowRole::header;
        return number_count > 1 && is_numeric_header ? RowRole::header : RowRole::ambiguous;
    }
    if (number_count > 0) {
        const RowRole role = classify_integer_row(records);
        return role == RowRole::data ? classify_axis_row(records) : role;
    }
    return resembles_data ? RowRole::data : RowRole::header;
}

bool starts_with_units(std::span<const Record> rows) {
    if (rows.empty() || rows[0].is_malformed || rows[0].count(CellKind::number) > 0) return false;
    bool has_unit = false;
    for (std::size_t column = 0; column < rows[0].width(); ++column) {
        const std::string_view cell = rows[0].cells[column];
        if (rows[0].kinds[column] == CellKind::missing) continue;
        const bool is_above_numbers = is_numeric_column(rows.subspan(1), column);
        if (!is_unit_token(cell) || (!is_above_numbers && !cell.starts_with('['))) return false;
        has_unit |= is_above_numbers;
    }
    return has_unit;
}

std::vector<std::string> make_unique_names(const std::vector<std::string>& header) {
    struct NameUsage {
        bool is_assigned = false;
        Index copy_count = 0;
    };
    std::map<std::string, NameUsage> usages;
    for (const std::string& name : header) usages.try_emplace(name);

    std::vector<std::string> names;
    for (const std::string& raw_name : header) {
        const std::string stem = raw_name.empty() ? "Unnamed: " + std::to_string(names.size()) : raw_name;
        std::string name = stem;
        if (NameUsage& usage = usages[stem]; usage.is_assigned) {
            while (usages.contains(name)) name = stem + '.' + std::to_string(++usage.copy_count);
        }
        usages[name].is_assigned = true;
        names.push_back(std::move(name));
    }
    return names;
}

}  // namespace xg::detail
