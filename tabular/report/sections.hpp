// The report's sections. Each function returns HTML.
#pragma once

#include <xgrad/tabular/report/scored_table.hpp>

namespace xg::train::report {

/// The reconstruction errors of the model and of PCA on the same rows.
struct ErrorComparison {
    /// For example "183 validation rows".
    std::string row_description;
    double model_error;
    double pca_error;
};

/// `test` may be null.
std::string render_key_metrics(const ScoredTable& scored, const ScoredTable* test, const ErrorComparison& errors);
std::string render_training_card(const ScoredTable& scored, const ScoredTable* test);
std::string render_comparison_card(const ErrorComparison& errors, const Recipe& recipe);

std::string render_loss_card(const History& history);
std::string render_latent_card(const ScoredTable& scored);
std::string render_histogram_card(const ScoredTable& scored);
/// Plots a series' scores over time.
std::string render_timeline_card(const ScoredTable& scored);

/// Lists the highest-scoring rows, with the columns that contribute most.
std::string render_top_rows_card(const ScoredTable& scored);

bool has_image_rows(const Schema& schema);
/// Shows median-scoring and highest-scoring images beside their reconstructions.
std::string render_images_card(const ScoredTable& scored);

}  // namespace xg::train::report
