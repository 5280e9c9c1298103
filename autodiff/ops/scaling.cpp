#include <xgrad/autodiff/ops/scaling.hpp>
#include <xgrad/autodiff/primitives/base.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

#include <cmath>

namespace xg::detail {

double get_max_unscaled_magnitude(DType dtype) { return dtype == f32 ? 0x1p40 : 0x1p340; }

Tensor compute_range_scale(const Tensor& magnitude) {
    // In f32, (2^40, 2^128) maps to (2^-46, 2^42), and [2^-149, 2^-40) to [2^-63, 2^46).
    const DType dtype = magnitude.dtype();
    const double limit = get_max_unscaled_magnitude(dtype);
    const double factor = dtype == f32 ? 0x1p86 : 0x1p700;
    return where(magnitude > limit, 1 / factor, where(magnitude < 1 / limit, factor, 1, dtype));
}

double compute_count_scale(double count) { return count > 1 ? std::exp2(-std::ceil(std::log2(count))) : 1; }

Tensor scaled_square(const Tensor& x, const Operand& scale) {
    return primitives::apply_elementwise<primitives::ScaledSquare>(x, scale);
}

Tensor compute_stddev(const Tensor& variance, double eps) {
    const Tensor eps_or_nan = [&] {
        const detail::LocalPause no_grad;
        return eps + 0 * variance;
    }();
    return sqrt(variance + eps_or_nan);
}

}  // namespace xg::detail
