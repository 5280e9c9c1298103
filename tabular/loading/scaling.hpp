// Fitting of column scales, and conversion of unscaled cells to values.
#pragma once

#include <xgrad/tabular/loading/cell_store.hpp>
#include <xgrad/tabular/loading/column_statistics.hpp>

namespace xg::detail {

/// A number more than this many standard deviations from its mean is an extreme value: it is scored, but not trained
/// on.
inline constexpr float outlier_cutoff_deviations = 12;

/// Sets each numeric column's center and scale from the first `training_rows`, or marks the column constant. Extreme
/// values are excluded if they dominate the scale, and always for a series. If `cells` is a sample, `full_statistics`
/// must cover all training rows; otherwise it is null.
void fit_scales(train::Schema& schema, const ColumnStatistics* full_statistics, const CellStore& cells,
                Index training_rows, bool is_uint8, bool is_series);

/// Converts all cells to values in place. `token_values` has the value of each token id, per categorical column.
void apply_scales(const train::Schema& schema, const CellStore& cells,
                  const std::vector<std::vector<float>>& token_values);

}  // namespace xg::detail
