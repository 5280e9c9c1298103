#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/tabular/model/recipe.hpp>
#include <xgrad/tabular/model/recipe_fields.hpp>

namespace xg::train {
namespace {

constexpr std::string_view task_names[] = {"compress", "anomaly"};
constexpr std::string_view activation_names[] = {"relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"};
constexpr std::string_view optimizer_names[] = {"adamw", "adam", "sgd", "rmsprop", "adagrad"};
constexpr std::string_view schedule_names[] = {"triangle", "cosine", "constant"};
constexpr std::string_view loss_names[] = {"squared", "absolute", "logistic"};
constexpr std::string_view precision_names[] = {"f32", "bf16"};

template <class T>
void check_field_range(std::string_view name, const T& field, detail::OptionRange range) {
    if constexpr (detail::OptionalField<T>) {
        if (field) check_field_range(name, *field, range);
    } else if constexpr (detail::ListField<T>) {
        constexpr std::size_t max_layer_count = 100;
        for (const auto& element : field) check_field_range(name, element, range);
        if (field.size() > max_layer_count)
            detail::fail("recipe", name, " has ", field.size(), " layers; the limit is ", max_layer_count);
    } else {
        detail::check_option_range("recipe", name, static_cast<double>(field), range);
    }
}

void check_field_combinations(const Recipe& recipe) {
    using detail::fail;
    if (recipe.conv && recipe.channels && recipe.channels->empty())
        fail("recipe", "conv requires at least one convolution, but channels is empty");
    if (!recipe.conv && recipe.channels && !recipe.channels->empty())
        fail("recipe", "channels requires conv", OptionHint{"conv", "true"});
    if (recipe.conv && recipe.tied) fail("recipe", "tied cannot be combined with conv");
    if (recipe.conv && recipe.window > 1) fail("recipe", "window = ", recipe.window, " cannot be combined with conv");
    if (recipe.sparsity_target > 0 && recipe.sparsity == 0) {
        fail("recipe", "sparsity_target = ", recipe.sparsity_target, " has no effect while sparsity is 0",
             OptionHint{.name = "sparsity", .condition = "above 0"});
    }
    if (recipe.beta != 1 && !recipe.variational) {
        fail("recipe", "beta = ", recipe.beta, " applies only to a variational autoencoder",
             OptionHint{"variational", "true"});
    }
    if (recipe.momentum > 0 && recipe.optimizer != OptimizerKind::sgd && recipe.optimizer != OptimizerKind::rmsprop) {
        fail("recipe", "momentum = ", *recipe.momentum, " does not apply to ", get_enum_name(recipe.optimizer),
             OptionHint{"optimizer", "OptimizerKind::sgd"}, OptionHint{"optimizer", "OptimizerKind::rmsprop"});
    }
}

/// Returns ", name value", or an empty string if `value` is unset or 0.
std::string format_if_nonzero(std::string_view name, std::optional<double> value) {
    return value.value_or(0) != 0 ? format_text(", {} {:g}", name, *value) : "";
}

}  // namespace

std::span<const std::string_view> get_enum_names(Task /*tag*/) { return task_names; }
std::span<const std::string_view> get_enum_names(Activation /*tag*/) { return activation_names; }
std::span<const std::string_view> get_enum_names(OptimizerKind /*tag*/) { return optimizer_names; }
std::span<const std::string_view> get_enum_names(ScheduleKind /*tag*/) { return schedule_names; }
std::span<const std::string_view> get_enum_names(LossKind /*tag*/) { return loss_names; }
std::span<const std::string_view> get_enum_names(Precision /*tag*/) { return precision_names; }

void check(const Recipe& recipe) {
    if (recipe.lr && !(*recipe.lr > 0)) {
        detail::fail("recipe", "lr must be positive, not ", *recipe.lr,
                     OptionHint{.name = "lr", .condition = "above 0"});
    }
    detail::for_each_recipe_field(recipe, [](const char* name, const auto& field, detail::OptionRange range) {
        check_field_range(name, field, range);
    });
    check_field_combinations(recipe);
}

std::string describe(const Recipe& recipe) {
    std::string text = format_text("{}: ", get_enum_name(recipe.task));
    text += recipe.members > 1 ? format_text("{} autoencoders", *recipe.members) : "an autoencoder";
    if (recipe.window > 1) text += format_text(" of windows of {} rows,", recipe.window);
    if (recipe.latent) text += format_text(" with latent size {}", *recipe.latent);
    const bool has_hidden = recipe.hidden && !recipe.hidden->empty();
    if (recipe.conv && recipe.channels)
        text += format_text(", convolutions of {} channels", join_values(*recipe.channels, ","));
    if (has_hidden) text += format_text(", hidden layers of {}", join_values(*recipe.hidden, ","));
    if (recipe.activation && (has_hidden || recipe.conv))
        text += format_text(" ({})", get_enum_name(*recipe.activation));
    if (recipe.tied) text += ", tied";
    if (recipe.variational) text += ", variational" + format_if_nonzero("beta", recipe.beta);
    text += format_if_nonzero("noise", recipe.noise);
    text += format_if_nonzero("masking", recipe.masking);
    text += format_if_nonzero("dropout", recipe.dropout);
    text += format_if_nonzero("sparsity", recipe.sparsity);
    text += format_if_nonzero("sparsity target", recipe.sparsity_target);
    text += format_if_nonzero("contraction", recipe.contraction);

    text += format_text("\ntraining: {} loss{}, {}", get_enum_name(recipe.loss), format_if_nonzero("trim", recipe.trim),
                        get_enum_name(recipe.optimizer));
    text += format_if_nonzero("lr", recipe.lr) + format_text(" ({})", get_enum_name(recipe.schedule));
    text += format_if_nonzero("momentum", recipe.momentum);
    text += format_if_nonzero("weight decay", recipe.weight_decay);
    text += format_if_nonzero("clip", recipe.clip);
    if (recipe.epochs) text += format_text(", epochs {}", *recipe.epochs);
    if (recipe.batch_size) text += format_text(", batch size {}", *recipe.batch_size);
    if (recipe.precision == Precision::bf16) text += ", matmuls in bf16";
    return text + format_text(", seed {}\n", recipe.seed);
}

}  // namespace xg::train
