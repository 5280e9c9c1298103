// A TableModel as a safetensors file. docs/tables.md describes the format.
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/tabular/model/model_impl.hpp>
#include <xgrad/train/file_format.hpp>

namespace xg::train {
namespace {

using detail::fail;

constexpr std::string_view history_prefix = "history.";

/// Removes an entry from `state`, and validates its dtype and shape.
Tensor extract_entry(State& state, const std::string& name, DType dtype, const Shape& shape) {
    const auto entry = state.extract(name);
    if (entry.empty()) fail({}, "tensor ", name, " is missing");
    const Tensor& value = entry.mapped();
    if (value.dtype() != dtype || value.shape() != shape)
        fail({}, "tensor ", name, " must be ", dtype, " of shape ", shape, ", not ", value.dtype(), " of shape ",
             value.shape());
    return value;
}

History extract_history(State& state) {
    History history;
    history.steps = extract_entry(state, "fit.steps", i64, Shape{}).item<Index>();
    history.best_epoch = extract_entry(state, "fit.best_epoch", i64, Shape{}).item<Index>();
    for (const auto& [name, values] : State(state)) {
        if (!name.starts_with(history_prefix)) continue;
        const Shape shape{history.series.empty() ? values.numel() : history.epochs()};
        history.series[name.substr(history_prefix.size())] = to_vector<double>(extract_entry(state, name, f64, shape));
    }
    if (history.best_epoch < 0 || history.best_epoch > history.epochs())
        fail({}, "fit.best_epoch must be in [0, ", history.epochs(), "], not ", history.best_epoch);
    return history;
}

detail::ScoreQuantiles extract_score_quantiles(State& state) {
    constexpr Index max_row_count = Index(1) << 48;
    const auto row_count = extract_entry(state, "score.rows", i64, Shape{}).item<Index>();
    if (row_count < 1 || row_count > max_row_count)
        fail({}, "score.rows must be in [1, ", max_row_count, "], not ", row_count);
    return {row_count,
            to_vector<float>(extract_entry(state, "score.tail", f32,
                                           Shape{detail::ScoreQuantiles::get_stored_ranks(row_count).size()}))};
}

std::shared_ptr<TableModel::Impl> load_model_impl(io::Metadata& metadata, State state) {
    for (const auto& [name, value] : state) {
        if (!all(isfinite(value)).item<bool>()) fail({}, "tensor ", name, " is not finite");
    }
    const Schema schema = schema_from_json(metadata["schema"]);
    const Recipe recipe = recipe_from_json(metadata["recipe"]);
    detail::TableNetwork::check_schema(recipe, schema);

    const Tensor error_weights = extract_entry(state, "score.weights", f32, Shape{*recipe.members, schema.size()});
    const auto unseen_penalty = extract_entry(state, "score.surprise", f32, Shape{}).item<float>();
    const auto threshold = extract_entry(state, "score.threshold", f32, Shape{}).item<float>();
    detail::ScoreQuantiles score_quantiles = extract_score_quantiles(state);
    History history = extract_history(state);

    // Compare sizes before building the network, so that a recipe cannot allocate more than the file contains.
    double weight_count = 0;
    for (const auto& [name, value] : state) weight_count += static_cast<double>(value.numel());
    if (const double expected = detail::TableNetwork::count_weights(recipe, schema); weight_count != expected) {
        fail({}, "the file has ", format_shortest(weight_count), " weights, but its recipe requires ",
             format_shortest(expected));
    }
    const detail::SeededScope seeded(0);
    detail::TableNetwork network(recipe, schema);
    network.load_state(state);

    auto impl = std::make_shared<TableModel::Impl>(schema, recipe, network);
    impl->history = std::move(history);
    impl->error_weights = to_vector<float>(error_weights);
    impl->unseen_penalty = unseen_penalty;
    impl->threshold = threshold;
    impl->score_quantiles = std::move(score_quantiles);
    return impl;
}

}  // namespace

void TableModel::save(const std::filesystem::path& path) const {
    const Impl& impl = *impl_;
    State state = impl.weights;
    state["score.weights"] = reshape(tensor(impl.error_weights), {-1, impl.schema.size()});
    state["score.surprise"] = tensor(impl.unseen_penalty);
    state["score.threshold"] = tensor(impl.threshold);
    state["score.rows"] = tensor(impl.score_quantiles.row_count);
    state["score.tail"] = tensor(impl.score_quantiles.scores);
    state["fit.steps"] = tensor(impl.history.steps);
    state["fit.best_epoch"] = tensor(impl.history.best_epoch);
    for (const auto& [name, values] : impl.history.series) state[std::string(history_prefix) + name] = tensor(values);
    io::save(path, state,
             detail::model_format.add_version({{"schema", to_json(impl.schema)}, {"recipe", to_json(impl.recipe)}}));
}

TableModel TableModel::load(const std::filesystem::path& path) {
    constexpr std::string_view function_name = "load";
    io::Metadata metadata = io::load_metadata(path);
    if (const auto validation_error = detail::model_format.get_validation_error(metadata))
        fail(function_name, path, ": the file ", *validation_error);
    State state = io::load(path);
    try {
        return TableModel(load_model_impl(metadata, std::move(state)));
    } catch (const Error& error) {
        // The option hints are dropped, since no option repairs a file.
        const std::string reason = Error(error.function_name(), error.message()).what();
        fail(function_name, path, ": the model is corrupt: ", detail::sanitize_name(reason, 400));
    }
}

}  // namespace xg::train
