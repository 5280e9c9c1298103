#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/loading/scaling.hpp>
#include <xgrad/tabular/model/training_rows.hpp>
#include <xgrad/tabular/model/windows.hpp>

#include <algorithm>
#include <cmath>

namespace xg::detail {

using train::Recipe;
using train::Table;

Tensor sample_training_rows(const Table& table) {
    return index_select(table.values, 0,
                        arange(0, table.training_rows, 1 + (table.training_rows - 1) / max_sampled_rows));
}

Tensor get_validation_values(const Table& table) {
    return narrow(table.values, 0, table.training_rows, table.size() - table.training_rows);
}

float get_outlier_cutoff(const Table& table, const Recipe& recipe) {
    const bool detects_anomalies = recipe.window > 1 || recipe.task == train::Task::anomaly;
    return static_cast<float>(std::max<double>(outlier_cutoff_deviations,
                                               detects_anomalies ? 0 : std::sqrt(table.get_file_training_row_count())));
}

TrainingStatistics TrainingStatistics::from_table(const Table& table, Index window) {
    if (table.training_rows < 1) fail("train", "the table has no training rows");
    if (table.mapped ? table.mapped->window != window : window > 1 && !table.moved.empty()) {
        fail("train", "recipe.window is ", window,
             ", but the table was loaded with another window, which changes its row order",
             OptionHint{"window", std::to_string(window), "in LoadTableOptions"});
    }
    check_series_length("train", "the training data", table.training_rows, window);
    double total = 0;
    std::size_t observed_count = 0;
    const Elements<float> sample(sample_training_rows(table));
    for (const float value : sample) {
        if (std::isnan(value)) continue;
        total += value;
        ++observed_count;
    }
    return {table.get_file_training_row_count() - window + 1, observed_count < sample.size(),
            total / std::max(static_cast<double>(observed_count), 1.0)};
}

}  // namespace xg::detail
