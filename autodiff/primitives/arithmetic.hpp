#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

#include <limits>

namespace xg::primitives {

struct Add : ExactElementwise<2> {
    static constexpr auto name = "add";
    static auto formula(auto a, auto b) { return a + b; }
    static Tensor gradient(const BackwardContext& context) { return context.upstream; }
};

struct Sub : ExactElementwise<2> {
    static constexpr auto name = "sub";
    static auto formula(auto a, auto b) { return a - b; }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 0 ? context.upstream : -context.unbroadcast(context.upstream);
    }
};

struct Mul : ExactElementwise<2, save_inputs> {
    static constexpr auto name = "mul";
    static auto formula(auto a, auto b) { return a * b; }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream * context.input(1 - context.input_index);
    }
};

struct Div : Elementwise<2, save_second | save_result> {
    static constexpr auto name = "div";
    static constexpr int cost = 3;
    static auto formula(auto a, auto b) { return a / b; }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 0 ? context.upstream / context.input(1)
                                        : -context.unbroadcast(context.upstream * context.result()) / context.input(1);
    }
};

struct Neg : ExactElementwise<1> {
    static constexpr auto name = "neg";
    static auto formula(auto x) { return x * -1; }  // on AVX-512, xsimd 8's -x is 0 - x, which never gives -0
    static Tensor gradient(const BackwardContext& context) { return -context.upstream; }
};

struct Square : ExactElementwise<1, save_inputs> {
    static constexpr auto name = "square";
    static auto formula(auto x) { return x * x; }
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<Mul>(context.upstream, context.input()) * 2;
    }
};

/// (x * scale)^2, for a constant `scale` that keeps a sum of squares in range.
struct ScaledSquare : Elementwise<2, save_inputs> {
    static constexpr auto name = "scaled_square";
    static constexpr unsigned constant_inputs = 0b10;
    static auto formula(auto x, auto scale) { return (x * scale) * (x * scale); }
    /// `TanhDoubleBackward` is -2abc, which takes one pass.
    static Tensor gradient(const BackwardContext& context) {
        return apply_elementwise<TanhDoubleBackward>(context.upstream, context.input(0), -square(context.input(1)));
    }
};

struct Sqrt : Elementwise<1, save_result> {
    static constexpr auto name = "sqrt";
    static constexpr int cost = 4;
    static auto formula(auto x) { return sqrt(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream / (2 * context.result()); }
};

struct Pow : ExactElementwise<2, save_inputs | save_result> {
    static constexpr auto name = "pow";
    static constexpr int cost = 30;
    static auto formula(auto base, auto exponent) { return pow(base, exponent); }
    /// A base of 0 is replaced by 1 where the derivative is 0 but its formula would evaluate 0 * inf.
    static Tensor gradient(const BackwardContext& context) {
        const Tensor& base = context.input(0);
        const Tensor& exponent = context.input(1);
        if (context.input_index == 1)
            return context.upstream * context.result() * log(where((base == 0) & (exponent >= 0), 1, base));
        const Tensor is_singular = (abs(base) < std::numeric_limits<float>::min()) & (exponent == 0);
        return context.upstream * exponent * pow(where(is_singular, 1, base), exponent - 1);
    }
};

}  // namespace xg::primitives
