#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/scored_table.hpp>

#include <numeric>

namespace xg::train::report {
namespace {

/// Calls the Worker member function `run`, which outputs `width` floats per row, on each of `rows` in a series.
Tensor run_on_series_rows(const ScoredTable& scored, const std::vector<Index>& rows, Index width, auto run) {
    TableModel::Worker worker = scored.model.worker();
    const Elements<float> series(scored.table.values);
    const auto size = static_cast<std::size_t>(width);
    return generate<float>({std::ssize(rows), width}, [&](std::span<float> output) {
        for (std::size_t i = 0; i < rows.size(); ++i) (worker.*run)(series, output.subspan(i * size, size), rows[i]);
    });
}

}  // namespace

ScoredTable::ScoredTable(const TableModel& model, const Table& table, std::string_view row_noun)
    : model(model),
      table(table),
      row_noun(row_noun),
      threshold(model.threshold()),
      scores(to_vector<float>(train::scores(model, table.values))),
      ranked_rows(scores.size()) {
    std::ranges::replace_if(scores, [](float score) { return std::isnan(score); }, INFINITY);
    std::ranges::iota(ranked_rows, 0);
    std::ranges::stable_sort(ranked_rows, std::greater{}, [&](Index row) { return get_score(row); });
    outlier_count = std::ranges::count_if(scores, [&](float score) { return score > threshold; });
}

Index ScoredTable::get_row_at_quantile(double quantile) const {
    return ranked_rows[static_cast<std::size_t>(
        std::lround((1 - quantile) * static_cast<double>(ranked_rows.size() - 1)))];
}

std::vector<Index> ScoredTable::get_top_rows(Index count) const {
    return {ranked_rows.begin(), ranked_rows.begin() + std::min(count, table.size())};
}

std::vector<Index> ScoredTable::get_median_rows(Index count) const {
    count = std::min(count, table.size());
    const auto first = ranked_rows.begin() + (table.size() - count) / 2;
    return {first, first + count};
}

Tensor ScoredTable::encode_rows(const std::vector<Index>& rows) const {
    if (model.recipe().window == 1) return codes(model, index_select(table.values, 0, tensor(rows)));
    return run_on_series_rows(*this, rows, *model.recipe().latent, &TableModel::Worker::encode);
}

Tensor ScoredTable::reconstruct_rows(const std::vector<Index>& rows) const {
    if (model.recipe().window == 1) return reconstructions(model, index_select(table.values, 0, tensor(rows)));
    return run_on_series_rows(*this, rows, table.schema.size(), &TableModel::Worker::reconstruct);
}

std::string ScoredTable::render_caption(Index row) const {
    return format_text("<b>{}{}</b> <small>score {}</small>{}{}", table.schema.id.empty() ? "row " : "",
                       escape_text(table.name_of(row)), format_number(get_score(row)),
                       is_outlier(row) ? " <mark>outlier</mark>" : "",
                       is_labeled_outlier(row) ? " <mark>labeled</mark>" : "");
}

}  // namespace xg::train::report
