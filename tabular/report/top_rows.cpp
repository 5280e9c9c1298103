#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/sections.hpp>

namespace xg::train::report {
namespace {

constexpr Index top_row_count = 20;
constexpr std::size_t max_columns_per_row = 3;
constexpr std::size_t max_cell_length = 40;

/// Formats `value` in the column's original units, rounded to the smallest power of ten that is at least `uncertainty`
/// (in scaled units).
std::string format_in_original_units(const Column& column, float value, double uncertainty) {
    const double number = column.number_of(value);
    if (!std::isfinite(number)) return format_number(number);
    const double resolution = std::max({uncertainty * std::abs(column.scale), 1e-14 * std::abs(number), 1e-300});
    const double step = std::pow(10.0, std::ceil(std::log10(resolution)));
    return format_text("{:.14g}", std::round(number / step) * step + 0.0);
}

std::string format_cell(const Column& column, float value, double uncertainty) {
    if (column.kind == Column::Kind::number) return format_in_original_units(column, value, uncertainty);
    if (value == Column::unseen) return "<i>not seen in training</i>";
    return column.categories.empty() ? format_shortest(column.center)
                                     : escape_text(column.category_of(value), max_cell_length);
}

std::string render_row_explanation(const ScoredTable& scored, TableModel::Worker& worker, Index row) {
    const auto actual = to_vector<float>(select(scored.table.values, 0, row));
    std::vector<float> expected(actual.size());
    std::vector<float> contributions(actual.size());
    float score = 0;
    const Elements<float> values(scored.table.values);
    worker.score(values, {&score, 1}, contributions, row);
    worker.reconstruct(values, expected, row);

    std::vector<std::size_t> columns;
    for (std::size_t i = 0; i < actual.size(); ++i) {
        // A correctly predicted category has a positive contribution too, but does not explain the score.
        if (contributions[i] > 0 && !std::isnan(actual[i]) && actual[i] != expected[i]) columns.push_back(i);
    }
    std::ranges::stable_sort(columns, std::greater{}, [&](std::size_t i) { return contributions[i]; });
    if (columns.size() > max_columns_per_row) columns.resize(max_columns_per_row);

    std::string lines;
    for (const std::size_t i : columns) {
        const double fraction = std::isinf(contributions[i]) ? 1 : contributions[i] / score;
        if (fraction < 0.01 && i != columns.front()) break;
        const Column& column = scored.table.schema.columns[i];
        // The actual value is exact to f32 rounding; the expected value is an estimate.
        lines += format_text("<tr><td>{}</td><td><b>{}</b></td><td>{}</td><td><small>{}</small>{}</td></tr>\n",
                             escape_text(column.name, max_cell_length),
                             format_cell(column, actual[i], 1.2e-7 * std::abs(actual[i])),
                             format_cell(column, expected[i], 1e-3 * std::max(1.0F, std::abs(expected[i]))),
                             format_percent(fraction), render_meter(fraction));
    }
    return format_text(
        "<table><caption>{}</caption>\n<tr><th>column</th><th>actual</th><th>expected</th><th>contribution</th></"
        "tr>\n{}"
        "</table>\n",
        scored.render_caption(row), lines);
}

}  // namespace

std::string render_top_rows_card(const ScoredTable& scored) {
    TableModel::Worker worker = scored.model.worker();
    std::string rows;
    for (const Index row : scored.get_top_rows(top_row_count)) rows += render_row_explanation(scored, worker, row);
    return render_card(format_text("Highest-scoring {}s", scored.row_noun),
                       "Each row lists the columns that contribute most to its score, with the actual value in the "
                       "file and the value that the model expected.",
                       "<div class=\"rows\">\n" + rows + "</div>");
}

}  // namespace xg::train::report
