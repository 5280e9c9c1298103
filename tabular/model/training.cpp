#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/training.hpp>

namespace xg::train {

TableModel TableModel::train(const Table& table, const Recipe& recipe, const TrainOptions& options) {
    if (options.ranks.rank() > 0 && options.log != nullptr) {
        TrainOptions silent = options;
        silent.log = nullptr;
        return train(table, recipe, silent);
    }
    const Pause pause;
    const DeviceScope on_cpu(cpu);
    const PrecisionScope precision(recipe.precision);
    if (product_precision(options.device) != recipe.precision && options.log != nullptr)
        std::fputs("this processor has no bfloat16 instructions, so matmuls use f32\n", options.log);
    check(recipe);
    Recipe resolved =
        detail::apply_defaults(recipe, table.schema, detail::TrainingStatistics::from_table(table, recipe.window));
    resolved.precision = product_precision(options.device);
    if (options.log != nullptr) std::fputs(describe(resolved).c_str(), options.log);

    const detail::SeededScope seeded(resolved.seed);
    detail::TableNetwork network(resolved, table.schema);
    network.to(options.device);
    History history = detail::fit_network(network, table, resolved, options);
    network.to(cpu);
    if (history.stop == Stop::diverged) {
        detail::fail("train", history.message.substr(0, history.message.find(';')),
                     OptionHint{.name = "lr", .condition = format_text("below {:g}", *resolved.lr)});
    }

    const auto impl = std::make_shared<Impl>(table.schema, resolved, network);
    impl->history = std::move(history);
    TableModel model(impl);
    if (resolved.task == Task::anomaly || resolved.window > 1) detail::calibrate_error_weights(impl, table);

    std::vector<float> all_scores = to_vector<float>(scores(model, table.values));
    impl->unseen_penalty =
        2 * std::max(*std::max_element(all_scores.begin(), all_scores.begin() + table.training_rows), 1.0F);
    if (table.size() > table.training_rows) {  // rescore with the penalty; only validation rows can be unseen
        const Index first_row = table.training_rows - resolved.window + 1;
        const auto rescored =
            to_vector<float>(scores(model, narrow(table.values, 0, first_row, table.size() - first_row)));
        std::copy(rescored.begin() + (table.training_rows - first_row), rescored.end(),
                  all_scores.begin() + table.training_rows);
    }
    impl->score_quantiles = detail::ScoreQuantiles::from_scores(all_scores, table.get_file_row_count());
    impl->threshold = all_scores[static_cast<std::size_t>(
        detail::ScoreQuantiles::get_threshold_rank(resolved.contamination, table.size()))];
    return model;
}

}  // namespace xg::train
