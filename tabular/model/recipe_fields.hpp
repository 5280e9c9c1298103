// The one list of a Recipe's fields, with their names in files and their valid ranges.
#pragma once

#include <xgrad/tabular/loading/option_checks.hpp>

namespace xg::detail {

template <class T>
concept OptionalField = requires(T field) { field.has_value(); };
template <class T>
concept ListField = requires(T field) { field.size(); };

/// Calls `visit(name, field, range)` for each field of `recipe`, in the order of the stored JSON. The range of a list
/// applies to each element.
void for_each_recipe_field(auto& recipe, const auto& visit) {
    constexpr OptionRange width_range{1, 1e6};
    constexpr OptionRange count_range{1, 1e9};
    visit("task", recipe.task, non_negative_range);
    visit("seed", recipe.seed, non_negative_range);
    visit("window", recipe.window, OptionRange{1, 1e5});
    visit("conv", recipe.conv, non_negative_range);
    visit("channels", recipe.channels, OptionRange{1, 1e4});
    visit("latent", recipe.latent, width_range);
    visit("hidden", recipe.hidden, width_range);
    visit("activation", recipe.activation, non_negative_range);
    visit("center", recipe.center, OptionRange{-1e6, 1e6});
    visit("members", recipe.members, OptionRange{1, 100});
    visit("loss", recipe.loss, non_negative_range);
    visit("tied", recipe.tied, non_negative_range);
    visit("variational", recipe.variational, non_negative_range);
    visit("beta", recipe.beta, non_negative_range);
    visit("noise", recipe.noise, non_negative_range);
    visit("masking", recipe.masking, fraction_range);
    visit("dropout", recipe.dropout, fraction_range);
    visit("sparsity", recipe.sparsity, non_negative_range);
    visit("sparsity_target", recipe.sparsity_target, fraction_range);
    visit("contraction", recipe.contraction, non_negative_range);
    visit("trim", recipe.trim, fraction_range);
    visit("optimizer", recipe.optimizer, non_negative_range);
    visit("schedule", recipe.schedule, non_negative_range);
    visit("epochs", recipe.epochs, count_range);
    visit("batch_size", recipe.batch_size, count_range);
    visit("lr", recipe.lr, non_negative_range);
    visit("weight_decay", recipe.weight_decay, non_negative_range);
    visit("momentum", recipe.momentum, fraction_range);
    visit("clip", recipe.clip, non_negative_range);
    visit("patience", recipe.patience, non_negative_range);
    visit("precision", recipe.precision, non_negative_range);
    visit("contamination", recipe.contamination, fraction_range);
}

}  // namespace xg::detail
