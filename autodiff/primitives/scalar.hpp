// Scalar functions that formulas evaluate one lane at a time. They are not inline, so that the kernels of all
// instruction sets share one copy.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

namespace xg::primitives::scalar {

/// Integer power. It wraps on overflow, and truncates toward zero for a negative exponent.
Index power(Index base, Index exponent);

double sine(double x);
double cosine(double x);
double tangent(double x);
double log_gamma(double x);
/// polygamma(order, x) for x <= 0, by the reflection formula. `value_at_reflection` is polygamma(order, 1 - x).
double reflected_polygamma(double order, double x, double value_at_reflection);

}  // namespace xg::primitives::scalar
