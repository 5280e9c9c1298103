#include <xgrad/autodiff/primitives/norm.hpp>

#include <cmath>
#include <limits>

namespace xg::primitives {

Tensor Norm::gradient(const BackwardContext& context) {
    using Limits = std::numeric_limits<double>;
    const auto params = context.get_params<Params>();
    const double p = params.p();
    const Tensor& x = context.input();
    const Tensor& result = context.result();

    // The derivative is sign(x) * |x / result|^(p - 1). A result that has overflowed must not make it 0.
    Tensor is_singular = result == 0;
    const Tensor ratio = x / where(is_singular, 1, where(result == Limits::infinity(), Limits::quiet_NaN(), result));
    Tensor derivative;
    if (p > 0 && std::fmod(p, 2) == 0) {
        derivative = pow(ratio, p - 1);
    } else {
        const Tensor is_zero = is_singular | (x == 0);
        derivative = where(is_zero, 0, sign(x) * pow(where(is_zero, 1, abs(ratio)), p - 1));
        if (p < 2) is_singular = is_zero;
    }
    const Tensor gradient =
        derivative * (params.divisor() == 1 ? context.upstream : context.upstream / params.divisor());
    // The mark applies to the product, because the upstream gradient is 0 at such a point of `square(norm(x))`.
    return apply_elementwise<MarkSingular>(is_singular, x, gradient);
}

}  // namespace xg::primitives
