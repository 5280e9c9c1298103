// Samples and statistics of a table's training split.
#pragma once

#include <xgrad/tabular/loading/table.hpp>
#include <xgrad/tabular/model/recipe.hpp>

namespace xg::detail {

inline constexpr Index max_sampled_rows = 4096;

/// Returns up to `max_sampled_rows` evenly spaced training rows.
Tensor sample_training_rows(const train::Table& table);

/// Returns a view of the validation split's values, which may have no rows.
Tensor get_validation_values(const train::Table& table);

/// Returns the cutoff, in standard deviations, above which a value is treated as missing in training: 12, or for
/// `Task::compress` without a window, max(12, sqrt(row count)).
float get_outlier_cutoff(const train::Table& table, const train::Recipe& recipe);

/// The statistics that the recipe's defaults depend on.
struct TrainingStatistics {
    /// Throws if the training rows are fewer than `window`, or were not loaded in series order.
    static TrainingStatistics from_table(const train::Table& table, Index window);

    Index example_count;  ///< rows, or windows in a series
    bool has_missing;
    double mean;
};

}  // namespace xg::detail
