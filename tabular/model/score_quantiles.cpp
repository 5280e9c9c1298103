#include <xgrad/tabular/loading/option_checks.hpp>
#include <xgrad/tabular/model/score_quantiles.hpp>

#include <algorithm>

namespace xg::detail {

ScoreQuantiles ScoreQuantiles::from_scores(std::span<float> scores, Index row_count) {
    std::ranges::sort(scores, std::greater());
    ScoreQuantiles quantiles{row_count, {}};
    const double sampling_rate = static_cast<double>(scores.size()) / static_cast<double>(row_count);
    for (const Index rank : get_stored_ranks(quantiles.row_count))
        quantiles.scores.push_back(scores[static_cast<std::size_t>(static_cast<double>(rank) * sampling_rate)]);
    return quantiles;
}

std::vector<Index> ScoreQuantiles::get_stored_ranks(Index row_count) {
    std::vector<Index> ranks;
    for (Index rank = 0; rank < row_count; rank += std::max<Index>(1, rank / 1000)) ranks.push_back(rank);
    return ranks;
}

Index ScoreQuantiles::get_threshold_rank(double contamination, Index row_count) {
    check_option_range("threshold", "contamination", contamination, fraction_range);
    // Compensates for rounding: 0.29 * 100 is slightly below 29.
    constexpr double epsilon = 1e-6;
    return std::min(static_cast<Index>(contamination * static_cast<double>(row_count) + epsilon), row_count - 1);
}

float ScoreQuantiles::get_threshold(double contamination) const {
    const std::vector<Index> ranks = get_stored_ranks(row_count);
    const auto next_rank = std::ranges::upper_bound(ranks, get_threshold_rank(contamination, row_count));
    return scores[static_cast<std::size_t>(next_rank - ranks.begin() - 1)];
}

}  // namespace xg::detail
