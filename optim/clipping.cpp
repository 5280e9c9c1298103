#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/clipping.hpp>

#include <limits>

namespace xg::optim {

using detail::fail;

namespace {

/// The norm in f64, so that `x` can be clipped even if its norm overflows f32.
Tensor compute_f64_norm(const Tensor& x, double p, const Dims& dims = {}, bool keepdim = false) {
    return detail::run_fused(x.numel(), [&] {
        if (p != 2 || x.dtype() != f32) return norm(x.to(f64), p, dims, keepdim);
        // These squares need no scaling, which saves a pass. The addend keeps the derivative finite at zero.
        return sqrt(sum(square(x.to(f64)), dims, keepdim) + std::numeric_limits<double>::min());
    });
}

/// An f64 factor of at most 1, split into two factors that don't underflow in f32.
class ClipFactor {
public:
    explicit ClipFactor(const Tensor& factor)
        : power_of_two_(where(factor < 0x1p-100, 0x1p-100, 1)), remainder_(factor / power_of_two_) {}

    Tensor apply(const Tensor& x) const {
        return detail::run_fused(x.numel(), [&] { return x * remainder_.to(x.dtype()) * power_of_two_; });
    }

private:
    Tensor power_of_two_;  // f32
    Tensor remainder_;     // f64
};

}  // namespace

Tensor clip_grad_norm(Gradients& gradients, double max_norm, double norm_type) {
    if (!(max_norm >= 0)) fail("clip_grad_norm", "max_norm must be at least 0, not ", max_norm);
    if (!(norm_type > 0)) fail("clip_grad_norm", "norm_type must be above 0, not ", norm_type);
    std::vector<Tensor> norms;
    norms.reserve(gradients.size());
    DType dtype = f32;
    for (const auto& [variable, gradient] : gradients) {
        if (gradient.numel() == 0) continue;
        norms.push_back(compute_f64_norm(gradient, norm_type));
        dtype = promote_types(dtype, gradient.dtype());
    }
    if (norms.empty()) return zeros({});
    const Tensor total_norm = norm(stack(norms), norm_type);
    const ClipFactor factor(clamp_max(max_norm / (total_norm + 1e-6), 1));
    for (const auto& [variable, gradient] : gradients) gradients.set(variable, factor.apply(gradient));
    return total_norm.to(dtype);
}

void clip_grad_value(Gradients& gradients, double clip_value) {
    if (!(clip_value >= 0)) fail("clip_grad_value", "clip_value must be at least 0, not ", clip_value);
    for (const auto& [variable, gradient] : gradients)
        gradients.set(variable, clamp(gradient, -clip_value, clip_value));
}

void apply_max_norm(const std::vector<Variable>& parameters, double max_norm) {
    if (!(max_norm > 0)) fail("apply_max_norm", "max_norm must be above 0, not ", max_norm);
    const detail::LocalPause no_grad;
    for (const Variable& parameter : parameters) {
        const Tensor weight = parameter;
        if (weight.dim() < 2) continue;
        Shape input_axes;
        for (int axis = 1; axis < weight.dim(); ++axis) input_axes.push_back(axis);
        parameter.assign(detail::run_fused(weight.numel(), [&] {
            const Tensor unit_norms = compute_f64_norm(weight, 2, input_axes, true);
            return ClipFactor(where(unit_norms > max_norm, max_norm / unit_norms, 1)).apply(weight);
        }));
    }
}

}  // namespace xg::optim
