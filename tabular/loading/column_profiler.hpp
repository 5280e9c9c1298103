// Per-column statistics from one pass over a training file, and the type inference that uses them.
#pragma once

#include <xgrad/tabular/loading/cell_store.hpp>
#include <xgrad/tabular/loading/vocabulary.hpp>
#include <xgrad/tabular/schema/cell_value.hpp>
#include <xgrad/tabular/schema/token_kind.hpp>

#include <array>
#include <unordered_set>
#include <variant>

namespace xg::detail {

/// A column's role, as set by `LoadTableOptions`.
enum class ColumnRole : std::uint8_t { automatic, numbers, categories, ignored, id, label };

/// A view of one column of a `CellStore`.
struct UnscaledColumn {
    float& operator[](Index row) const { return store.row(row)[slot]; }

    const CellStore& store;
    Index slot;
};

/// The statistics are independent of row order, except for the origin and the examples in error messages.
class ColumnProfiler {
public:
    /// The maximum category count of a column that is not listed in `LoadTableOptions::build_categories`.
    static constexpr Index max_inferred_categories = 256;
    /// Numbers within a smaller range are indistinguishable in f32.
    static constexpr double min_range = 1e-37;

    ColumnProfiler(const io::TableReader& reader, Index position, ColumnRole role);

    /// Call before adding each block's cells. If `prefers_zero` is set, the origin is 0 wherever that keeps enough
    /// precision.
    void prepare_block(const io::Rows& rows, bool prefers_zero = false);
    /// False while all cells are missing, and once the column is certain to be excluded.
    bool needs_storage() const { return has_cells_ && !has_high_cardinality_; }
    /// If false, in-range numbers may be stored without a call to `add_cell`.
    bool needs_every_number() const;
    double origin() const { return origin_.value_or(0); }
    /// Updates the statistics with a cell, and returns its unscaled form.
    float add_cell(const io::Rows& rows, Index row);

    struct Numeric {};
    using InferredType = std::variant<Numeric, Vocabulary::Categories, train::LeftOut::Why>;
    /// Throws if the type is ambiguous. `cells` is set if `needs_storage()`. For a categorical column, numeric cells
    /// are rewritten as token ids.
    InferredType infer_type(Index row_count, const std::optional<UnscaledColumn>& cells);

    Index position() const { return position_; }
    ColumnRole role() const { return role_; }

private:
    struct Example {
        Index line = 0;
        std::string text;
    };

    float add_uncached_cell(const io::Rows& rows, Index row);
    float add_number(io::Cell cell, Index line);
    float add_token(io::Cell cell, Index line);
    TokenKind count_token_kind(io::Cell cell, Index line, Index weight);
    float intern_token(std::string_view token, Index line);
    Index get_token_count(TokenKind kind) const { return kind_counts_[static_cast<std::size_t>(kind)]; }

    InferredType infer_numeric_type(const UnscaledColumn& cells) const;
    InferredType infer_text_type(Index number_count, const std::optional<UnscaledColumn>& cells);
    bool is_row_counter(Index row_count) const;
    bool is_serial_number_column(const UnscaledColumn& cells) const;
    bool is_numeric_date_column() const;
    bool has_low_cardinality(Index cell_count) const;
    bool convert_numbers_to_tokens(const UnscaledColumn& cells);
    [[noreturn]] void reject_token(const Example& example) const;
    static OptionHint make_ignore_hint() { return {"ignore", "", "to exclude the column"}; }

    const io::TableReader* reader_;
    Index position_;
    ColumnRole role_;
    ColumnNameHint name_hint_;
    bool may_be_row_counter_;

    bool has_cells_ = false;
    std::optional<double> origin_;
    Index missing_count_ = 0;

    /// Statistics of the numbers passed to `add_cell`.
    double minimum_ = std::numeric_limits<double>::infinity();
    double maximum_ = -std::numeric_limits<double>::infinity();
    bool has_only_integers_ = true;
    /// The sum of the numbers' hashes, which identifies a permutation of an integer range.
    std::uint64_t checksum_ = 0;
    /// The distinct integers, tracked only if the column is named like an id.
    std::unordered_set<double> distinct_integers_;

    Index token_count_ = 0;
    Index token_bytes_ = 0;
    std::array<Index, 4> kind_counts_{};
    /// Excludes tokens such as "none" and "-", which are missing values in a numeric column.
    Example first_token_;
    Example first_quantity_;
    Vocabulary vocabulary_;
    std::vector<TokenKind> token_kinds_;
    /// Whether the column has too many distinct values to be categorical.
    bool has_high_cardinality_ = false;
};

/// Returns the error message for a `number` whose magnitude exceeds `max_cell_magnitude`.
std::string describe_out_of_range(const std::string& number);

/// Hashes an integer-valued double.
inline std::uint64_t hash_integer(double number) {
    std::uint64_t bits = std::bit_cast<std::uint64_t>(number + 0.0);
    for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0x9E37'79B9'7F4A'7C15U;
    return bits ^ (bits >> 29);
}

}  // namespace xg::detail
