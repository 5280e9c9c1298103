#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/io/image/plot.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/report/html.hpp>
#include <xgrad/tabular/report/pca.hpp>
#include <xgrad/tabular/report/sampling.hpp>
#include <xgrad/tabular/report/sections.hpp>

#include <cfloat>

namespace xg::train::report {
namespace {

constexpr Index max_plotted_epochs = 1000;
constexpr Index max_inlier_points = 1500;
constexpr Index max_outlier_points = 300;

/// The chart is small, so that its labels stay legible on a narrow screen.
std::string render_chart(io::Plot plot) {
    plot.width = 270;
    plot.height = 200;
    plot.legend = io::Legend::below;
    return io::to_svg(plot);
}

io::Series make_loss_series(std::string name, const std::vector<double>& losses) {
    io::Series curve{.name = std::move(name)};
    const Index point_count = std::min(std::ssize(losses), max_plotted_epochs);
    for (Index i = 0; i < point_count; ++i) {
        const Index epoch = i * (std::ssize(losses) - 1) / std::max<Index>(point_count - 1, 1);
        curve.x.push_back(static_cast<double>(epoch + 1));
        curve.y.push_back(losses[static_cast<std::size_t>(epoch)]);
    }
    return curve;
}

/// Samples up to `max_size` of the rows that satisfy `predicate`.
template <class Predicate>
std::vector<Index> sample_rows_if(Index row_count, Index max_size, Predicate predicate) {
    std::vector<Index> rows;
    for (Index row = 0; row < row_count; ++row) {
        if (predicate(row)) rows.push_back(row);
    }
    std::vector<Index> sample = sample_indices(std::ssize(rows), max_size);
    for (Index& index : sample) index = rows[static_cast<std::size_t>(index)];
    return sample;
}

/// Clamps extreme coordinates, so that they do not compress the rest of the plot. Returns whether any was clamped.
bool clamp_extremes(std::vector<double>& coordinates) {
    std::ranges::replace_if(coordinates, [](double x) { return !std::isfinite(x); }, FLT_MAX);
    std::vector<double> sorted = coordinates;
    std::ranges::sort(sorted);
    const std::size_t tail_size = (sorted.size() + 16) / 20;
    const double low = sorted[tail_size];
    const double high = sorted[sorted.size() - 1 - tail_size];
    const double margin = 1.5 * (high - low);
    if (margin == 0) return false;
    for (double& x : coordinates) x = std::clamp(x, low - margin, high + margin);
    return sorted.front() < low - margin || sorted.back() > high + margin;
}

/// Projects the latent vectors of `rows` onto the first two principal components of the training rows' latent vectors.
/// With a latent size of 1, y is the score.
io::Series project_latents(const ScoredTable& scored, const std::vector<Index>& rows) {
    const Tensor latents = scored.encode_rows(rows);
    if (latents.size(1) == 1) {
        io::Series projection{.x = to_vector<double>(latents)};
        for (const Index row : rows) projection.y.push_back(scored.get_score(row));
        return projection;
    }
    const Tensor training_latents = scored.encode_rows(sample_indices(scored.table.training_rows, max_inlier_points));
    const Pca pca([&](const Tensor& indices) { return index_select(training_latents, 0, indices); },
                  training_latents.size(0), training_latents.size(1), 2);
    const Tensor projection = pca.project(latents);
    return {.x = to_vector<double>(select(projection, 1, 0)), .y = to_vector<double>(select(projection, 1, 1))};
}

/// Histogram bins that cover the threshold and all but the most extreme scores.
struct ScoreBins {
    explicit ScoreBins(const ScoredTable& scored) {
        const auto get_quantile = [&](double fraction) {
            return std::min<double>(scored.get_score(scored.get_row_at_quantile(fraction)), FLT_MAX);
        };
        const double threshold = std::min(scored.threshold, FLT_MAX);
        const double reference = std::max(get_quantile(0.9), threshold);
        double high =
            std::max(reference > 0 ? std::min(get_quantile(1), 1000 * reference) : get_quantile(1), threshold);
        double low = std::min(std::max(get_quantile(0), get_quantile(0.5) / 1000), threshold);
        logarithmic = low > 0 && high > 20 * low;
        if (high <= low) high = low > 0 ? 2 * low : 1;
        if (!logarithmic) low = 0;
        const Index bin_count = std::clamp<Index>(scored.table.size() / 4, 10, 40);
        for (Index i = 0; i < bin_count; ++i) {
            const double fraction = static_cast<double>(i) / static_cast<double>(bin_count);
            edges.push_back(logarithmic ? low * std::pow(high / low, fraction) : high * fraction);
        }
        edges.push_back(high);
    }

    /// The first and last bins also take the scores beyond them.
    std::size_t find_bin(double score) const {
        return static_cast<std::size_t>(std::upper_bound(edges.begin() + 1, edges.end() - 1, score) - edges.begin() -
                                        1);
    }

    std::vector<double> edges;
    bool logarithmic;
};

}  // namespace

std::string render_loss_card(const History& history) {
    io::Plot plot{.x_label = "epoch", .y_label = "loss"};
    double min_loss = HUGE_VAL;
    double max_loss = 0;
    for (const auto& [key, name] : {std::pair{"loss", "training rows"}, std::pair{"val_loss", "validation rows"}}) {
        if (!history.series.contains(key)) continue;
        plot.series.push_back(make_loss_series(name, history[key]));
        for (const double loss : plot.series.back().y) {
            min_loss = std::min(min_loss, loss);
            max_loss = std::max(max_loss, loss);
        }
    }
    plot.log_y = min_loss > 0 && max_loss > 10 * min_loss;
    return render_card(
        "Loss",
        format_text("The loss per epoch should decrease and level off.{}",
                    plot.series.size() > 1 ? " If the validation loss rises, the model is overfitting." : ""),
        render_chart(plot));
}

std::string render_latent_card(const ScoredTable& scored) {
    const bool by_label = std::ranges::contains(scored.table.labels, 1);
    const auto is_highlighted = [&](Index row) {
        return by_label ? scored.is_labeled_outlier(row) : scored.is_outlier(row);
    };
    const Index row_count = scored.table.size();
    std::vector<Index> rows = sample_rows_if(row_count, max_inlier_points, std::not_fn(is_highlighted));
    const Index inlier_count = std::ssize(rows);
    rows.append_range(sample_rows_if(row_count, max_outlier_points, is_highlighted));

    io::Series all = project_latents(scored, rows);
    const bool is_x_clamped = clamp_extremes(all.x);
    const bool is_y_clamped = clamp_extremes(all.y);
    const auto make_points = [&](std::string name, Index begin, Index end) {
        return io::Series{.name = begin == end ? "" : std::move(name),
                          .x = {all.x.begin() + begin, all.x.begin() + end},
                          .y = {all.y.begin() + begin, all.y.begin() + end},
                          .mark = io::Mark::points};
    };
    const bool is_one_dimensional = scored.model.recipe().latent == 1;
    std::string explanation = is_one_dimensional
                                  ? "Each point is a row, plotted by its one latent dimension and its score."
                                  : "Each point is a row, plotted by the first two principal components of the latent "
                                    "vectors. Similar rows lie close together.";
    if (std::ssize(rows) < row_count) {
        explanation += format_text(" The plot shows a sample of {} inliers and {} outliers.",
                                   format_integer(inlier_count), format_integer(std::ssize(rows) - inlier_count));
    }
    if (is_x_clamped || is_y_clamped) explanation += " Extreme points are clamped to the edge.";
    return render_card("Latent space", explanation,
                       render_chart({.x_label = is_one_dimensional ? "latent value" : "component 1",
                                     .y_label = is_one_dimensional ? "score" : "component 2",
                                     .series = {make_points("inliers", 0, inlier_count),
                                                make_points(by_label ? "labeled outliers" : "outliers", inlier_count,
                                                            std::ssize(rows))}}));
}

std::string render_timeline_card(const ScoredTable& scored) {
    constexpr Index max_point_count = 1000;
    const Index row_count = scored.table.size();
    const Index bucket_size = (row_count - 1) / max_point_count + 1;
    io::Series scores{.name = "score"};
    io::Series labeled{.mark = io::Mark::points};
    const auto add_point = [&](io::Series& series, Index row) {
        series.x.push_back(static_cast<double>(row + 1));
        series.y.push_back(std::min(scored.get_score(row), FLT_MAX));
    };
    for (Index begin = 0; begin < row_count; begin += bucket_size) {
        Index highest = begin;
        std::optional<Index> highest_labeled;
        for (Index row = begin; row < std::min(begin + bucket_size, row_count); ++row) {
            if (scored.get_score(row) > scored.get_score(highest)) highest = row;
            if (scored.is_labeled_outlier(row) &&
                (!highest_labeled || scored.get_score(row) > scored.get_score(*highest_labeled)))
                highest_labeled = row;
        }
        add_point(scores, highest);
        if (highest_labeled) add_point(labeled, *highest_labeled);
    }
    io::Plot plot{.x_label = "row", .width = 900, .height = 220, .legend = io::Legend::below};
    plot.series = {scores, {"threshold", {1, static_cast<double>(row_count)}, {scored.threshold, scored.threshold}}};
    labeled.name = "labeled outliers";
    if (!labeled.x.empty()) plot.series.push_back(labeled);
    plot.log_y = scored.threshold > 0 && scored.get_score(scored.get_row_at_quantile(1)) > 10 * scored.threshold;
    plot.y_label = plot.log_y ? "score (log scale)" : "score";

    std::string explanation = "The score rises where the series departs from the patterns that the model learned.";
    if (bucket_size > 1)
        explanation += format_text(" The plot shows the highest score of every {}.", format_count(bucket_size, "row"));
    if (scored.table.training_rows > 0 && scored.table.training_rows < row_count)
        explanation +=
            format_text(" The rows after {} are the validation split.", format_integer(scored.table.training_rows));
    return render_card(format_text("Scores of the {}s over time", scored.row_noun), explanation,
                       "<div class=\"wide\">" + io::to_svg(plot) + "</div>");
}

std::string render_histogram_card(const ScoredTable& scored) {
    const ScoreBins bins(scored);
    io::Series all{"all " + scored.row_noun + 's', bins.edges, std::vector<double>(bins.edges.size() - 1),
                   io::Mark::bars};
    io::Series labeled{"", all.x, all.y, io::Mark::bars};
    for (Index row = 0; row < scored.table.size(); ++row) {
        const std::size_t bin = bins.find_bin(scored.get_score(row));
        ++all.y[bin];
        if (!scored.is_labeled_outlier(row)) continue;
        ++labeled.y[bin];
        labeled.name = "labeled outliers";
    }
    const double max_height = std::ranges::max(all.y);
    const bool log_y = max_height > 100;
    double min_height = max_height;
    for (const io::Series* bars : {&all, &labeled}) {
        for (const double height : bars->y) min_height = height > 0 ? std::min(min_height, height) : min_height;
    }
    const io::Series threshold{
        "threshold", {scored.threshold, scored.threshold}, {log_y ? min_height / 2 : 0, max_height}};

    std::string explanation =
        format_text("A score is a row's reconstruction error. The median is {}, and the threshold of {} flags {}.",
                    format_number(scored.get_score(scored.get_row_at_quantile(0.5))), format_number(scored.threshold),
                    format_count(scored.outlier_count, "outlier"));
    if (const float highest = scored.get_score(scored.get_row_at_quantile(1)); highest > bins.edges.back()) {
        explanation +=
            format_text(" The last bin includes all higher scores; the maximum is {}.", format_number(highest));
    }
    return render_card(format_text("Scores of the {}s", scored.row_noun), explanation,
                       render_chart({.x_label = bins.logarithmic ? "score (log scale)" : "score",
                                     .y_label = log_y ? "rows (log scale)" : "rows",
                                     .series = labeled.name.empty() ? std::vector{all, threshold}
                                                                    : std::vector{all, labeled, threshold},
                                     .log_x = bins.logarithmic,
                                     .log_y = log_y}));
}

}  // namespace xg::train::report
