#pragma once

#include <xgrad/io/array/mapped_array.hpp>
#include <xgrad/tabular/loading/cell_store.hpp>
#include <xgrad/tabular/loading/table.hpp>

#include <functional>

namespace xg::detail {

struct ColumnMetadata;

/// The key of the `ColumnMetadata` attribute that stores the converted table's `Schema` as JSON.
inline constexpr std::string_view schema_attribute = "schema";

/// Selects the model's columns from a memory-mapped npy file, and reads them as unscaled cells.
class ArrayColumns {
public:
    /// `metadata` is null unless `convert_table` wrote the file.
    ArrayColumns(const std::filesystem::path& path, const io::TableReader& reader, const ColumnMetadata* metadata,
                 const train::LoadTableOptions& options);

    const io::MappedArray& array() const { return array_; }
    Index row_count() const { return array_.shape()[0]; }

    /// Throws if a cell in `row_count` is out of range. The other methods assume valid cells.
    void validate_rows(std::span<const Index> rows, const io::TableReader& reader) const;
    /// Appends `row_count` to `cells`, with categories as boxed token ids.
    void append_unscaled(std::span<const Index> rows, CellStore& cells) const;
    /// Returns labels encoded as in `Table::labels`.
    std::vector<std::int8_t> read_labels(std::span<const Index> rows, const io::TableReader& reader) const;
    /// Returns scaled values. `schema` must have its scales.
    Tensor read_values(std::span<const Index> rows) const;

    /// Excludes each column for which `get_reason(index)` returns a reason.
    void exclude_columns(const std::function<std::optional<train::LeftOut::Why>(std::size_t)>& get_reason);
    /// Per categorical column, the value of each token id.
    const std::vector<std::vector<float>>& token_values() const { return token_values_; }

    train::Schema schema;

private:
    void initialize_from_array(const io::TableReader& reader);
    void initialize_from_metadata(const io::TableReader& reader, const ColumnMetadata& metadata);
    void apply_options(const io::TableReader& reader, train::LoadTableOptions options);

    io::MappedArray array_;
    Index width_ = array_.shape().without_axis(0).numel();
    // These three have one element per schema column.
    std::vector<Index> sources_;
    std::vector<double> shifts_;  // subtracted from a stored number
    std::vector<std::vector<float>> token_values_;
    std::optional<Index> label_;
};

}  // namespace xg::detail
