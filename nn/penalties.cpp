#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/nn/penalties.hpp>

namespace xg::nn {
namespace {

using detail::fail;

Tensor sum_over_parameters(std::string_view function_name, Tensor (*elementwise_penalty)(const Tensor&),
                           const std::vector<Variable>& parameters) {
    if (parameters.empty()) fail(function_name, "parameters is empty");
    Tensor total = sum(elementwise_penalty(parameters.front()));
    for (std::size_t i = 1; i < parameters.size(); ++i) total += sum(elementwise_penalty(parameters[i]));
    return total;
}

}  // namespace

Tensor l1_penalty(const std::vector<Variable>& parameters) {
    return sum_over_parameters("l1_penalty", abs, parameters);
}
Tensor l2_penalty(const std::vector<Variable>& parameters) {
    return sum_over_parameters("l2_penalty", square, parameters);
}

Tensor sparsity_penalty(const Tensor& activations, double target) {
    if (!(target > 0 && target < 1)) fail("sparsity_penalty", "target must be in (0, 1), not ", target);
    if (activations.dim() < 2)
        fail("sparsity_penalty", "activations must have shape (rows, units...), not ", activations.shape());
    constexpr double epsilon = 1e-6;  // keeps the logarithms finite for a mean activation of 0 or 1
    const Tensor mean_activation = epsilon + (1 - 2 * epsilon) * batch_mean(mean(activations, 0));
    return sum(target * log(target / mean_activation) + (1 - target) * log((1 - target) / (1 - mean_activation)));
}

Tensor jacobian_penalty(const std::function<Tensor(const Tensor&)>& f, const Tensor& x,
                        JacobianPenaltyOptions options) {
    if (options.probes < 0) fail("jacobian_penalty", "probes must not be negative, not ", options.probes);
    if (!is_floating(x.dtype())) fail("jacobian_penalty", "x must be f32 or f64, not ", x.dtype());
    const DeviceScope device_scope(x.device());
    const Tensor input = x.to(x.dtype());  // a new TensorId, in case `f` also captures `x`
    Tape tape({.persistent = true});
    const Tensor output = f(input);
    if (x.dim() == 0 || output.dim() == 0 || output.size(0) != x.size(0)) {
        fail("jacobian_penalty", "f must return as many rows as x has, but x has shape ", x.shape(),
             " and f(x) has shape ", output.shape());
    }
    tape.close();
    check_row_independence("jacobian_penalty", tape.recording(), input, output);

    const bool is_exact = options.probes == 0;
    const Shape row_shape = output.shape().without_axis(0);
    const auto make_upstream = [&](Index pass) {
        const Tensor mask =
            is_exact ? reshape(arange(row_shape.numel()) == pass, row_shape) : random_mask(output.shape(), 0.5);
        const Tensor indicator = mask.to(output.dtype());
        return is_exact ? broadcast_to(indicator, output.shape()) : 2 * indicator - 1;
    };
    Tensor total = zeros({}, x.dtype());
    for (Index pass = 0; pass < (is_exact ? row_shape.numel() : options.probes); ++pass) {
        total += sum(square(tape.gradient({.upstream = make_upstream(pass), .allow_unused = true}, output, input)));
    }
    return total / (x.size(0) * (is_exact ? 1 : options.probes));
}

}  // namespace xg::nn
