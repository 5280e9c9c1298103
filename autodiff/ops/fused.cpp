#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/primitives/base.hpp>
#include <xgrad/autodiff/runtime/update.hpp>

#include <cmath>

namespace xg {

using namespace primitives;

namespace {

/// Packs the coefficients of an update primitive. `values` are in the order in which its formula unpacks them.
Tensor make_coefficients(std::initializer_list<double> values, DType dtype) {
    if (!is_floating(dtype)) fail("update", "the weight's dtype must be f32 or f64, but is ", dtype);
    const auto make_tensor = [&]<class T>(T) {
        return generate<T>({values.size()}, [&](std::span<T> out) {
            std::ranges::transform(values, out.begin(), [](double value) { return static_cast<T>(value); });
        });
    };
    return dtype == f32 ? make_tensor(float{}) : make_tensor(double{});
}

}  // namespace

Tensor squared_error(const Tensor& a, const Tensor& b) { return apply_elementwise<SquaredError>(a, b); }
Tensor logistic_loss(const Tensor& logit, const Tensor& target) {
    return apply_elementwise<LogisticLoss>(logit, target);
}
Tensor normal_gate(const Tensor& x) { return apply_elementwise<Gelu>(x); }
Tensor huber(const Tensor& error, double delta) { return apply_elementwise<Huber>(error, delta); }
Tensor leaky_relu(const Tensor& x, double negative_slope) { return apply_elementwise<LeakyRelu>(x, x, negative_slope); }
Tensor silu(const Tensor& x) { return apply_elementwise<Silu>(x); }
Tensor masked_scale(const Tensor& x, const Tensor& mask, double scale) {
    return apply_elementwise<MaskedScale>(mask, scale, x);
}

SgdStep::SgdStep(const Settings& settings, DType dtype) : has_momentum_(settings.momentum != 0) {
    const auto& [lr, momentum, dampening, weight_decay, nesterov] = settings;
    const double gradient_weight = nesterov ? 1 : 0;
    const double velocity_weight = nesterov ? momentum : 1;
    coefficients_ =
        make_coefficients({lr, weight_decay, momentum, 1 - dampening, gradient_weight, velocity_weight}, dtype);
}

void SgdStep::operator()(const Variable& weight, const Variable& velocity, const Tensor& gradient) const {
    if (has_momentum_) return apply_update(op_id<MomentumUpdate>, {&weight, &velocity}, gradient, coefficients_);
    apply_update(op_id<SgdUpdate>, {&weight}, gradient, coefficients_);
}

AdamStep::AdamStep(const Settings& settings, DType dtype) {
    const auto& [lr, beta1, beta2, eps, weight_decay, decoupled, step] = settings;
    const double step_size = lr / (1 - std::pow(beta1, step));
    const double rsqrt_bias_correction = 1 / std::sqrt(1 - std::pow(beta2, step));
    const double weight_scale = decoupled ? 1 - lr * weight_decay : 1;
    coefficients_ = make_coefficients({step_size, weight_scale, decoupled ? 0 : weight_decay, beta1, 1 - beta1, beta2,
                                       1 - beta2, rsqrt_bias_correction, eps},
                                      dtype);
}

void AdamStep::operator()(const Variable& weight, const Variable& mean, const Variable& mean_square,
                          const Tensor& gradient) const {
    apply_update(op_id<AdamUpdate>, {&weight, &mean, &mean_square}, gradient, coefficients_);
}

void AdamStep::operator()(const Variable& weight, const Variable& mean, const Variable& mean_square,
                          const Variable& max_mean_square, const Tensor& gradient) const {
    apply_update(op_id<AmsgradUpdate>, {&weight, &mean, &mean_square, &max_mean_square}, gradient, coefficients_);
}

RmsStep::RmsStep(const Settings& settings, DType dtype) : has_momentum_(settings.momentum != 0) {
    const auto& [lr, square_decay, gradient_weight, eps, weight_decay, momentum] = settings;
    coefficients_ = make_coefficients({lr, weight_decay, square_decay, gradient_weight, eps, momentum}, dtype);
}

void RmsStep::operator()(const Variable& weight, const Variable& mean_square, const Variable& mean,
                         const Variable& velocity, const Tensor& gradient) const {
    const auto update = [&](Op op, const auto&... others) {
        apply_update(op, {&weight, &mean_square, &others...}, gradient, coefficients_);
    };
    if (!mean.defined()) return has_momentum_ ? update(op_id<RmsMomentumUpdate>, velocity) : update(op_id<RmsUpdate>);
    has_momentum_ ? update(op_id<CenteredMomentumUpdate>, mean, velocity) : update(op_id<CenteredUpdate>, mean);
}

}  // namespace xg
