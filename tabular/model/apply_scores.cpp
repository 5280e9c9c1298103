#include <xgrad/tabular/loading/option_checks.hpp>
#include <xgrad/tabular/model/streaming_inference.hpp>

#include <algorithm>

namespace xg::train {
namespace {

/// Sets `top_columns` to the indices of the largest positive `contributions`, in descending order, padded with -1.
void find_top_columns(std::span<const float> contributions, std::span<Index> top_columns) {
    std::ranges::fill(top_columns, -1);
    if (top_columns.empty()) return;
    const auto get_contribution = [&](Index column) {
        return column < 0 ? 0.0F : contributions[static_cast<std::size_t>(column)];
    };
    float min_retained = 0;
    for (Index column = 0; column < std::ssize(contributions); ++column) {
        const float contribution = get_contribution(column);
        if (!(contribution > min_retained)) continue;
        std::size_t rank = top_columns.size() - 1;
        for (; rank > 0 && get_contribution(top_columns[rank - 1]) < contribution; --rank)
            top_columns[rank] = top_columns[rank - 1];
        top_columns[rank] = column;
        min_retained = get_contribution(top_columns.back());
    }
}

std::vector<std::string> make_score_header(Index top_count) {
    std::vector<std::string> names{"score", "outlier"};
    for (Index rank = 1; rank <= top_count; ++rank) {
        names.push_back("column_" + std::to_string(rank));
        names.push_back("share_" + std::to_string(rank));
    }
    return names;
}

}  // namespace

void check(const ScoreOptions& options) {
    detail::check_option_range("write_scores", "top", static_cast<double>(options.top), detail::non_negative_range);
    if (options.contamination)
        detail::check_option_range("write_scores", "contamination", *options.contamination, detail::fraction_range);
}

ScoreSummary write_scores(const TableModel& model, io::TableReader& reader, const ApplyOptions& options,
                          const ScoreOptions& score_options) {
    check(score_options);
    const Schema& schema = model.schema();
    detail::StreamingInference inference(model, schema, reader, options);
    const std::optional<Index> label = inference.find_column(score_options.label, schema.label);
    const Index top_count = inference.writes_text() ? std::min(score_options.top, schema.size()) : 0;
    ScoreSummary summary{
        .threshold = score_options.contamination ? model.threshold(*score_options.contamination) : model.threshold(),
        .has_labels = label.has_value()};
    io::TableWriter& writer =
        inference.open_output(detail::StreamingInference::KeyColumn::id_or_row_number, make_score_header(top_count));

    std::vector<float> scores, contributions, all_scores;
    std::vector<std::int8_t> labels;
    std::vector<Index> top_columns(static_cast<std::size_t>(top_count));
    const Index contribution_count = top_count > 0 ? schema.size() : 0;
    const auto write_row = [&](const io::Rows& rows, Index row) {
        const float score = scores[static_cast<std::size_t>(row)];
        const Index is_outlier = score > summary.threshold ? 1 : 0;
        summary.outlier_count += is_outlier;
        writer.number(score);
        writer.number(is_outlier);

        const std::span<const float> row_contributions = detail::get_rows(contributions, row, contribution_count);
        find_top_columns(row_contributions, top_columns);
        for (const Index column : top_columns) {
            const auto index = static_cast<std::size_t>(column);
            column < 0 ? writer.number(NAN) : writer.text(schema.columns[index].name);
            writer.number(column < 0 ? NAN : std::rint(row_contributions[index] / score * 1000) / 1000);
        }
        if (!label) return;
        all_scores.push_back(score);
        labels.push_back(parse_label(reader, rows, row, *label));
    };
    summary.row_count = inference.run(
        {{scores, 1}, {contributions, contribution_count}},
        [&](TableModel::Worker& worker, const auto& slice) {
            worker.score(slice.values, slice.get_output(scores), slice.get_output(contributions), slice.values_offset);
        },
        write_row);
    if (label) summary.ranking = rank_outliers(all_scores, labels);
    return summary;
}

}  // namespace xg::train
