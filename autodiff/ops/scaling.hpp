// Scale factors that keep sums and squares in range. They are powers of two, so scaling adds no rounding error.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg::detail {

/// The largest magnitude for which `compute_range_scale` is 1. Its reciprocal is the smallest.
double get_max_unscaled_magnitude(DType dtype);

/// For each element, a constant factor that moves `magnitude` into the range in which 2^32 squares can be summed
/// without overflow or underflow.
Tensor compute_range_scale(const Tensor& magnitude);

/// A factor in (1 / (2 * count), 1 / count], or 1 for a `count` of 0.
double compute_count_scale(double count);

/// (x * scale)^2 in one op. No gradient flows to `scale`.
Tensor scaled_square(const Tensor& x, const Operand& scale);

/// sqrt(variance + eps). If `variance` has overflowed it is NaN, because dividing by infinity would give a valid 0.
Tensor compute_stddev(const Tensor& variance, double eps);

}  // namespace xg::detail
