#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/ranking.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/sections.hpp>
#include <xgrad/tabular/schema/describe.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

namespace xg::train::report {
namespace {

std::string render_metric(std::string_view name, std::string_view value, std::string_view note) {
    return format_text("<div>{}<b>{}</b><small>{}</small></div>\n", name, value, note);
}

std::string render_outlier_metrics(const ScoredTable& scored) {
    const auto row_count = static_cast<double>(scored.table.size());
    std::string metrics =
        render_metric("Outliers", format_integer(scored.outlier_count),
                      format_text("{} of {}", format_percent(static_cast<double>(scored.outlier_count) / row_count),
                                  format_count(scored.table.size(), scored.row_noun)));
    if (const auto ranking = rank_outliers(scored.scores, scored.table.labels)) {
        const auto labeled_outlier_count = static_cast<double>(std::ranges::count(scored.table.labels, 1));
        const auto unlabeled_count = static_cast<double>(std::ranges::count(scored.table.labels, -1));
        const auto format_note = [&](double chance) {
            return format_text("against the labels of the {}s: 1 is perfect, {:.2g} is chance", scored.row_noun,
                               chance);
        };
        metrics += render_metric("ROC AUC", format_text("{:.4f}", ranking->roc_auc), format_note(0.5));
        metrics += render_metric("Average precision", format_text("{:.4f}", ranking->average_precision),
                                 format_note(labeled_outlier_count / (row_count - unlabeled_count)));
    }
    return metrics;
}

std::string describe_data(const Table& table, const ScoredTable* test) {
    return format_text(
        "{}: {} for training and {} for validation.{}{}", format_count(table.get_file_row_count(), "row"),
        format_integer(table.get_file_training_row_count()), format_integer(table.size() - table.training_rows),
        table.mapped ? format_text(" This report uses a sample of {}.", format_integer(table.size())) : "",
        test ? format_text(" The test file has {}.", format_count(test->table.size(), test->row_noun)) : "");
}

std::string describe_columns(const Schema& schema) {
    std::string html = detail::describe_column_usage(schema);
    for (const detail::ColumnGroup& group : detail::describe_column_groups(schema)) {
        html += format_text("\n<b>{}</b>", group.heading);
        std::string_view separator = " ";
        for (const std::string& line : group.lines)
            html.append(std::exchange(separator, "; ")) += escape_text(line, 500);
    }
    return html;
}

std::string describe_network(const TableModel& model) {
    const Recipe& recipe = model.recipe();
    const std::string columns = (recipe.window > 1 ? format_count(recipe.window, "row") + " of " : "") +
                                format_count(model.schema().size(), "column");
    std::string layers = format_text("<b>latent size {}</b>", format_integer(*recipe.latent));
    for (const Index width : std::views::reverse(*recipe.hidden))
        layers = format_text("{0} → {1} → {0}", width, layers);
    for (const Index channels : std::views::reverse(*recipe.channels))
        layers = format_text("{0} → {1} → {0}", format_count(channels, "channel"), layers);
    return format_text("{0} → {1} → {0}, with {2}{3}.", columns, layers,
                       format_count(model.parameter_count(), "weight"),
                       *recipe.members > 1
                           ? format_text(" in an ensemble of {}, whose errors are averaged in a score", *recipe.members)
                           : "");
}

std::string describe_training(const TableModel& model) {
    const History& history = model.history();
    return format_text("{}. {}\n<small>{}</small>", format_count(history.epochs(), "epoch"),
                       history.message.empty() ? "" : "Stopped early: " + escape_text(history.message, 200),
                       escape_text(describe(model.recipe()), 1000));
}

std::string describe_comparison(const ErrorComparison& errors) {
    if (std::isnan(errors.pca_error)) return "Every value in these rows is missing.";
    if (errors.pca_error < 1e-10) return "With this many components, PCA reconstructs these rows exactly.";
    const double ratio = errors.model_error / errors.pca_error;
    if (ratio < 0.98) {
        return format_text("The autoencoder's error is <b>{} lower</b> than PCA's.", format_percent(1 - ratio));
    }
    if (ratio <= 1.02) return "The two are <b>about equal</b>.";
    return "<b>PCA's error is lower.</b> That is common with few rows or linear structure, and with an anomaly model, "
           "which is trained to reconstruct outliers poorly.";
}

}  // namespace

std::string render_key_metrics(const ScoredTable& scored, const ScoredTable* test, const ErrorComparison& errors) {
    const std::string metrics =
        render_metric("Error", format_number(errors.model_error),
                      format_text("on {}; PCA has {}", errors.row_description, format_number(errors.pca_error))) +
        render_metric("Threshold", format_number(scored.threshold), "a row that scores above it is an outlier") +
        render_outlier_metrics(scored) + (test ? render_outlier_metrics(*test) : "");
    return "<div class=\"metrics\">\n" + metrics + "</div>\n";
}

std::string render_training_card(const ScoredTable& scored, const ScoredTable* test) {
    const std::string definition_list = format_text(
        "<dl>\n<dt>Data</dt><dd>{}</dd>\n<dt>Columns</dt><dd>{}</dd>\n<dt>Network</dt><dd>{}</dd>\n"
        "<dt>Training</dt><dd>{}</dd>\n</dl>",
        describe_data(scored.table, test), describe_columns(scored.model.schema()), describe_network(scored.model),
        describe_training(scored.model));
    return render_card("Training summary", "", definition_list);
}

std::string render_comparison_card(const ErrorComparison& errors, const Recipe& recipe) {
    const auto render_bar = [&](std::string_view name, double error) {
        return format_text("<div>{}<b>{}</b></div>{}\n", name, format_number(error),
                           render_meter(error / std::max(errors.model_error, errors.pca_error)));
    };
    return render_card(
        "Reconstruction error",
        format_text("The mean squared error in scaled units, on {}; a wrong category counts as 1. PCA is the linear "
                    "baseline, with the same {} per {}. Lower is better.",
                    errors.row_description, format_count(*recipe.latent, "latent dimension"),
                    recipe.window > 1 ? "window, though only the autoencoder averages a row over its windows" : "row"),
        format_text("<div class=\"errors\">\n{}{}<p>{}</p></div>", render_bar("This autoencoder", errors.model_error),
                    render_bar("PCA", errors.pca_error), describe_comparison(errors)));
}

}  // namespace xg::train::report
