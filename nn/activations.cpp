#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/activations.hpp>

#include <numbers>

namespace xg {

Tensor gelu(const Tensor& x, GeluOptions options) {
    if (options.approximate == Approximate::none) return normal_gate(x);
    return detail::run_fused(x.numel(), [&] {
        // Outside [-30, 30] the gate is exactly 0 or 1, and the cubic term may overflow.
        const Tensor clamped = clamp(x, -30.0, 30.0);
        // The sigmoid form avoids the cancellation of 1 + tanh in the left tail.
        constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
        return x * sigmoid(scale * clamped * (1 + 0.044715 * square(clamped)));
    });
}

Tensor maxout(const Tensor& x, Index pieces) {
    if (pieces < 1 || x.dim() == 0 || x.size(-1) % pieces != 0) {
        detail::fail("maxout", "the last axis of x with shape ", x.shape(), " is not divisible by pieces = ", pieces);
    }
    const Shape grouped_shape = x.shape().without_axis(x.dim() - 1).concat({x.size(-1) / pieces, pieces});
    return amax(reshape(x, grouped_shape), -1);
}

}  // namespace xg
