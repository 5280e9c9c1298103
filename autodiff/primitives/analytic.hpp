// Exponentials, logarithms, trigonometry and special functions.
#pragma once

#include <xgrad/autodiff/ops/scaling.hpp>
#include <xgrad/autodiff/primitives/base.hpp>

#include <numbers>

namespace xg::primitives {

struct Exp : CostlyElementwise<1, save_result> {
    static constexpr auto name = "exp";
    static auto formula(auto x) { return exp(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * context.result(); }
};

struct Expm1 : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "expm1";
    static auto formula(auto x) { return expm1(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * exp(context.input()); }
};

struct Log : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "log";
    static auto formula(auto x) { return log(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream / context.input(); }
};

struct Log1p : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "log1p";
    static auto formula(auto x) { return log1p(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream / (1 + context.input()); }
};

struct Sin : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "sin";
    static auto formula(auto x) { return sin(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * cos(context.input()); }
};

struct Cos : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "cos";
    static auto formula(auto x) { return cos(x); }
    static Tensor gradient(const BackwardContext& context) { return -(context.upstream * sin(context.input())); }
};

struct Tan : CostlyElementwise<1, save_result> {
    static constexpr auto name = "tan";
    static auto formula(auto x) { return tan(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * (1 + square(context.result())); }
};

struct Asin : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "asin";
    static auto formula(auto x) { return asin(x); }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream / sqrt((1 - context.input()) * (1 + context.input()));
    }
};

struct Acos : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "acos";
    static auto formula(auto x) { return acos(x); }
    static Tensor gradient(const BackwardContext& context) { return -Asin::gradient(context); }
};

struct Atan : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "atan";
    static auto formula(auto x) { return atan(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream / (1 + square(context.input())); }
};

struct Atan2 : Elementwise<2, save_inputs> {
    static constexpr auto name = "atan2";
    static constexpr int cost = 12;
    static auto formula(auto y, auto x) { return atan2(y, x); }
    static Tensor gradient(const BackwardContext& context) {
        const Tensor magnitude = maximum(abs(context.input(0)), abs(context.input(1)));
        const Tensor is_origin = magnitude == 0;  // where the gradient is defined as 0
        const Tensor scale = compute_range_scale(where(is_origin, 1, magnitude));
        const Tensor y = context.input(0) * scale;
        const Tensor x = context.input(1) * scale;
        const Tensor derivative = (context.input_index == 0 ? x : -y) / where(is_origin, 1, square(y) + square(x));
        return context.upstream * (derivative * scale);
    }
};

struct Sinh : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "sinh";
    static auto formula(auto x) { return sinh(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * cosh(context.input()); }
};

struct Cosh : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "cosh";
    static auto formula(auto x) { return cosh(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * sinh(context.input()); }
};

struct Erf : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "erf";
    static auto formula(auto x) { return erf(x); }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream * exp(-square(context.input())) * (2 * std::numbers::inv_sqrtpi);
    }
};

struct Erfc : Elementwise<1, save_inputs> {
    static constexpr auto name = "erfc";
    static constexpr int cost = 20;
    static auto formula(auto x) { return erfc(x); }
    static Tensor gradient(const BackwardContext& context) { return -Erf::gradient(context); }
};

/// The exact GELU: x times the standard normal CDF at x.
struct Gelu : CostlyElementwise<1, save_inputs> {
    static constexpr auto name = "gelu";
    static auto formula(auto x) { return x * standard_normal(x).cdf; }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<GeluBackward>(context.upstream, context.input());
    }
};

struct GeluBackward : CostlyElementwise<2, save_inputs> {
    static constexpr auto name = "gelu_backward";
    static constexpr double density_at_zero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    static auto formula(auto upstream, auto x) {
        const auto normal = standard_normal(x);
        return upstream * fma(normal.gaussian * density_at_zero, x, normal.cdf);
    }
    static Tensor gradient(const BackwardContext& context) {
        if (context.input_index == 0) return apply_elementwise<GeluBackward>(context.upstream, context.input(1));
        const Tensor squared = square(clamp(context.input(1), -40, 40));  // the density underflows beyond 40
        return context.upstream * context.input(0) * exp(squared * -0.5) * ((2 - squared) * density_at_zero);
    }
};

struct Lgamma : Elementwise<1, save_inputs> {
    static constexpr auto name = "lgamma";
    static constexpr int cost = 30;
    static auto formula(auto x) { return lgamma(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * digamma(context.input()); }
};

struct Polygamma : Elementwise<2, save_inputs> {
    static constexpr auto name = "polygamma";
    static constexpr unsigned constant_inputs = 0b01;
    static constexpr int cost = 100;
    static auto formula(auto order, auto x) { return polygamma(order, x); }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream * apply_elementwise<Polygamma>(context.input(0) + 1, context.input(1));
    }
};

}  // namespace xg::primitives
