#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <span>
#include <vector>

namespace xg::detail {

/// Order statistics of the training rows' scores, from which the threshold for any contamination follows: the highest
/// 2,000 scores, then one score per 0.1% increase in rank.
struct ScoreQuantiles {
    /// Sorts `scores` in descending order. They belong to `row_count` rows, or to a sample of those rows.
    static ScoreQuantiles from_scores(std::span<float> scores, Index row_count);
    /// Returns the 0-based ranks whose scores are stored.
    static std::vector<Index> get_stored_ranks(Index row_count);
    /// Returns the rank of the highest score outside the top `contamination` fraction of the rows.
    static Index get_threshold_rank(double contamination, Index row_count);

    /// Returns the score that approximately the fraction `contamination` of the rows exceeded.
    float get_threshold(double contamination) const;

    Index row_count = 0;
    std::vector<float> scores;
};

}  // namespace xg::detail
