#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/training_rows.hpp>
#include <xgrad/tabular/report/baseline.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/report.hpp>
#include <xgrad/tabular/report/sections.hpp>

namespace xg::train {
namespace {

void check_reported_table(const TableModel& model, const Table& table, std::string_view parameter_name) {
    if (table.size() == 0) detail::fail("write_report", parameter_name, " has no rows");
    const auto is_same_column = [](const Column& a, const Column& b) {
        return a.name == b.name && a.kind == b.kind && a.center == b.center && a.scale == b.scale &&
               a.categories == b.categories;
    };
    if (!std::ranges::equal(table.schema.columns, model.schema().columns, is_same_column)) {
        detail::fail("write_report", parameter_name, " was not read with the model's columns and scales");
    }
}

/// Evaluates on the test set if there is one, else on the validation split, else on the training rows.
report::ErrorComparison compare_with_pca(const TableModel& model, const Table& table, const Table* test) {
    const auto compare = [&](const Tensor& values, std::string_view row_noun) {
        return report::ErrorComparison{
            report::format_count(values.size(0), row_noun), reconstruction_error(model, values),
            report::compute_pca_error(table, *model.recipe().latent, model.recipe().window, values)};
    };
    if (test) return compare(test->values, "test row");
    const Tensor validation_values = detail::get_validation_values(table);
    if (validation_values.size(0) >= model.recipe().window) return compare(validation_values, "validation row");
    return compare(table.values, "training row");
}

std::string render_header(std::string_view title, const Recipe& recipe) {
    return format_text(
        "<header>\n<h1>{1}</h1>\n<p>This autoencoder encodes each {0} as a <i>latent vector</i> of {2}, and "
        "reconstructs the input from it. Rows that resemble the training data are reconstructed closely. Anomalous "
        "rows are not, and get a high <i>score</i>.</p>\n</header>\n",
        recipe.window > 1 ? "window of " + report::format_count(recipe.window, "row") : "row",
        report::escape_text(title, 120), report::format_count(*recipe.latent, "number"));
}

}  // namespace

void write_report(const std::filesystem::path& path, const TableModel& model, const Table& table,
                  const ReportOptions& options) {
    using namespace report;
    const Pause pause;
    check_reported_table(model, table, "table");
    if (table.training_rows == 0) detail::fail("write_report", "table has no training rows");
    if (options.test) check_reported_table(model, *options.test, "options.test");
    io::AtomicFile file(path, "write_report");

    const ScoredTable scored(model, table, "row");
    std::optional<ScoredTable> test;
    if (options.test) test.emplace(model, *options.test, "test row");
    const ErrorComparison errors = compare_with_pca(model, table, options.test);
    const auto render_examples = has_image_rows(model.schema()) ? render_images_card : render_top_rows_card;

    const ScoredTable* test_or_null = test ? &*test : nullptr;
    std::string cards = render_key_metrics(scored, test_or_null, errors);
    const bool is_series = model.recipe().window > 1;
    if (is_series) cards += render_timeline_card(scored);
    cards +=
        render_card_row(render_training_card(scored, test_or_null) + render_comparison_card(errors, model.recipe()));
    cards +=
        render_card_row(render_loss_card(model.history()) + render_latent_card(scored) + render_histogram_card(scored));
    cards += render_examples(scored);
    if (test)
        cards += (is_series ? render_timeline_card(*test) : "") + render_histogram_card(*test) + render_examples(*test);

    const std::string title = options.title.empty() ? "Autoencoder report" : options.title;
    file.write(render_page(title, render_header(title, model.recipe()) + "<main>\n" + cards + "</main>\n"));
    file.commit();
}

}  // namespace xg::train
