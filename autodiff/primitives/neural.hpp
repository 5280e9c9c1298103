// Activations and losses. For speed, most first derivatives are one `...Backward` primitive, which takes the upstream
// gradient and the saved values.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

struct Tanh : CostlyElementwise<1, save_result> {
    static constexpr auto name = "tanh";
    static auto formula(auto x) { return tanh(x); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<TanhBackward>(context.upstream, context.result());
    }
};

struct TanhBackward : Elementwise<2, save_inputs> {
    static constexpr auto name = "tanh_backward";
    static auto formula(auto upstream, auto y) { return upstream * fma(-y, y, 1); }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 0
                   ? apply_elementwise<TanhBackward>(context.upstream, context.input(1))
                   : apply_elementwise<TanhDoubleBackward>(context.upstream, context.input(0), context.input(1));
    }
};

/// -2abc, the gradient of `TanhBackward` with respect to `y`. It dominates training on a network's own derivatives.
struct TanhDoubleBackward : Elementwise<3, save_inputs> {
    static constexpr auto name = "tanh_double_backward";
    static auto formula(auto a, auto b, auto c) { return a * b * (c * -2); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<TanhDoubleBackward>(context.upstream, context.input((context.input_index + 1) % 3),
                                                     context.input((context.input_index + 2) % 3));
    }
};

struct Sigmoid : CostlyElementwise<1, save_result> {
    static constexpr auto name = "sigmoid";
    static auto formula(auto x) { return 1 / (1 + exp(-x)); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<SigmoidBackward>(context.upstream, context.result());
    }
};

struct SigmoidBackward : Elementwise<2, save_inputs> {
    static constexpr auto name = "sigmoid_backward";
    static auto formula(auto upstream, auto y) { return upstream * (1 - y) * y; }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 0 ? apply_elementwise<SigmoidBackward>(context.upstream, context.input(1))
                                        : context.upstream * context.input(0) * (1 - 2 * context.input(1));
    }
};

struct Relu : ExactElementwise<1, save_result> {
    static constexpr auto name = "relu";
    static auto formula(auto x) { return select(x <= 0, 0, x); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<ReluBackward>(context.upstream, context.result());
    }
};

struct ReluBackward : Elementwise<2, save_second> {
    static constexpr auto name = "relu_backward";
    static constexpr unsigned constant_inputs = 0b10;
    static auto formula(auto upstream, auto y) { return select(y <= 0, 0, upstream); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<ReluBackward>(context.upstream, context.input(1));
    }
};

struct Softplus : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "softplus";
    static auto formula(auto x) { return Relu::formula(x) + log1p_unit_interval(exp(-abs(x))); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * sigmoid(context.input()); }
};

/// `value` where x > 0, and `value * negative_slope` elsewhere. It computes both leaky ReLU and its gradient.
struct LeakyRelu : Elementwise<3, save_inputs> {
    static constexpr auto name = "leaky_relu";
    static constexpr unsigned constant_inputs = 0b110;
    static auto formula(auto value, auto x, auto negative_slope) {
        return select(x > 0, value, value * negative_slope);
    }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<LeakyRelu>(context.upstream, context.input(1), context.input(2));
    }
};

struct Silu : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "silu";
    static auto formula(auto x) { return x / (1 + exp(-x)); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<SiluBackward>(context.upstream, context.input());
    }
};

struct SiluBackward : CostlyElementwise<2, save_inputs> {
    static constexpr auto name = "silu_backward";
    static auto formula(auto upstream, auto x) {
        const auto gate = Sigmoid::formula(x);
        return upstream * (gate * fma(x, 1 - gate, 1));
    }
    static Tensor gradient(const BackwardContext& context) {
        if (context.input_index == 0) return apply_elementwise<SiluBackward>(context.upstream, context.input(1));
        const Tensor gate = sigmoid(context.input(1));
        return context.upstream * context.input(0) *
               apply_elementwise<SigmoidBackward>(2 + context.input(1) * (1 - 2 * gate), gate);
    }
};

/// Applies a dropout mask: `x * scale` where `mask` is true, and `x * 0` elsewhere.
struct MaskedScale : Elementwise<3, save_first | save_second> {
    static constexpr auto name = "masked_scale";
    static constexpr unsigned boolean_inputs = 0b001;
    static constexpr unsigned constant_inputs = 0b011;
    static auto formula(auto mask, auto scale, auto x) { return x * select(mask, scale, 0); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<MaskedScale>(context.input(0), context.input(1), context.upstream);
    }
};

struct SquaredError : Elementwise<2, save_inputs> {
    static constexpr auto name = "squared_error";
    static auto formula(auto a, auto b) { return (a - b) * (a - b); }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<SquaredErrorBackward>(context.upstream, context.input(context.input_index),
                                                       context.input(1 - context.input_index));
    }
};

struct SquaredErrorBackward : Elementwise<3, save_inputs> {
    static constexpr auto name = "squared_error_backward";
    static auto formula(auto upstream, auto a, auto b) { return upstream * 2 * (a - b); }
    static Tensor gradient(const BackwardContext& context) {
        if (context.input_index == 0)
            return apply_elementwise<SquaredErrorBackward>(context.upstream, context.input(1), context.input(2));
        return context.upstream * context.input(0) * (context.input_index == 1 ? 2 : -2);
    }
};

struct Huber : Elementwise<2, save_inputs> {
    static constexpr auto name = "huber";
    static constexpr unsigned constant_inputs = 0b10;
    static auto formula(auto error, auto delta) {
        const auto magnitude = abs(error);
        const auto clipped = select(magnitude > delta, delta, magnitude);
        return clipped * fma(clipped, -0.5, magnitude);
    }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream * clamp(context.input(0), -context.input(1), context.input(1));
    }
};

struct LogisticLoss : CostlyElementwise<2, save_inputs> {
    static constexpr auto name = "logistic_loss";
    static auto formula(auto logit, auto target) {
        return fma(-logit, target, Relu::formula(logit)) + log1p_unit_interval(exp(-abs(logit)));
    }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 0
                   ? apply_elementwise<LogisticLossBackward>(context.upstream, context.input(0), context.input(1))
                   : -(context.upstream * context.input(0));
    }
};

struct LogisticLossBackward : CostlyElementwise<3, save_inputs> {
    static constexpr auto name = "logistic_loss_backward";
    static auto formula(auto upstream, auto logit, auto target) {
        return upstream * (Sigmoid::formula(logit) - target);
    }
    static Tensor gradient(const BackwardContext& context) {
        if (context.input_index == 0)
            return apply_elementwise<LogisticLossBackward>(context.upstream, context.input(1), context.input(2));
        const Tensor scaled = context.upstream * context.input(0);
        return context.input_index == 1 ? apply_elementwise<SigmoidBackward>(scaled, sigmoid(context.input(1)))
                                        : -scaled;
    }
};

}  // namespace xg::primitives
