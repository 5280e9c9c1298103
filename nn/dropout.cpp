#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/dropout.hpp>

namespace xg::nn {
namespace {

/// Draws a mask of `mask_shape`, which broadcasts to `x`.
Tensor apply_dropout(const Tensor& x, const Shape& mask_shape, double p, bool training) {
    detail::check_probability("dropout", "p", p);
    if (p == 0 || !training) return x.to(x.dtype());  // a new TensorId, without a copy
    const DeviceScope device_scope(x.device());
    return masked_scale(x, random_mask(mask_shape, 1 - p), p == 1 ? 0 : 1 / (1 - p));
}

}  // namespace

Tensor dropout(const Tensor& x, double p, bool training) { return apply_dropout(x, x.shape(), p, training); }

Tensor dropout2d(const Tensor& x, double p, bool training) {
    if (x.dim() != 4) detail::fail("dropout2d", "x must have shape (batch, channels, height, width), not ", x.shape());
    return apply_dropout(x, {x.size(0), x.size(1), 1, 1}, p, training);
}

Dropout::Dropout(double p) : p_(p) { detail::check_probability("dropout", "p", p); }

}  // namespace xg::nn
