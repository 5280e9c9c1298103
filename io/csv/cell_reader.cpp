#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/cell_reader.hpp>
#include <xgrad/io/text/utf8.hpp>

#include <algorithm>
#include <utility>

namespace xg::detail {
namespace {

/// Evidence about a column's decimal separator, from the sample.
struct DecimalVotes {
    void add(std::string_view number) {
        const NumberCandidates candidates(number);
        point_count += candidates.requires_separator('.') ? 1 : 0;
        comma_count += candidates.requires_separator(',') ? 1 : 0;
        is_ambiguous |= candidates.is_ambiguous();
        has_integers |= candidates.point == candidates.comma;
        has_group_separator |= number.contains(candidates.requires_separator('.') ? ',' : '.') &&
                               (candidates.requires_separator('.') || candidates.requires_separator(','));
    }

    Index point_count = 0;
    Index comma_count = 0;
    bool is_ambiguous = false;
    bool has_integers = false;
    bool has_group_separator = false;
};

}  // namespace

CellReader::CellReader(const CsvLayout& layout, char delimiter, const io::TableOptions& options,
                       const io::TableReader::Format& format)
    : format_(format),
      delimiter_(delimiter),
      is_decimal_given_(options.decimal.has_value()),
      columns_(layout.column_count),
      fast_path_decimals_(layout.column_count, unknown_decimal) {
    const std::size_t column_count = layout.column_count;
    const std::span<const Record> rows = layout.rows;
    std::vector<DecimalVotes> votes(column_count);
    for (const Record& row : rows) {
        if (std::ranges::equal(row.cells, layout.header)) continue;
        for (std::size_t column = 0; column < std::min(column_count, row.width()); ++column) {
            columns_[column].has_text |= row.kinds[column] == CellKind::text;
            columns_[column].has_numbers |= row.kinds[column] == CellKind::number;
            if (row.kinds[column] == CellKind::number) votes[column].add(row.cells[column]);
        }
    }
    DecimalVotes total_votes;
    for (std::size_t column = 0; column < column_count; ++column) {
        if (!is_numeric_column(rows, column)) continue;
        total_votes.point_count += votes[column].point_count;
        total_votes.comma_count += votes[column].comma_count;
        total_votes.has_group_separator |= votes[column].has_group_separator;
    }
    if ((total_votes.point_count > 0) != (total_votes.comma_count > 0))
        common_decimal_ = total_votes.point_count > 0 ? '.' : ',';
    // In a comma-delimited file that mostly has decimal points, "1,2" is a list and not a number.
    const char forced_decimal = options.decimal.value_or(
        delimiter == ',' && total_votes.point_count > total_votes.comma_count ? '.' : unknown_decimal);

    for (std::size_t column = 0; column < column_count; ++column) {
        const DecimalVotes& column_votes = votes[column];
        const bool has_evidence = column_votes.point_count + column_votes.comma_count > 0;
        if (forced_decimal != unknown_decimal) {
            set_decimal(column, forced_decimal);
            columns_[column].has_text |= column_votes.comma_count > column_votes.point_count && forced_decimal == '.';
        } else if (has_evidence) {
            set_decimal(column, column_votes.point_count >= column_votes.comma_count ? '.' : ',');
        }
        columns_[column].may_have_thousands = column_votes.is_ambiguous && column_votes.has_integers;
        columns_[column].has_thousands =
            is_decimal_given_ || total_votes.has_group_separator || (column_votes.is_ambiguous && !has_evidence);
    }

    for (const std::string& token : options.missing) {
        missing_tokens_.emplace_back(trim_spaces(token));
        const NumberCandidates candidates(missing_tokens_.back());
        const char decimal = candidates.is_ambiguous()            ? options.decimal.value_or('.')
                             : candidates.requires_separator(',') ? ','
                                                                  : '.';
        if (candidates.is_number()) missing_numbers_.push_back(candidates.get_value(decimal));
    }
    const bool allows_fast_text = delimiter != ' ' && std::ranges::none_of(missing_tokens_, is_definitely_text);
    for (std::size_t column = 0; column < column_count; ++column) {
        const bool is_text_column = columns_[column].has_text && !is_numeric_column(rows, column);
        fast_text_flags_.push_back(static_cast<char>(allows_fast_text && is_text_column));
    }
}

io::Cell CellReader::read_cell(std::string_view text, std::size_t column, Index line) {
    constexpr io::Cell missing_cell{not_a_number, {}};
    if (text.empty() || std::ranges::contains(missing_tokens_, text)) return missing_cell;
    if (!is_definitely_text(text)) {
        double number = 0;
        if (try_parse_fast_number(text.data(), fast_path_decimals_[column], number) == text.data() + text.size())
            return {number, text};
        if (is_missing_token(text)) return missing_cell;
        if (const NumberCandidates candidates(text); candidates.is_number())
            return {resolve_number(candidates, text, column, line), text};
    }
    if (columns_[column].has_numbers && !columns_[column].has_text && is_missing_number_token(text))
        return missing_cell;
    require_utf8(text, format_, line, static_cast<Index>(column));
    return {not_a_number, text};
}

double CellReader::resolve_number(const NumberCandidates& candidates, std::string_view text, std::size_t column,
                                  Index line) {
    if (candidates.point == candidates.comma) return candidates.point;
    ColumnState& state = columns_[column];
    if (state.decimal == unknown_decimal) {
        if (!candidates.is_ambiguous()) {
            set_decimal(column, candidates.requires_separator('.') ? '.' : ',');
        } else if (common_decimal_ != unknown_decimal) {
            set_decimal(column, common_decimal_);
        } else if (delimiter_ == ',' ||
                   (delimiter_ != ';' && candidates.is_point_fraction() && !state.may_have_thousands)) {
            set_decimal(column, '.');
        }
    }
    const auto fail = [&](const char* message, std::vector<OptionHint> hints) {
        format_.fail(quote_cell(text) + message, line, static_cast<Index>(column), std::move(hints));
    };
    if (candidates.is_ambiguous()) {
        const bool is_fraction = text.contains(state.decimal);
        const bool is_grouped = state.has_thousands || (delimiter_ == ',' && state.decimal == '.');
        if (state.decimal != unknown_decimal && (is_fraction || is_grouped)) return candidates.get_value(state.decimal);
        if (state.has_text) return not_a_number;
        fail(" may have a decimal or a thousands separator", {{"decimal", "'.'"}, {"decimal", "','"}});
    }
    if (!candidates.requires_separator(state.decimal) && !state.has_text && !is_decimal_given_) {
        const bool is_point = state.decimal == '.';
        fail(is_point ? " has a decimal comma among decimal points" : " has a decimal point among decimal commas",
             {{"decimal", is_point ? "'.'" : "','", "to read the cell as text"}});
    }
    return candidates.get_value(state.decimal);
}

void CellReader::set_decimal(std::size_t column, char decimal) {
    columns_[column].decimal = decimal;
    if (decimal != delimiter_) fast_path_decimals_[column] = decimal;
}

void CellReader::mask_missing_numbers(io::Rows& rows) const {
    for (const double sentinel : missing_numbers_) {
        for (std::size_t cell = 0; cell < rows.numbers.size(); ++cell) {
            if (rows.numbers[cell] != sentinel) continue;
            rows.numbers[cell] = not_a_number;
            rows.missing_tokens.emplace_back(cell, std::exchange(rows.texts[cell], {}));
        }
    }
    if (!missing_numbers_.empty()) std::ranges::sort(rows.missing_tokens);
}

void require_utf8(std::string_view text, const io::TableReader::Format& format, Index line, Index column) {
    if (is_utf8_text(text)) return;
    format.fail(quote_cell(text) + " is not UTF-8", line, column,
                {{"encoding", "\"windows-1252\"", "or whichever encoding the file has"}});
}

}  // namespace xg::detail
