// The training configuration of a TableModel.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>
#include <xgrad/autodiff/runtime/precision.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xg::train {

/// The enumerated fields of a Recipe.
enum class Task : std::uint8_t { compress, anomaly };
enum class Activation : std::uint8_t { relu, leaky_relu, elu, gelu, silu, tanh, sigmoid };
enum class OptimizerKind : std::uint8_t { adamw, adam, sgd, rmsprop, adagrad };
enum class ScheduleKind : std::uint8_t { triangle, cosine, constant };
enum class LossKind : std::uint8_t { squared, absolute, logistic };

/// The architecture and hyperparameters. An unset optional field gets a default that depends on the task and the table.
/// In a trained model's recipe, every field is set.
struct Recipe {
    Task task = Task::compress;
    std::uint64_t seed = 0;

    /// Above 1, the rows are a time series, and each input is this many consecutive rows. It must equal
    /// `LoadTableOptions::window`.
    Index window = 1;

    /// For images: stride-2 convolutions with these output channels precede the hidden layers.
    bool conv = false;
    std::optional<std::vector<Index>> channels{};

    /// The latent size, and the widths of the encoder's hidden layers, which the decoder mirrors.
    std::optional<Index> latent{};
    std::optional<std::vector<Index>> hidden{};
    std::optional<Activation> activation{};
    /// The offset that the encoder subtracts from its inputs. The default is their mean under a global scale, else 0.
    std::optional<double> center{};
    /// The ensemble size. A score averages all members' errors; only the first member encodes and decodes.
    std::optional<Index> members{};

    /// The autoencoder variants, as in nn::AutoencoderOptions. `LossKind::logistic` requires a global scale.
    LossKind loss = LossKind::squared;
    bool tied = false;
    bool variational = false;
    double beta = 1;
    std::optional<double> noise{};
    std::optional<double> masking{};
    double dropout = 0;
    double sparsity = 0;
    double sparsity_target = 0;
    double contraction = 0;
    /// The fraction of each batch, by highest error, that is excluded from the loss, so that outliers are not learned.
    std::optional<double> trim{};

    OptimizerKind optimizer = OptimizerKind::adamw;
    ScheduleKind schedule = ScheduleKind::triangle;
    std::optional<Index> epochs{};
    std::optional<Index> batch_size{};
    /// The peak learning rate.
    std::optional<double> lr{};
    std::optional<double> weight_decay{};
    /// For SGD and RMSprop.
    std::optional<double> momentum{};
    /// The maximum gradient norm. 0 disables clipping.
    double clip = 0;
    /// Early stopping: stops after this many epochs without a lower validation loss, and restores the best weights. 0
    /// disables it.
    Index patience = 0;
    /// The matmul precision in training. Inference always uses f32.
    Precision precision = Precision::f32;

    /// The fraction of the training file's rows that score above the threshold.
    double contamination = 0.05;
};

/// Returns the names that flags and files use for the values of `tag`'s type, indexed by value.
std::span<const std::string_view> get_enum_names(Task tag);
std::span<const std::string_view> get_enum_names(Activation tag);
std::span<const std::string_view> get_enum_names(OptimizerKind tag);
std::span<const std::string_view> get_enum_names(ScheduleKind tag);
std::span<const std::string_view> get_enum_names(LossKind tag);
std::span<const std::string_view> get_enum_names(Precision tag);

/// Returns the name that flags and files use for `value`. Throws unless `value` is an enumerator.
template <class Enum>
std::string_view get_enum_name(Enum value) {
    const std::span names = get_enum_names(value);
    const auto index = static_cast<std::size_t>(value);
    if (index >= names.size()) detail::fail("recipe", index, " is not a valid enumerator");
    return names[index];
}

/// Throws if a field is out of range or two fields conflict.
void check(const Recipe& recipe);

/// Returns a two-line summary of the architecture and the hyperparameters.
std::string describe(const Recipe& recipe);

/// Serializes the recipe as it is stored in a model file.
std::string to_json(const Recipe& recipe);
/// Parses and validates a trained model's recipe. Every field is set, and none from the current defaults.
Recipe recipe_from_json(std::string_view json);

}  // namespace xg::train
