#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace xg::train {

/// Metrics of how well scores rank outliers first. Ties are handled as in scikit-learn.
struct Ranking {
    double roc_auc;
    double average_precision;
};

/// A label is 1 for an outlier, 0 for an inlier and -1 if unknown. Returns nullopt unless both classes occur.
std::optional<Ranking> rank_outliers(std::span<const float> scores, std::span<const std::int8_t> labels);

}  // namespace xg::train
