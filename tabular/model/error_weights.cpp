#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/tabular/model/training.hpp>

#include <numeric>

namespace xg::detail {
namespace {

using train::Column;
using train::Table;
using train::TableModel;

/// Up to `max_sampled_rows` training rows, with each value's contribution to its row's score.
struct ContributionSample {
    ContributionSample(TableModel::Worker worker, const Table& table, Index window) {
        // Sample contiguous segments, since adjacent rows of a series share their windows.
        constexpr Index segment_count = 16;
        const Elements<float> series(window == 1 ? sample_training_rows(table)
                                                 : narrow(table.values, 0, 0, table.training_rows));
        const Index column_count = table.schema.size();
        const Index row_count = static_cast<Index>(series.size()) / column_count;
        for (Index segment = 0; segment < segment_count; ++segment) {
            const Index first_row = segment * row_count / segment_count;
            const Index count =
                std::min((segment + 1) * row_count / segment_count - first_row, max_sampled_rows / segment_count);
            values.insert(values.end(), series.data() + first_row * column_count,
                          series.data() + (first_row + count) * column_count);
            contributions.resize(values.size());
            std::vector<float> scores(static_cast<std::size_t>(count));
            worker.score(series, scores, std::span(contributions).last(static_cast<std::size_t>(count * column_count)),
                         first_row);
        }
    }

    std::vector<float> values;
    std::vector<float> contributions;
};

}  // namespace

void calibrate_error_weights(const std::shared_ptr<TableModel::Impl>& model, const Table& table) {
    // A floor, as a fraction of the mean error, keeps a column with near-zero error from dominating every score.
    constexpr double floor_fraction = 0.1;
    const std::size_t column_count = table.schema.columns.size();
    const float outlier_cutoff = get_outlier_cutoff(table, model->recipe);
    std::vector<float> weights;
    for (Index member = 0; member < *model->recipe.members; ++member) {
        // One-hot weights isolate this member's contributions.
        std::ranges::fill(model->error_weights, 0.0F);
        std::fill_n(&model->error_weights[weights.size()], column_count, 1.0F);
        const ContributionSample sample(TableModel::Worker(model), table, model->recipe.window);

        std::vector<double> mean_errors(column_count);
        std::vector<double> observed_counts(column_count);
        for (std::size_t row = 0; row < sample.values.size() / column_count; ++row) {
            const float* values = sample.values.data() + row * column_count;
            const auto term_count =
                static_cast<double>(model->feature_map.count_observed(values) * *model->recipe.members);
            for (std::size_t column = 0; column < column_count; ++column) {
                const bool is_number = table.schema.columns[column].kind == Column::Kind::number;
                if (is_number && std::abs(values[column]) > outlier_cutoff) continue;
                mean_errors[column] += sample.contributions[row * column_count + column] * term_count;
                observed_counts[column] += std::isnan(values[column]) ? 0 : 1;
            }
        }
        for (std::size_t column = 0; column < column_count; ++column)
            mean_errors[column] /= std::max(observed_counts[column], 1.0);
        const double floor =
            floor_fraction * std::reduce(mean_errors.begin(), mean_errors.end()) / static_cast<double>(column_count);
        for (const double error : mean_errors)
            weights.push_back(static_cast<float>(1 / std::max(error + floor, 1e-12)));
    }
    model->error_weights = std::move(weights);
}

}  // namespace xg::detail
