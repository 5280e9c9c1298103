// Elementwise ops. Operands broadcast as in NumPy. Mixed dtypes are promoted, a C++ number takes the tensor's dtype,
// and floating-point functions convert integers to f32.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

#include <optional>

namespace xg {

/// Arithmetic.
Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
/// True division, also of integers.
Tensor div(const Operand& a, const Operand& b);
/// -x, x^2, 1 / x, sqrt(x), 1 / sqrt(x), and base^exponent.
Tensor neg(const Tensor& x);
Tensor square(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor pow(const Operand& base, const Operand& exponent);

/// |x|, its sign as -1, 0 or 1, and rounding down and up.
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// These and the clamp functions propagate NaN.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
/// At a scalar bound the derivative is 0. At a tensor bound the gradient is split evenly, as in `maximum`.
Tensor clamp_min(const Tensor& x, const Operand& min);
Tensor clamp_max(const Tensor& x, const Operand& max);
Tensor clamp(const Tensor& x, const Operand& min, const Operand& max);
inline Tensor clamp(const Tensor& x, const Operand& min, std::nullopt_t = std::nullopt) { return clamp_min(x, min); }
inline Tensor clamp(const Tensor& x, std::nullopt_t /*min*/, const Operand& max) { return clamp_max(x, max); }
/// `a` where the boolean `condition` is true, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// The same with `a` and `b` converted to `dtype`. Without it, two floating-point numbers give f32.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b, DType dtype);

/// The functions of <cmath>.
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor atan2(const Operand& y, const Operand& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor lgamma(const Tensor& x);
/// The derivative of `lgamma`.
Tensor digamma(const Tensor& x);
/// The `order`-th derivative of `digamma`, for `order` in [0, 25].
Tensor polygamma(int order, const Tensor& x);

/// Softplus is log(1 + exp(beta * x)) / beta.
struct SoftplusOptions {
    double beta = 1;
    /// Where `beta * x > threshold`, the result is `x`.
    double threshold = 20;
};

/// `x` above zero, and zero elsewhere.
Tensor relu(const Tensor& x);
/// `x` above zero, and `alpha * expm1(x)` elsewhere.
Tensor elu(const Tensor& x, double alpha = 1);
/// 1 / (1 + exp(-x)), and its logarithm.
Tensor sigmoid(const Tensor& x);
Tensor logsigmoid(const Tensor& x);
/// A smooth `relu`.
Tensor softplus(const Tensor& x, SoftplusOptions options = {});

/// Comparisons and logical ops return booleans. Logical ops treat any nonzero number as true.
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);
/// Which elements are NaN, infinite, or neither.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// The relative and absolute tolerances, and whether two NaNs count as close.
struct CloseOptions {
    double rtol = 1e-5;
    double atol = 1e-8;
    bool equal_nan = false;
};

/// Whether |a - b| <= atol + rtol * |b|, for each element.
Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options = {});

/// Arithmetic and comparisons, as operators.
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

/// Logical operators. They throw unless the operands are boolean.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);

/// These rebind `a` to a new tensor. Copies of the old tensor are unchanged.
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = a / b; }

}  // namespace xg
