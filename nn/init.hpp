// Weight initializers with PyTorch's formulas. Each assigns to a weight of shape (out, in, ...).
#pragma once

#include <xgrad/autodiff/ops/random.hpp>

namespace xg::nn::init {

/// The activation that follows a weight.
enum class Nonlinearity : std::uint8_t { linear, sigmoid, tanh, relu, leaky_relu };

/// The factor on a weight's standard deviation that compensates for the following activation.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// Variance `gain^2 * 2 / (in + out)`, which suits tanh and sigmoid.
void xavier_uniform(const Variable& weight, double gain = 1, const Generator& generator = default_generator());
void xavier_normal(const Variable& weight, double gain = 1, const Generator& generator = default_generator());

/// `fan_in` preserves the variance of activations across layers, and `fan_out` the variance of gradients.
enum class FanMode : std::uint8_t { fan_in, fan_out };

/// Selects the gain and the fan of Kaiming initialization.
struct KaimingOptions {
    /// The negative slope of `leaky_relu`. At 0 that is ReLU.
    double a = 0;
    FanMode mode = FanMode::fan_in;
    Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};

/// Variance `gain^2 / compute_fan`. By default that is `2 / in`, which suits ReLU.
void kaiming_uniform(const Variable& weight, KaimingOptions options = {},
                     const Generator& generator = default_generator());
void kaiming_normal(const Variable& weight, KaimingOptions options = {},
                    const Generator& generator = default_generator());

/// `gain` times a uniformly random matrix with orthonormal rows, or columns if those are fewer.
void orthogonal(const Variable& weight, double gain = 1, const Generator& generator = default_generator());

}  // namespace xg::nn::init
