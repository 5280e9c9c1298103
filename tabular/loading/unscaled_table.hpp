#pragma once

#include <xgrad/tabular/loading/cell_store.hpp>
#include <xgrad/tabular/loading/table.hpp>

namespace xg::detail {

/// A table after type inference and before scaling. `table.values` is not set.
struct UnscaledTable {
    train::Table table;
    CellStore cells;
    /// Per categorical column, the value of each token id.
    std::vector<std::vector<float>> token_values;
    bool is_uint8 = false;
    /// Replaces `table.labels` if the cells are on disk: one column of 1, 0 or -1.
    CellStore labels;
};

/// Reads a file in one pass. With `spill_directory`, cells are stored in anonymous temporary files there, and origins
/// are 0 wherever f32 keeps enough precision.
UnscaledTable load_unscaled_table(const std::filesystem::path& path, const train::LoadTableOptions& options,
                                  const std::optional<std::filesystem::path>& spill_directory = {});

/// These throw if a table has too few rows, no input column, or only constant columns.
void check_row_count(const io::TableReader& reader, Index row_count, Index window);
void check_has_columns(const io::TableReader& reader, const train::Schema& schema);
void check_has_variance(const std::filesystem::path& path, const train::Schema& schema);

/// Sets the schema's table-wide fields from the reader and the options, once the columns are known.
void complete_schema(train::Schema& schema, const io::TableReader& reader, const train::LoadTableOptions& options);

}  // namespace xg::detail
