#include "support/checks.hpp"

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/tabular/model/ranking.hpp>

#include <cmath>

namespace {

auto compute_ranking(const std::vector<float>& scores, const std::vector<std::int8_t>& labels) {
    return xg::train::rank_outliers(scores, labels);
}

void check_ranking(const std::vector<float>& scores, const std::vector<std::int8_t>& labels, double roc_auc,
                   double average_precision) {
    const auto ranking = compute_ranking(scores, labels).value_or(xg::train::Ranking{-1, -1});
    CHECK(ranking.roc_auc == doctest::Approx(roc_auc).epsilon(1e-12));
    CHECK(ranking.average_precision == doctest::Approx(average_precision).epsilon(1e-12));
}

}  // namespace

TEST_SUITE("tabular") {
    TEST_CASE("rank_outliers matches closed-form ROC AUC and average precision") {
        check_ranking({0.1F, 0.4F, 0.35F, 0.8F}, {0, 0, 1, 1}, 0.75, 5.0 / 6);
        check_ranking({1, 2, INFINITY}, {0, 0, 1}, 1, 1);
        check_ranking({1, 2, 3}, {1, 0, 0}, 0, 1.0 / 3);
        check_ranking({7, 7, 7, 7}, {0, 1, 0, 0}, 0.5, 0.25);
        check_ranking({1, 2, 9, NAN}, {0, 1, -1, -1}, 1, 1);
    }

    TEST_CASE("rank_outliers with many ties matches a pairwise reference") {
        const xg::Generator generator(3);
        for (int level_count = 2; level_count < 200; level_count *= 3) {
            const auto scores = xg::to_vector<float>(xg::randint(level_count, {100}, generator));
            const auto labels = xg::to_vector<std::int8_t>(xg::randint(2, {100}, generator));
            double concordant_pairs = 0;
            double precision_sum = 0;
            for (std::size_t i = 0; i < scores.size(); ++i) {
                if (labels[i] == 0) continue;
                double flagged_count = 0;
                double true_positives = 0;
                for (std::size_t j = 0; j < scores.size(); ++j) {
                    if (labels[j] == 0 && scores[i] >= scores[j]) concordant_pairs += scores[i] == scores[j] ? 0.5 : 1;
                    if (scores[j] < scores[i]) continue;
                    ++flagged_count;
                    true_positives += labels[j];
                }
                precision_sum += true_positives / flagged_count;
            }
            const auto outlier_count = static_cast<double>(std::ranges::count(labels, 1));
            check_ranking(scores, labels, concordant_pairs / (outlier_count * (100 - outlier_count)),
                          precision_sum / outlier_count);
        }
    }

    TEST_CASE("rank_outliers requires both classes, and one non-NaN score per label") {
        CHECK_FALSE(compute_ranking({1, 2}, {}));
        CHECK_FALSE(compute_ranking({1, 2}, {0, -1}));
        CHECK_FALSE(compute_ranking({1, 2}, {1, 1}));
        CHECK(xg::test::throws_error([] { compute_ranking({1}, {0, 1}); }, "rank_outliers", {"1 scores and 2 labels"}));
        CHECK(xg::test::throws_error([] { compute_ranking({1, NAN}, {0, 1}); }, "rank_outliers", {"row 2 is NaN"}));
    }
}
