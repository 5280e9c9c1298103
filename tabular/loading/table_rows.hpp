// Row-level operations of loading: ids, labels and the validation split.
#pragma once

#include <xgrad/tabular/loading/cell_store.hpp>
#include <xgrad/tabular/loading/table.hpp>

#include <set>

namespace xg::detail {

/// Appends a block's ids and labels to `table`. `id` and `label` are column indices in the file.
void append_ids_and_labels(train::Table& table, const io::TableReader& reader, const io::Rows& rows,
                           std::optional<Index> id, std::optional<Index> label);

/// The size of the validation set for a table of `row_count` rows.
Index compute_validation_row_count(Index row_count, const train::LoadTableOptions& options);
/// Selects `count` distinct indices below `row_count`, deterministically for a given `seed`.
std::set<Index> sample_row_indices(Index count, Index row_count, std::uint64_t seed);

/// Swaps the validation rows to the end of `cells`, and records the split in `table`. For a series, the last rows are
/// the validation set, if they fill a window.
void split_validation_rows(train::Table& table, const CellStore& cells, const train::LoadTableOptions& options);

/// Returns the predicate of an error message, such as "has 3 rows, fewer than the window of 8".
std::string describe_window_shortfall(Index row_count, Index window);

}  // namespace xg::detail
