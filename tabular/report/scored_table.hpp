#pragma once

#include <xgrad/tabular/model/model.hpp>

namespace xg::train::report {

/// A table, with a model's score for each row.
struct ScoredTable {
    ScoredTable(const TableModel& model, const Table& table, std::string_view row_noun);

    float get_score(Index row) const { return scores[static_cast<std::size_t>(row)]; }
    bool is_outlier(Index row) const { return get_score(row) > threshold; }
    bool is_labeled_outlier(Index row) const {
        return !table.labels.empty() && table.labels[static_cast<std::size_t>(row)] == 1;
    }
    /// Returns the row at this quantile of the scores.
    Index get_row_at_quantile(double quantile) const;
    /// Returns up to `count` rows, highest score first.
    std::vector<Index> get_top_rows(Index count) const;
    /// Returns up to `count` rows around the median score.
    std::vector<Index> get_median_rows(Index count) const;
    /// The latent vectors and the reconstructions of `rows`. In a series, they depend on the adjacent rows.
    Tensor encode_rows(const std::vector<Index>& rows) const;
    Tensor reconstruct_rows(const std::vector<Index>& rows) const;
    /// Renders a row's id, score and tags as HTML.
    std::string render_caption(Index row) const;

    const TableModel& model;
    const Table& table;
    /// The page's term for one row, such as "test row".
    std::string row_noun;
    float threshold;
    /// A score that overflowed is infinite, never NaN.
    std::vector<float> scores;
    /// Row indices, by descending score.
    std::vector<Index> ranked_rows;
    Index outlier_count = 0;
};

}  // namespace xg::train::report
