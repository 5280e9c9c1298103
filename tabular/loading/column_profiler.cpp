#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/loading/column_profiler.hpp>

namespace xg::detail {
namespace {

constexpr std::size_t max_category_bytes = 1000;
/// A column with more distinct dates than this cannot be categorical.
constexpr Index max_categorical_dates = 32;
/// A prime, to avoid aliasing with periodic rows.
constexpr Index token_sample_stride = 61;
constexpr Index unsampled_token_count = 4096;
constexpr std::size_t origin_sample_size = 63;

ColumnNameHint get_name_hint(const io::TableHead& head, Index position) {
    return head.has_header ? classify_column_name(head.names[static_cast<std::size_t>(position)])
                           : ColumnNameHint::none;
}

}  // namespace

ColumnProfiler::ColumnProfiler(const io::TableReader& reader, Index position, ColumnRole role)
    : reader_(&reader),
      position_(position),
      role_(role),
      name_hint_(role == ColumnRole::automatic ? get_name_hint(reader.head(), position) : ColumnNameHint::none),
      may_be_row_counter_(role == ColumnRole::automatic && !reader.head().is_array &&
                          (position == 0 || name_hint_ == ColumnNameHint::serial)) {}

/// The origin is the median of the first numbers, so that one extreme value cannot reduce the others' precision.
void ColumnProfiler::prepare_block(const io::Rows& rows, bool prefers_zero) {
    if (origin_ || has_high_cardinality_) return;
    for (Index row = 0; row < rows.size() && !has_cells_; ++row) has_cells_ = !rows.is_missing(row, position_);
    std::vector<double> numbers;
    for (Index row = 0; row < rows.size() && numbers.size() < origin_sample_size; ++row) {
        if (std::abs(rows.number(row, position_)) <= max_cell_magnitude) numbers.push_back(rows.number(row, position_));
    }
    if (numbers.empty()) return;
    const auto median = numbers.begin() + std::ssize(numbers) / 2;
    std::ranges::nth_element(numbers, median);
    const double middle = *median;
    // Zero suffices if the numbers' range spans at least about a thousand f32 steps.
    const auto [minimum, maximum] = std::ranges::minmax(numbers);
    const bool allows_zero = std::abs(middle) < (maximum > minimum ? 0x1p13 * (maximum - minimum) : 0x1p16);
    origin_ = reader_->head().is_uint8 || (prefers_zero && allows_zero) ? 0 : middle;
}

bool ColumnProfiler::needs_every_number() const {
    return role_ == ColumnRole::categories || name_hint_ != ColumnNameHint::none ||
           (has_only_integers_ && (may_be_row_counter_ || token_count_ > 0)) || !(maximum_ - minimum_ >= min_range);
}

/// The fast path handles tokens that are already in the vocabulary.
[[gnu::flatten]] float ColumnProfiler::add_cell(const io::Rows& rows, Index row) {
    if (!token_kinds_.empty() && !has_high_cardinality_) {
        const std::string_view text = rows.text(row, position_);
        if (const std::uint32_t token_id =
                std::isnan(rows.number(row, position_)) ? vocabulary_.count_if_present(text) : 0) {
            ++token_count_;
            token_bytes_ += std::ssize(text);
            ++kind_counts_[static_cast<std::size_t>(token_kinds_[token_id - 1])];
            return box_token_id(token_id);
        }
    }
    return add_uncached_cell(rows, row);
}

[[gnu::noinline]] float ColumnProfiler::add_uncached_cell(const io::Rows& rows, Index row) {
    if (rows.is_missing(row, position_)) {
        ++missing_count_;
        return missing_value;
    }
    const io::Cell cell{rows.number(row, position_), rows.text(row, position_)};
    const Index line = rows.lines[static_cast<std::size_t>(row)];
    return std::abs(cell.number) <= max_cell_magnitude ? add_number(cell, line) : add_token(cell, line);
}

float ColumnProfiler::add_number(io::Cell cell, Index line) {
    minimum_ = std::min(minimum_, cell.number);
    maximum_ = std::max(maximum_, cell.number);
    const bool is_integer = cell.number == std::trunc(cell.number);
    has_only_integers_ = has_only_integers_ && is_integer;
    if (may_be_row_counter_) checksum_ += hash_integer(cell.number);
    if (role_ == ColumnRole::categories) return intern_token(make_category_token(cell), line);
    // A non-integer is not an id, whatever the column's name: "ID" can also mean inner diameter.
    if (name_hint_ == ColumnNameHint::id && is_integer && !has_high_cardinality_) {
        distinct_integers_.insert(cell.number);
        has_high_cardinality_ = std::ssize(distinct_integers_) > max_inferred_categories;
    }
    return to_unscaled(cell.number, origin());
}

/// An out-of-range number counts as a token, since "Infinity" can be a name and "1e900" an id.
float ColumnProfiler::add_token(io::Cell cell, Index line) {
    if (cell.text.empty()) reject_token({line, make_category_token(cell)});
    ++token_count_;
    if (has_high_cardinality_) {
        // Only the proportions of the token kinds matter now, and a sample estimates them.
        const Index stride = token_count_ < unsampled_token_count ? 1 : token_sample_stride;
        if (token_count_ % stride == 0) count_token_kind(cell, line, stride);
        return missing_value;
    }
    if (first_token_.text.empty() && !is_missing_number_token(cell.text)) first_token_ = {line, std::string(cell.text)};
    if (role_ == ColumnRole::numbers) {
        if (!first_token_.text.empty()) reject_token(first_token_);
        return missing_value;
    }
    token_bytes_ += std::ssize(cell.text);

    const float unscaled = intern_token(cell.text, line);
    if (role_ == ColumnRole::categories) return unscaled;
    if (has_high_cardinality_) {
        count_token_kind(cell, line, 1);
    } else if (unbox_token_id(unscaled) <= token_kinds_.size()) {
        ++kind_counts_[static_cast<std::size_t>(token_kinds_[unbox_token_id(unscaled) - 1])];
    } else {
        token_kinds_.push_back(count_token_kind(cell, line, 1));
        has_high_cardinality_ = std::ranges::count(token_kinds_, TokenKind::date) > max_categorical_dates;
    }
    return unscaled;
}

TokenKind ColumnProfiler::count_token_kind(io::Cell cell, Index line, Index weight) {
    const TokenKind kind = std::isnan(cell.number) ? classify_token(cell.text) : TokenKind::quantity;
    if (kind == TokenKind::quantity && get_token_count(kind) == 0) first_quantity_ = {line, std::string(cell.text)};
    kind_counts_[static_cast<std::size_t>(kind)] += weight;
    return kind;
}

float ColumnProfiler::intern_token(std::string_view token, Index line) {
    const bool is_explicit = role_ == ColumnRole::categories;
    const Index limit = is_explicit ? train::Schema::max_categories_per_column : max_inferred_categories;
    if (token.size() <= max_category_bytes) {
        const std::uint32_t token_id = vocabulary_.add(token);
        if (vocabulary_.size() <= limit && vocabulary_.token_count() <= 16 * limit) return box_token_id(token_id);
    }
    if (is_explicit)
        reader_->fail(
            format_text("a column can have at most {} categories, of {} bytes each", limit, max_category_bytes), line,
            position_, {make_ignore_hint()});
    has_high_cardinality_ = true;
    vocabulary_ = {};
    return missing_value;
}

}  // namespace xg::detail
