#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/init.hpp>

#include <cmath>

namespace xg::nn::init {
namespace {

void check_weight(std::string_view function_name, const Variable& weight, double gain) {
    if (weight.shape().size() < 2 || weight.numel() == 0 || !is_floating(weight.dtype())) {
        detail::fail(function_name, "weight must be floating-point with shape (out, in, ...), not ", weight.dtype(),
                     ' ', weight.shape());
    }
    if (!std::isfinite(gain)) detail::fail(function_name, "gain must be finite, not ", gain);
}

double compute_fan(const Variable& weight, FanMode mode) {
    return static_cast<double>(weight.shape().without_axis(mode == FanMode::fan_in ? 0 : 1).numel());
}

double compute_xavier_stddev(std::string_view function_name, const Variable& weight, double gain) {
    check_weight(function_name, weight, gain);
    return gain * std::sqrt(2 / (compute_fan(weight, FanMode::fan_in) + compute_fan(weight, FanMode::fan_out)));
}

double compute_kaiming_stddev(std::string_view function_name, const Variable& weight, KaimingOptions options) {
    const double gain = calculate_gain(options.nonlinearity, options.a);
    check_weight(function_name, weight, gain);
    return gain / std::sqrt(compute_fan(weight, options.mode));
}

void fill_uniform(const Variable& weight, double stddev, const Generator& generator) {
    weight.assign((rand(weight.shape(), generator, weight.dtype()) - 0.5) * (std::sqrt(12.0) * stddev));
}

void fill_normal(const Variable& weight, double stddev, const Generator& generator) {
    weight.assign(randn(weight.shape(), generator, weight.dtype()) * stddev);
}

/// Orthonormalizes the rows of a standard normal f64 matrix by shifted Cholesky QR. The first pass adds a diagonal
/// shift to tolerate a nearly singular matrix; the other two remove the error from the shift and from rounding.
Tensor orthonormalize_rows(Tensor rows) {
    for (const double shift : {1e-12 * static_cast<double>(rows.numel()), 0.0, 0.0}) {
        const Tensor gram = linear(rows, rows) + shift * eye(rows.size(0), f64);
        rows = solve_triangular(cholesky(gram), rows, {.upper = false});
    }
    return rows;
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
    if (nonlinearity == Nonlinearity::tanh) return 5.0 / 3;
    if (nonlinearity == Nonlinearity::relu) return std::sqrt(2.0);
    if (nonlinearity == Nonlinearity::leaky_relu) return std::sqrt(2 / (1 + negative_slope * negative_slope));
    return 1;
}

void xavier_uniform(const Variable& weight, double gain, const Generator& generator) {
    fill_uniform(weight, compute_xavier_stddev("xavier_uniform", weight, gain), generator);
}

void xavier_normal(const Variable& weight, double gain, const Generator& generator) {
    fill_normal(weight, compute_xavier_stddev("xavier_normal", weight, gain), generator);
}

void kaiming_uniform(const Variable& weight, KaimingOptions options, const Generator& generator) {
    fill_uniform(weight, compute_kaiming_stddev("kaiming_uniform", weight, options), generator);
}

void kaiming_normal(const Variable& weight, KaimingOptions options, const Generator& generator) {
    fill_normal(weight, compute_kaiming_stddev("kaiming_normal", weight, options), generator);
}

void orthogonal(const Variable& weight, double gain, const Generator& generator) {
    check_weight("orthogonal", weight, gain);
    const detail::LocalPause no_grad;
    const Tensor normal_matrix = flatten(randn(weight.shape(), generator, f64), 1);
    const Tensor matrix = normal_matrix.size(0) <= normal_matrix.size(1)
                              ? orthonormalize_rows(normal_matrix)
                              : transpose(orthonormalize_rows(transpose(normal_matrix)));
    weight.assign(reshape(contiguous(matrix) * gain, weight.shape()));
}

}  // namespace xg::nn::init
