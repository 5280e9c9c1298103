#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/heuristics.hpp>
#include <xgrad/io/csv/number_parser.hpp>
#include <xgrad/io/csv/sample.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace xg::detail {
namespace {

CellKind classify_cell(std::string_view text, const io::TableOptions& options) {
    if (!std::isnan(parse_number(text, '.')) || !std::isnan(parse_number(text, ','))) return CellKind::number;
    const bool is_missing = is_missing_number_token(text) || std::ranges::contains(options.missing, text);
    return is_missing ? CellKind::missing : CellKind::text;
}

Record read_record(Tokenizer& tokenizer) {
    Record record;
    const char* const first = tokenizer.cursor;
    record.line = tokenizer.line;
    do {
        record.cells.push_back(tokenizer.read_cell());
        record.is_malformed = tokenizer.error != Tokenizer::QuoteError::none || record.width() > max_table_columns;
    } while (!record.is_malformed && tokenizer.next_cell());

    tokenizer.next_line();
    record.text = {first, tokenizer.cursor};
    return record;
}

/// Comments count only if there are no other records. Ties go to the later width, since titles come first.
std::size_t find_most_common_width(std::span<const Record> records) {
    std::map<std::size_t, std::size_t> counts;
    std::size_t width = 0;
    for (const Record& record : records) {
        std::size_t& count = counts[record.width()];
        if (!record.is_comment() && !record.is_malformed)
            count += record.count(CellKind::number) > 0 ? csv::numeric_record_weight : 1;
        if (count >= counts[width]) width = record.width();
    }
    return width;
}

/// Compared lexicographically; higher is better.
struct DelimiterScore {
    auto operator<=>(const DelimiterScore&) const = default;

    std::size_t consistent_row_count = 0;
    double numeric_fraction = 0;
};

/// Whether splitting at spaces would break up labels such as "Room 1": the header is one name, or all rows start with
/// the same text.
bool splits_labels(const Sample& sample) {
    if (sample.records.size() < 3) return false;
    const Record& first = sample.records[0];
    const auto rows = std::span(sample.records).subspan(1);
    if (first.is_comment() || rows[0].follows_blank || rows[0].kinds[0] != CellKind::text) return false;
    if (first.width() == 1) return first.text[0] != '"' && rows[0].count(CellKind::number) == 1;
    return sample.width == 2 &&
           std::ranges::all_of(rows, [&](const Record& row) { return row.cells[0] == rows[0].cells[0]; });
}

DelimiterScore score_delimiter(const Sample& sample) {
    if (sample.width < 2) return {};
    DelimiterScore score;
    std::size_t number_count = 0;
    for (const Record& record : sample.records) {
        if (record.is_comment() || record.width() != sample.width) continue;
        ++score.consistent_row_count;
        number_count += record.count(CellKind::number);
    }
    score.numeric_fraction = static_cast<double>(number_count) /
                             static_cast<double>(std::max<std::size_t>(1, score.consistent_row_count * sample.width));
    const bool is_prose = sample.delimiter == ' ' &&
                          (score.numeric_fraction < csv::min_numeric_fraction_for_spaces || splits_labels(sample));
    return is_prose ? DelimiterScore{} : score;
}

/// Whether the delimiter would break up a single numeric column, such as 1,5 or 1 000 under a one-cell header.
bool splits_numbers(const Sample& split, const Sample& unsplit, const io::TableOptions& options,
                    const io::TableReader::Format& format) {
    if (unsplit.records.size() < 2) return false;
    const auto starts_with_text = [](const Record& record) { return record.kinds[0] == CellKind::text; };
    const auto rows = std::span(unsplit.records).subspan(1);
    if (std::ranges::any_of(rows, starts_with_text)) return false;
    if (options.decimal == split.delimiter) return true;
    const Record& first = split.records.front();
    if (first.width() > 1 || !starts_with_text(first) || first.is_comment() || rows[0].follows_blank) return false;
    const auto has_delimiter = [&](const Record& record) { return record.text.contains(split.delimiter); };
    const bool may_be_title = first.text.contains(' ') && !options.skip_lines && options.header != true;
    if (!may_be_title || !std::ranges::all_of(rows, has_delimiter)) return true;
    format.fail(
        quote_cell(rows[0].cells[0]) + " may be one number or two", rows[0].line, {},
        {{"header", "true", "if the line above names a single column"}, {"skip_lines", "", "if it is a title"}});
}

}  // namespace

std::size_t Record::get_trimmed_width() const {
    std::size_t count = width();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
}

std::size_t Record::count(CellKind kind) const { return static_cast<std::size_t>(std::ranges::count(kinds, kind)); }

Sample::Sample(std::string_view lines, Index first_line, char cell_delimiter, const io::TableOptions& options)
    : delimiter(cell_delimiter), tokenizer_(cell_delimiter) {
    constexpr std::size_t max_cell_count = csv::max_sample_full_width_rows * max_table_columns;
    std::size_t row_count = 0;
    std::size_t cell_count = 0;
    bool follows_blank = false;
    tokenizer_.start(lines, first_line);
    while (tokenizer_.cursor < tokenizer_.end && row_count < csv::max_sample_rows &&
           cell_count < (row_count < csv::min_sample_rows ? max_cell_count : csv::target_sample_cells)) {
        Record record = read_record(tokenizer_);
        const bool is_truncated =
            std::exchange(tokenizer_.error, Tokenizer::QuoteError::none) == Tokenizer::QuoteError::open_quote;
        record.follows_blank = std::exchange(follows_blank, !record.is_malformed && record.get_trimmed_width() == 0);
        if (follows_blank) continue;
        for (const std::string_view cell : record.cells) record.kinds.push_back(classify_cell(cell, options));
        // Only the last of consecutive comments can be a header.
        if (record.is_comment() && !records.empty() && records.back().is_comment()) records.pop_back();
        row_count += record.is_comment() ? 0 : 1;
        cell_count += record.width();
        records.push_back(std::move(record));
        if (is_truncated && row_count > 1) break;
    }
    width = find_most_common_width(records);
}

Sample read_sample(std::string_view lines, Index first_line, const io::TableOptions& options,
                   const io::TableReader::Format& format) {
    if (options.delimiter) return {lines, first_line, *options.delimiter, options};
    Sample unsplit(lines, first_line, no_delimiter, options);
    std::optional<Sample> best;
    DelimiterScore best_score;
    for (const char delimiter : csv::candidate_delimiters) {
        if (!lines.contains(delimiter)) continue;
        Sample sample(lines, first_line, delimiter, options);
        if (const DelimiterScore score = score_delimiter(sample); score > best_score) {
            best_score = score;
            best = std::move(sample);
        }
    }
    if (best) return splits_numbers(*best, unsplit, options, format) ? std::move(unsplit) : std::move(*best);

    // If only the first row has a delimiter, the file is ragged and not a single column.
    if (unsplit.records.empty() || unsplit.records[0].is_comment()) return unsplit;
    for (const char delimiter : csv::fallback_delimiters) {
        if (delimiter == options.decimal || !unsplit.records[0].cells[0].contains(delimiter)) continue;
        return {lines, first_line, delimiter, options};
    }
    return unsplit;
}

bool is_numeric_column(std::span<const Record> records, std::size_t column) {
    Index majority = 0;
    for (const Record& record : records) {
        if (column >= record.width() || record.kinds[column] == CellKind::missing) continue;
        majority += record.kinds[column] == CellKind::number ? 1 : -1;
    }
    return majority > 0;
}

}  // namespace xg::detail
