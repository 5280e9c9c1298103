// Piecewise functions. Their derivatives at kinks and discontinuities match PyTorch's.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

#include <limits>

namespace xg::primitives {

struct Abs : ExactElementwise<1, save_inputs> {
    static constexpr auto name = "abs";
    static auto formula(auto x) { return abs(x); }
    static Tensor gradient(const BackwardContext& context) { return context.upstream * sign(context.input()); }
};

struct Sign : ExactElementwise<1> {
    static constexpr auto name = "sign";
    static auto formula(auto x) { return select(x > 0, 1, select(x < 0, -1, 0)); }
    static Tensor gradient(const BackwardContext& context) { return zeros_like(context.upstream); }
};

struct Floor : ExactElementwise<1> {
    static constexpr auto name = "floor";
    static auto formula(auto x) { return floor(x); }
    static Tensor gradient(const BackwardContext& context) { return zeros_like(context.upstream); }
};

/// The derivative rule of `Maximum` and `Minimum`: the selected input gets the gradient, and tied inputs get half each.
inline Tensor compute_extremum_gradient(const BackwardContext& context, const Tensor& is_unselected) {
    return where(is_unselected, 0, where(context.input(0) == context.input(1), context.upstream / 2, context.upstream));
}

struct Maximum : ExactElementwise<2, save_inputs> {
    static constexpr auto name = "maximum";
    static auto formula(auto a, auto b) { return select(is_not_nan(a), select_greater(a, b), a); }
    static Tensor gradient(const BackwardContext& context) {
        return compute_extremum_gradient(context,
                                         context.input(context.input_index) < context.input(1 - context.input_index));
    }
};

struct Minimum : ExactElementwise<2, save_inputs> {
    static constexpr auto name = "minimum";
    static auto formula(auto a, auto b) { return select(is_not_nan(a), select_lesser(a, b), a); }
    static Tensor gradient(const BackwardContext& context) {
        return compute_extremum_gradient(context,
                                         context.input(context.input_index) > context.input(1 - context.input_index));
    }
};

/// `Maximum` with a scalar bound. The derivative at the bound is 0, as for `Relu`.
struct ClampMin : Maximum {
    static constexpr auto name = "clamp_min";
    static constexpr unsigned constant_inputs = 0b10;
    static Tensor gradient(const BackwardContext& context) {
        return where(context.input(0) > context.input(1), context.upstream, 0);
    }
};

struct ClampMax : Minimum {
    static constexpr auto name = "clamp_max";
    static constexpr unsigned constant_inputs = 0b10;
    static Tensor gradient(const BackwardContext& context) {
        return where(context.input(0) < context.input(1), context.upstream, 0);
    }
};

struct Where : ExactElementwise<3, save_first> {
    static constexpr auto name = "where";
    static constexpr unsigned boolean_inputs = 0b001;
    static auto formula(auto condition, auto a, auto b) { return select(condition, a, b); }
    static Tensor gradient(const BackwardContext& context) {
        return context.input_index == 1 ? where(context.input(0), context.upstream, 0)
                                        : where(context.input(0), 0, context.upstream);
    }
};

/// Returns `value`, and declares that its derivative with respect to `x` does not exist where `mask` is true. There
/// the gradient of `x` is NaN, unless the upstream gradient is 0.
struct MarkSingular : Elementwise<3, save_first | save_second> {
    static constexpr auto name = "mark_singular";
    static constexpr unsigned boolean_inputs = 0b001;
    static auto formula(auto /*mask*/, auto /*x*/, auto value) { return value; }
    static Tensor gradient(const BackwardContext& context) {
        if (context.input_index == 2) return context.upstream;
        const Tensor& mask = context.input(0);
        const Tensor result = where(mask & (context.upstream != 0), std::numeric_limits<double>::quiet_NaN(), 0,
                                    context.upstream.dtype());
        // The derivatives of `result` don't exist either.
        return apply_elementwise<MarkSingular>(mask, context.input(1),
                                               apply_elementwise<MarkSingular>(mask, context.upstream, result));
    }
};

}  // namespace xg::primitives
