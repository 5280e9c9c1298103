// Infers a column's type from its profile, after the last row.
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/column_profiler.hpp>

namespace xg::detail {
namespace {

using ExclusionReason = train::LeftOut::Why;

/// Returns the token of the shortest decimal number whose unscaled form is `unscaled`.
std::string recover_number_token(float unscaled, double origin) {
    for (int precision = 1; precision < 17; ++precision) {
        const double number = io::parse_cell(format_text("{:.{}g}", origin + unscaled, precision)).number;
        if (to_unscaled(number, origin) == unscaled) return make_category_token({number, {}});
    }
    return make_category_token({origin + unscaled, {}});
}

}  // namespace

ColumnProfiler::InferredType ColumnProfiler::infer_type(Index row_count, const std::optional<UnscaledColumn>& cells) {
    if (!has_cells_) return ExclusionReason::empty;
    if (role_ == ColumnRole::categories) return vocabulary_.build_categories();

    const Index number_count = row_count - missing_count_ - token_count_;
    if (name_hint_ == ColumnNameHint::id && (has_high_cardinality_ || has_only_integers_)) {
        // An id that many rows share, such as a shop's or a sensor's, is informative and becomes a category.
        const Index distinct_count = vocabulary_.size() + std::ssize(distinct_integers_);
        if (has_high_cardinality_ || distinct_count > 32 || 5 * distinct_count > number_count + token_count_ ||
            !convert_numbers_to_tokens(*cells))
            return ExclusionReason::id;
        return vocabulary_.build_categories();
    }
    if (number_count == 0 && role_ == ColumnRole::numbers) return ExclusionReason::empty;
    return number_count > 0 && first_token_.text.empty() ? infer_numeric_type(*cells)
                                                         : infer_text_type(number_count, cells);
}

ColumnProfiler::InferredType ColumnProfiler::infer_numeric_type(const UnscaledColumn& cells) const {
    if (is_row_counter(cells.store.row_count() - missing_count_) || is_serial_number_column(cells))
        return ExclusionReason::id;
    if (is_numeric_date_column()) return ExclusionReason::date;
    if (maximum_ > minimum_ && maximum_ - minimum_ < min_range)
        reader_->fail(format_text("the column's range is below {}; rescale its numbers", min_range), {}, position_,
                      {make_ignore_hint()});
    return Numeric();
}

ColumnProfiler::InferredType ColumnProfiler::infer_text_type(Index number_count,
                                                             const std::optional<UnscaledColumn>& cells) {
    const Index present_count = number_count + token_count_;
    if (2 * get_token_count(TokenKind::date) > present_count) return ExclusionReason::date;
    const bool is_serial = name_hint_ == ColumnNameHint::serial;
    if (2 * get_token_count(TokenKind::quantity) > token_count_ && !(is_serial && 2 * token_count_ > present_count))
        reject_token(first_quantity_);

    if (number_count > 0) {
        // Codes and free text are sometimes all digits. Stray tokens in a numeric column are rarer, or less varied.
        const Index distinct_count = has_high_cardinality_ ? max_inferred_categories : vocabulary_.size();
        const bool are_codes = distinct_count > 50 && 10 * token_count_ > present_count && has_only_integers_ &&
                               2 * get_token_count(TokenKind::date) < token_count_;
        const bool is_free_text =
            token_count_ > 4 * number_count && (distinct_count > 50 || 2 * distinct_count > token_count_);
        if (number_count >= token_count_ && !are_codes) reject_token(first_token_);
        has_high_cardinality_ = has_high_cardinality_ || !convert_numbers_to_tokens(*cells);
        // Varied numbers make a column numeric, even if most of its cells are a token such as "not measured".
        if (!are_codes && !is_free_text && (has_high_cardinality_ || vocabulary_.size() > 2 * distinct_count))
            reject_token(first_token_);
    }
    if (!has_high_cardinality_ && has_low_cardinality(present_count)) return vocabulary_.build_categories();
    return 2 * get_token_count(TokenKind::phrase) > present_count ? ExclusionReason::text : ExclusionReason::id;
}

/// Whether the column's `row_count` non-missing numbers are a permutation of an integer range.
bool ColumnProfiler::is_row_counter(Index row_count) const {
    if (!may_be_row_counter_ || !has_only_integers_ || token_count_ > 0 || minimum_ < 0) return false;
    const bool has_serial_name = name_hint_ == ColumnNameHint::serial;
    if (row_count < (has_serial_name ? 3 : minimum_ <= 1 ? 10 : 100)) return false;
    if (maximum_ - minimum_ + 1 != static_cast<double>(row_count)) return false;
    std::uint64_t checksum = 0;
    for (Index i = 0; i < row_count; ++i) checksum += hash_integer(minimum_ + static_cast<double>(i));
    return checksum == checksum_;
}

/// Whether the column is named like a serial number and its integers are at least 99% unique, as in an index with gaps.
bool ColumnProfiler::is_serial_number_column(const UnscaledColumn& cells) const {
    const Index row_count = cells.store.row_count();
    if (name_hint_ != ColumnNameHint::serial || !has_only_integers_ || token_count_ > 0 || minimum_ < 0 ||
        row_count - missing_count_ < 20)
        return false;
    const Index step = row_count / 100'000 + 1;
    std::vector<float> sample;
    for (Index row = 0; row < row_count; row += step) {
        if (!std::isnan(cells[row])) sample.push_back(cells[row]);
    }
    std::ranges::sort(sample);
    return 100 * std::ranges::unique(sample).size() <= sample.size();
}

/// Whether the numbers are dates such as 20240131, or lie between 1990 and 2100 as Unix times (in seconds or finer
/// units) or as spreadsheet serial days.
bool ColumnProfiler::is_numeric_date_column() const {
    if (name_hint_ != ColumnNameHint::time && name_hint_ != ColumnNameHint::date) return false;
    const auto is_range_within = [&](double low, double high) { return minimum_ >= low && maximum_ <= high; };
    if (name_hint_ == ColumnNameHint::date && is_range_within(32874, 73051)) return true;
    return (has_only_integers_ &&
            (is_range_within(1900'01'01, 2100'01'01) || is_range_within(1900'01'01e6, 2100'01'01e6))) ||
           std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9},
                               [&](double unit) { return is_range_within(6.3e8 * unit, 4.1e9 * unit); });
}

/// The more distinct values there are, the more often each must occur. Long tokens are free text even if they repeat.
bool ColumnProfiler::has_low_cardinality(Index cell_count) const {
    const Index distinct_count = vocabulary_.size();
    if (distinct_count <= 10) return distinct_count < cell_count;
    return token_bytes_ <= 40 * token_count_ && distinct_count * (distinct_count <= 32 ? 2 : 5) <= cell_count;
}

/// Rewrites the numeric cells as token ids. Returns false if there are too many distinct numbers, or if f32 has lost
/// their digits.
bool ColumnProfiler::convert_numbers_to_tokens(const UnscaledColumn& cells) {
    std::unordered_map<float, std::string> tokens;
    for (Index row = 0; row < cells.store.row_count(); ++row) {
        float& cell = cells[row];
        if (std::isnan(cell)) continue;
        const auto [found, is_new] = tokens.try_emplace(cell);
        if (is_new) found->second = recover_number_token(cell, origin());
        if (std::abs(cell) >= 0x1p24F || std::abs(origin()) >= 0x1p52 || vocabulary_.size() > max_inferred_categories)
            return false;
        cell = box_token_id(vocabulary_.add(found->second));
    }
    return true;
}

void ColumnProfiler::reject_token(const Example& example) const {
    const double number = io::parse_cell(example.text).number;
    const std::string quoted_text = quote_name(example.text);
    const OptionHint missing_hint{"missing", "", "to this text if it means a missing value"};
    const OptionHint categories_hint{"categories", "", "to make the column categorical"};
    if (std::abs(number) > max_cell_magnitude)
        reader_->fail(describe_out_of_range(quoted_text), example.line, position_, {missing_hint, make_ignore_hint()});
    if (classify_token(example.text) == TokenKind::quantity)
        reader_->fail(quoted_text + " is not a plain number; remove its units or separators", example.line, position_,
                      {categories_hint, make_ignore_hint()});
    reader_->fail(quoted_text + " is not a number, but the column is numeric", example.line, position_,
                  {missing_hint, categories_hint, make_ignore_hint()});
}

std::string describe_out_of_range(const std::string& number) {
    return format_text("{} is out of range: a number must be finite and at most {} in magnitude", number,
                       max_cell_magnitude);
}

}  // namespace xg::detail
