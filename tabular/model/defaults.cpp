// Defaults for the unset fields of a Recipe. docs/tables.md gives the rationale.
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/support/index_math.hpp>
#include <xgrad/tabular/model/image_network.hpp>
#include <xgrad/tabular/model/training.hpp>

#include <bit>
#include <cmath>

namespace xg::detail {
namespace {

using train::OptimizerKind;
using train::Recipe;

template <class T>
void set_default(std::optional<T>& field, std::type_identity_t<T> value) {
    if (!field) field = std::move(value);
}

/// Returns a batch size near `target_size` for which the last batch is not much smaller than the others.
Index get_balanced_batch_size(Index row_count, Index target_size) {
    return row_count > target_size * target_size ? target_size
                                                 : divide_up(row_count, divide_up(row_count, target_size));
}

/// Returns the smallest epoch count that gives at least `step_count` steps.
Index get_epoch_count(Index step_count, const Recipe& recipe, Index row_count) {
    return divide_up(step_count, divide_up(row_count, *recipe.batch_size));
}

Index round_up_to_power_of_two(Index value) {
    return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

/// Adds stride-2 convolutions until no side exceeds 8.
void set_conv_defaults(Recipe& recipe, ImageSize size) {
    std::vector<Index> channels;
    do {
        channels.push_back(channels.empty() ? 16 : std::min<Index>(2 * size.channels, 64));
        size = size.downsample(channels.back());
    } while (std::max(size.height, size.width) > 8);
    set_default(recipe.channels, channels);
}

/// Windows get a larger latent size and less noise than rows, because anomalies show in their fine structure.
void set_series_defaults(Recipe& recipe, const train::Schema& schema, Index input_size) {
    set_default(recipe.latent, std::clamp<Index>((input_size + 1) / 2, 1, 32));
    set_default(recipe.noise, schema.shares_scale ? 0.25 : 1);
}

void set_anomaly_defaults(Recipe& recipe, const train::Schema& schema, Index row_count, Index input_size) {
    if (recipe.window > 1) set_series_defaults(recipe, schema, input_size);
    set_default(recipe.latent, std::clamp<Index>((input_size + 1) / 2, 1, 16));
    set_default(recipe.hidden, {std::max<Index>(input_size > 256 ? 128 : 64, *recipe.latent)});
    set_default(recipe.activation, train::Activation::tanh);
    set_default(recipe.members, 4);
    // Under a global scale, the standard deviation is about 0.25.
    set_default(recipe.noise, schema.shares_scale ? 0.75 : 3);
    set_default(recipe.trim, 0.3);
    set_default(
        recipe.batch_size,
        get_balanced_batch_size(row_count, std::clamp<Index>(round_up_to_power_of_two(row_count / 2000), 64, 512)));
    set_default(recipe.epochs, get_epoch_count(recipe.window > 1 ? 1500 : 500, recipe, row_count));
}

void set_compression_defaults(Recipe& recipe, Index row_count, Index input_size) {
    set_default(recipe.latent, std::clamp<Index>((input_size + 3) / 4, std::min<Index>(input_size, 2), 32));
    set_default(recipe.hidden,
                {std::max(std::clamp<Index>(round_up_to_power_of_two(2 * input_size), 64, 384), 2 * *recipe.latent)});
    set_default(recipe.activation, train::Activation::silu);
    set_default(recipe.members, 1);
    set_default(recipe.noise, 0);
    set_default(recipe.trim, 0);
    set_default(
        recipe.batch_size,
        get_balanced_batch_size(row_count, std::clamp<Index>(round_up_to_power_of_two(row_count / 5000), 128, 512)));
    // The epoch limit prevents overfitting on small tables.
    set_default(recipe.epochs,
                std::min<Index>(get_epoch_count(input_size > 256 ? 3300 : 6000, recipe, row_count), 200));
}

void set_optimizer_defaults(Recipe& recipe, Index input_size) {
    const bool is_sgd = recipe.optimizer == OptimizerKind::sgd;
    const double peak_lr = is_sgd || recipe.optimizer == OptimizerKind::adagrad ? 0.05
                           : recipe.optimizer == OptimizerKind::rmsprop         ? 0.002
                                                                                : 0.01;
    // The full peak rate is stable only with warm-up and decay. An update's effect on a unit grows with its fan-in, so
    // wide layers get a lower rate.
    Index max_width = input_size;
    for (const Index width : *recipe.hidden) max_width = std::max(max_width, width);
    const double width_factor = std::sqrt(std::max(1.0, static_cast<double>(max_width) / 400));
    set_default(recipe.lr, (recipe.schedule == train::ScheduleKind::triangle ? peak_lr : peak_lr / 4) / width_factor);
    set_default(recipe.momentum, is_sgd ? 0.9 : 0);
    set_default(recipe.weight_decay, recipe.optimizer == OptimizerKind::adamw ? 0.01 : 0);
}

}  // namespace

Recipe apply_defaults(Recipe recipe, const train::Schema& schema, const TrainingStatistics& statistics) {
    constexpr double max_weight_count = 1e9;
    check(recipe);
    TableNetwork::check_schema(recipe, schema);
    const Index row_count = statistics.example_count;
    const Index input_size = recipe.window * FeatureMap(schema).size();

    if (recipe.conv) set_conv_defaults(recipe, ImageSize::from_schema(schema));
    set_default(recipe.channels, {});
    if (recipe.task == train::Task::anomaly) {
        set_anomaly_defaults(recipe, schema, row_count, input_size);
    } else {
        set_compression_defaults(recipe, row_count, input_size);
    }
    set_default(recipe.center, schema.shares_scale ? statistics.mean : 0);
    set_default(recipe.masking, statistics.has_missing && recipe.task == train::Task::compress ? 0.03 : 0);
    set_optimizer_defaults(recipe,
                           recipe.conv ? ImageLayers(schema, *recipe.channels).get_flattened_size() : input_size);

    if (const double weight_count = TableNetwork::count_weights(recipe, schema); weight_count > max_weight_count)
        fail("train", "the network would have ", weight_count, " weights; the limit is ", max_weight_count);
    return recipe;
}

}  // namespace xg::detail
