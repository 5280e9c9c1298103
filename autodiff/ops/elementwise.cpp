#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/primitives/base.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>

#include <limits>

namespace xg {

using namespace primitives;

namespace {

/// Checks every pair of operands. Composite and ternary ops call it, so that errors name the caller's op and shapes.
template <class... Others>
void check_broadcastable(std::string_view function_name, const Operand& first, const Others&... others) {
    const auto check_pair = [&](const Operand& other) {
        if (first.tensor() == nullptr || other.tensor() == nullptr) return;
        const Shape& a = first.tensor()->shape();
        if (const Shape& b = other.tensor()->shape(); a != b) broadcast_shapes(function_name, a, b);
    };
    (check_pair(others), ...);
    if constexpr (sizeof...(others) > 1) check_broadcastable(function_name, others...);
}

/// The number of elements that a logical op must convert to boolean.
Index count_non_boolean_elements(const Tensor& a, const Tensor& b) {
    return (a.dtype() == boolean ? 0 : a.numel()) + (b.dtype() == boolean ? 0 : b.numel());
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return apply_elementwise<Add>(a, b); }
Tensor mul(const Operand& a, const Operand& b) { return apply_elementwise<Mul>(a, b); }
Tensor div(const Operand& a, const Operand& b) { return apply_elementwise<Div>(a, b); }

Tensor sub(const Operand& a, const Operand& b) {
    if (a.dtype() == boolean && b.dtype() == boolean)
        fail("sub", "a and b are both boolean; use logical_xor, or convert them to a numeric dtype");
    return apply_elementwise<Sub>(a, b);
}

Tensor neg(const Tensor& x) {
    if (x.dtype() == boolean) fail("neg", "x is boolean; use logical_not, or convert it to a numeric dtype");
    return apply_elementwise<Neg>(x);
}

Tensor square(const Tensor& x) { return x.dtype() == boolean ? x.to(i64) : apply_elementwise<Square>(x); }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor sqrt(const Tensor& x) { return apply_elementwise<Sqrt>(x); }
Tensor rsqrt(const Tensor& x) {
    return run_fused(x.numel(), [&] { return 1 / sqrt(x); });
}

Tensor pow(const Operand& base, const Operand& exponent) {
    if (base.tensor() != nullptr && exponent.tensor() == nullptr && is_floating(base.dtype())) {
        const Tensor& x = *base.tensor();
        const double power = exponent.number();
        if (power == 0) return where(Operand(true).to(boolean), 1, x);
        if (power == 1) return pass_through(x);
        if (power == 2) return square(x);
        if (power == 3) return run_fused(x.numel(), [&] { return square(x) * x; });
        if (power == 4) return run_fused(x.numel(), [&] { return square(square(x)); });
        if (power == 0.5) return sqrt(x);
        if (power == -0.5) return rsqrt(x);
        if (power == -1) return reciprocal(x);
    }
    return apply_elementwise<Pow>(base, exponent);
}

Tensor abs(const Tensor& x) { return apply_elementwise<Abs>(x); }
Tensor sign(const Tensor& x) { return apply_elementwise<Sign>(x); }
Tensor floor(const Tensor& x) { return apply_elementwise<Floor>(x); }
Tensor ceil(const Tensor& x) {
    return run_fused(x.numel(), [&] { return -floor(-x); });
}
Tensor maximum(const Operand& a, const Operand& b) { return apply_elementwise<Maximum>(a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return apply_elementwise<Minimum>(a, b); }

Tensor clamp_min(const Tensor& x, const Operand& min) {
    check_broadcastable("clamp_min", x, min);
    return min.tensor() != nullptr ? maximum(x, min) : apply_elementwise<ClampMin>(x, min);
}

Tensor clamp_max(const Tensor& x, const Operand& max) {
    check_broadcastable("clamp_max", x, max);
    return max.tensor() != nullptr ? minimum(x, max) : apply_elementwise<ClampMax>(x, max);
}

Tensor clamp(const Tensor& x, const Operand& min, const Operand& max) {
    check_broadcastable("clamp", x, min, max);
    return run_fused(x.numel(), [&] { return clamp_max(clamp_min(x, min), max); });
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
    check_broadcastable("where", condition, a, b);
    return apply_elementwise<Where>(condition, a, b);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b, DType dtype) {
    return where(condition, a.to(dtype), b.to(dtype));
}

Tensor exp(const Tensor& x) { return apply_elementwise<Exp>(x); }
Tensor expm1(const Tensor& x) { return apply_elementwise<Expm1>(x); }
Tensor log(const Tensor& x) { return apply_elementwise<Log>(x); }
Tensor log1p(const Tensor& x) { return apply_elementwise<Log1p>(x); }
Tensor sin(const Tensor& x) { return apply_elementwise<Sin>(x); }
Tensor cos(const Tensor& x) { return apply_elementwise<Cos>(x); }
Tensor tan(const Tensor& x) { return apply_elementwise<Tan>(x); }
Tensor asin(const Tensor& x) { return apply_elementwise<Asin>(x); }
Tensor acos(const Tensor& x) { return apply_elementwise<Acos>(x); }
Tensor atan(const Tensor& x) { return apply_elementwise<Atan>(x); }
Tensor atan2(const Operand& y, const Operand& x) { return apply_elementwise<Atan2>(y, x); }
Tensor sinh(const Tensor& x) { return apply_elementwise<Sinh>(x); }
Tensor cosh(const Tensor& x) { return apply_elementwise<Cosh>(x); }
Tensor tanh(const Tensor& x) { return apply_elementwise<Tanh>(x); }
Tensor erf(const Tensor& x) { return apply_elementwise<Erf>(x); }
Tensor erfc(const Tensor& x) { return apply_elementwise<Erfc>(x); }
Tensor lgamma(const Tensor& x) { return apply_elementwise<Lgamma>(x); }
Tensor digamma(const Tensor& x) { return polygamma(0, x); }

Tensor polygamma(int order, const Tensor& x) {
    if (order < 0 || order > 25) fail("polygamma", "order must be in [0, 25], but is ", order);
    return apply_elementwise<Polygamma>(order, x);
}

Tensor relu(const Tensor& x) { return apply_elementwise<Relu>(x); }
Tensor sigmoid(const Tensor& x) { return apply_elementwise<Sigmoid>(x); }
Tensor logsigmoid(const Tensor& x) {
    return run_fused(x.numel(), [&] { return -softplus(-x); });
}

Tensor elu(const Tensor& x, double alpha) {
    return run_fused(x.numel(), [&] {
        const Tensor is_positive = x > 0;
        return where(is_positive, x, alpha * expm1(where(is_positive, 0, x)));  // the unused branch must not overflow
    });
}

Tensor softplus(const Tensor& x, SoftplusOptions options) {
    // `Softplus` cannot overflow, and above the default threshold it is within 3e-9 of x, so no `where` is needed.
    if (options.beta == 1 && options.threshold == SoftplusOptions().threshold) return apply_elementwise<Softplus>(x);
    return run_fused(x.numel(), [&] {
        const Tensor scaled = x * options.beta;
        return where(scaled > options.threshold, x, apply_elementwise<Softplus>(scaled) / options.beta);
    });
}

Tensor eq(const Operand& a, const Operand& b) { return apply_elementwise<Equal>(a, b); }
Tensor ne(const Operand& a, const Operand& b) { return apply_elementwise<NotEqual>(a, b); }
Tensor lt(const Operand& a, const Operand& b) { return apply_elementwise<Less>(a, b); }
Tensor le(const Operand& a, const Operand& b) { return apply_elementwise<LessEqual>(a, b); }

Tensor gt(const Operand& a, const Operand& b) {
    check_broadcastable("gt", a, b);
    return lt(b, a);
}

Tensor ge(const Operand& a, const Operand& b) {
    check_broadcastable("ge", a, b);
    return le(b, a);
}

Tensor operator&(const Tensor& a, const Tensor& b) { return apply_elementwise<And>(a, b); }
Tensor operator|(const Tensor& a, const Tensor& b) { return apply_elementwise<Or>(a, b); }

Tensor operator~(const Tensor& x) {
    if (x.dtype() != boolean) fail("operator~", "x must be boolean, but is ", x.dtype());
    return logical_not(x);
}

Tensor logical_and(const Tensor& a, const Tensor& b) {
    return run_fused(count_non_boolean_elements(a, b), [&] { return a.to(boolean) & b.to(boolean); });
}
Tensor logical_or(const Tensor& a, const Tensor& b) {
    return run_fused(count_non_boolean_elements(a, b), [&] { return a.to(boolean) | b.to(boolean); });
}

Tensor logical_xor(const Tensor& a, const Tensor& b) {
    check_broadcastable("logical_xor", a, b);
    return run_fused(count_non_boolean_elements(a, b),
                     [&] { return apply_elementwise<Xor>(a.to(boolean), b.to(boolean)); });
}

Tensor logical_not(const Tensor& x) {
    return x.dtype() == boolean ? apply_elementwise<Xor>(x, Operand(true).to(boolean)) : x == 0;
}
Tensor isnan(const Tensor& x) { return ne(x, x); }
Tensor isinf(const Tensor& x) {
    return run_fused(x.numel(), [&] { return abs(x) == std::numeric_limits<double>::infinity(); });
}
Tensor isfinite(const Tensor& x) {
    return run_fused(x.numel(), [&] { return abs(x) < std::numeric_limits<double>::infinity(); });
}

Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options) {
    check_broadcastable("isclose", a, b);
    return run_fused(std::max(a.numel(), b.numel()), [&] {
        // Infinities are masked out, because inf - inf is a NaN that `DetectAnomaly` would report.
        const Tensor are_finite = isfinite(a) & isfinite(b);
        const Tensor target = where(are_finite, b, 0);
        const Tensor is_close =
            (a == b) | (are_finite & (abs(a - target) <= options.atol + options.rtol * abs(target)));
        return options.equal_nan ? is_close | (isnan(a) & isnan(b)) : is_close;
    });
}

}  // namespace xg
