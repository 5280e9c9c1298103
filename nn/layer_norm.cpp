#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/layer_norm.hpp>
#include <xgrad/nn/weights.hpp>

#include <algorithm>
#include <cmath>

namespace xg::nn {
namespace {

void check_layer_norm(std::string_view function_name, const Shape& shape, double eps) {
    if (shape.empty() || std::ranges::min(shape) < 1) {
        detail::fail(function_name, "normalized_shape must have at least one axis and positive sizes, not ", shape);
    }
    if (!(eps >= 0)) detail::fail(function_name, "eps must not be negative, but is ", eps);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
    check_layer_norm("layer_norm", normalized_shape, eps);
    const int first_axis = x.dim() - normalized_shape.size();
    if (first_axis < 0 || x.shape().part(first_axis, x.dim()) != normalized_shape) {
        detail::fail("layer_norm", "the input's shape ", x.shape(), " does not end in normalized_shape ",
                     normalized_shape);
    }
    for (const Tensor* parameter : {&weight, &bias}) {
        if (parameter->defined() && parameter->shape() != normalized_shape) {
            detail::fail("layer_norm", "weight and bias must have shape ", normalized_shape, ", not ",
                         parameter->shape());
        }
    }
    Shape axes;
    for (int axis = first_axis; axis < x.dim(); ++axis) axes.push_back(axis);
    const auto count = static_cast<double>(normalized_shape.numel());
    const double scale = detail::compute_count_scale(std::sqrt(count));
    return detail::run_fused(x.numel(), [&] {
        const Tensor centered = x - sum(x, axes, true) / count;
        const Tensor variance = sum(detail::scaled_square(centered, scale), axes, true) / (count * scale * scale);
        Tensor y = centered * reciprocal(detail::compute_stddev(variance, eps));
        if (weight.defined()) y *= weight;
        if (bias.defined()) y += bias;
        return y;
    });
}

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
    check_layer_norm("LayerNorm", shape_, eps_);
    if (!options.elementwise_affine) return;
    weight = Variable(ones(shape_, options.dtype));
    if (options.bias) bias = Variable(zeros(shape_, options.dtype));
}

Tensor LayerNorm::forward(const Tensor& x) {
    return layer_norm(x, shape_, detail::get_optional_value(weight), detail::get_optional_value(bias), eps_);
}

void LayerNorm::members(Visitor& visit) {
    visit("weight", weight);
    visit("bias", bias);
}

}  // namespace xg::nn
