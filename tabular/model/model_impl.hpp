#pragma once

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/tabular/model/feature_map.hpp>
#include <xgrad/tabular/model/model.hpp>
#include <xgrad/tabular/model/network.hpp>
#include <xgrad/tabular/model/score_quantiles.hpp>

namespace xg::train {

struct TableModel::Impl {
    /// The fixed batch size of the frozen functions. It makes a row's rounding independent of the row count.
    static constexpr Index block_size = 48;

    /// Freezes `network`, in eval mode.
    Impl(Schema schema, Recipe recipe, detail::TableNetwork& network);

    /// The number of features in one window.
    Index get_input_size() const { return recipe.window * feature_map.size(); }

    Schema schema;
    Recipe recipe;
    detail::FeatureMap feature_map;
    State weights;
    History history;

    /// `encode` and `decode` run the first ensemble member. `reconstruct_ensemble` has one output per member.
    Frozen encode;
    Frozen decode;
    Frozen reconstruct_ensemble;

    /// (members, columns): the weight of each squared error in a score.
    std::vector<float> error_weights;
    /// The score contribution of an unseen category, or of a constant column with a different value.
    float unseen_penalty = 0;
    float threshold = 0;
    detail::ScoreQuantiles score_quantiles;
};

}  // namespace xg::train

namespace xg::detail {

/// Estimates a worker's time for `row_count` rows.
inline double estimate_inference_nanoseconds(const train::TableModel& model, Index row_count) {
    constexpr double nanoseconds_per_weight = 0.02;
    return nanoseconds_per_weight * static_cast<double>(row_count * model.parameter_count());
}

}  // namespace xg::detail
