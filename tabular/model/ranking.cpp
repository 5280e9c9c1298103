#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/model/ranking.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace xg::train {

std::optional<Ranking> rank_outliers(std::span<const float> scores, std::span<const std::int8_t> labels) {
    if (labels.empty()) return {};
    if (scores.size() != labels.size()) {
        detail::fail("rank_outliers", "scores and labels must have the same size, but there are ", scores.size(),
                     " scores and ", labels.size(), " labels");
    }
    std::vector<std::pair<float, bool>> rows;
    for (std::size_t i = 0; i < scores.size(); ++i) {
        if (labels[i] < 0) continue;
        if (std::isnan(scores[i])) detail::fail("rank_outliers", "the score of row ", i + 1, " is NaN");
        rows.emplace_back(scores[i], labels[i] > 0);
    }
    std::ranges::sort(rows, std::greater{});

    // Lower the threshold one distinct score at a time, so that tied rows cross it together.
    double true_positives = 0;
    double false_positives = 0;
    double area = 0;
    double precision_sum = 0;
    for (auto row = rows.begin(); row != rows.end();) {
        double tied_outliers = 0;
        double tied_inliers = 0;
        for (const float score = row->first; row != rows.end() && row->first == score; ++row) {
            ++(row->second ? tied_outliers : tied_inliers);
        }
        area += tied_inliers * (true_positives + tied_outliers / 2);
        true_positives += tied_outliers;
        false_positives += tied_inliers;
        precision_sum += tied_outliers * true_positives / (true_positives + false_positives);
    }
    if (true_positives == 0 || false_positives == 0) return {};
    return Ranking{area / (true_positives * false_positives), precision_sum / true_positives};
}

}  // namespace xg::train
