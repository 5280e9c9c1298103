// pow(x, y) as exp(y * log(x)). y magnifies the logarithm's error, so the logarithm is computed in double-word
// precision.
#pragma once

#include <xgrad/autodiff/cpu/isa/exponentials.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// The unevaluated sum high + low, which has about twice the precision of T.
template <class T>
struct DoubleWord {
    Vec<T> high;
    Vec<T> low;
};

/// Fast2Sum. `large` must be zero, or at least as large in magnitude as `small`.
template <class T>
XGRAD_INLINE DoubleWord<T> exact_sum(Vec<T> large, Vec<T> small) {
    const Vec<T> sum = large + small;
    return {sum, small - (sum - large)};
}

template <class T>
XGRAD_INLINE DoubleWord<T> exact_product(Vec<T> a, Vec<T> b) {
    const Vec<T> product = a * b;
#if defined(__FMA__)
    return {product, fma(a, b, -product)};
#else
    // Dekker's algorithm: products of half-width mantissas are exact.
    const auto split = [](Vec<T> x) XGRAD_INLINED {
        const Vec<T> scaled = x * (is_single<T> ? 0x1p12 + 1 : 0x1p27 + 1);
        const Vec<T> high = scaled - (scaled - x);
        return DoubleWord<T>{high, x - high};
    };
    const DoubleWord<T> x = split(a);
    const DoubleWord<T> y = split(b);
    return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
#endif
}

template <class T>
XGRAD_INLINE DoubleWord<T> operator*(DoubleWord<T> a, DoubleWord<T> b) {
    const DoubleWord<T> product = exact_product(a.high, b.high);
    return {product.high, fma(a.high, b.low, fma(a.low, b.high, product.low))};
}

/// `a` must be zero, or at least as large in magnitude as `b`.
template <class T>
XGRAD_INLINE DoubleWord<T> operator+(DoubleWord<T> a, DoubleWord<T> b) {
    const DoubleWord<T> sum = exact_sum(a.high, b.high);
    return {sum.high, sum.low + (a.low + b.low)};
}

/// `x` must be positive and finite.
template <class T>
XGRAD_INLINE DoubleWord<T> log_double_word(Vec<T> x) {
    const auto [n, f] = SplitLog<T>(x);
    // log(1 + f) = 2 * atanh(s) = 2 * s + s^3 * (2/3 + 2/5 * s^2 + ...), for s = f / (2 + f).
    const DoubleWord<T> divisor = exact_sum<T>(2, f);
    const Vec<T> inverse = 1 / divisor.high;
    const Vec<T> quotient = f * inverse;
    const DoubleWord<T> reconstructed = exact_product(quotient, divisor.high);
    const DoubleWord<T> s{quotient, (f - reconstructed.high - fma(quotient, divisor.low, reconstructed.low)) * inverse};
    const DoubleWord<T> square = s * s;

    constexpr int last = is_single<T> ? 13 : 25;
    Vec<T> series = 2.0 / last;
    unroll<(last - 5) / 2>([&](auto k) { series = fma(series, square.high, 2.0 / (last - 2 - 2 * k)); });
    constexpr T two_thirds = T{2} / 3;
    DoubleWord<T> factor = exact_sum<T>(two_thirds, series * square.high);
    factor.low = factor.low + (is_single<T> ? -0x1p-24 / 3 : 0x1p-53 / 3);
    return DoubleWord<T>{n * ln2_high<T>, n * ln2_low<T>} +
           (DoubleWord<T>{s.high * 2, s.low * 2} + square * s * factor);
}

/// Accurate to 0.6 ulps, so a representable result is exact.
template <class T>
XGRAD_INLINE Vec<T> exp(DoubleWord<T> x) {
    const Vec<T> high = clamp_exp_argument(x.high);
    const Vec<T> n = round_to_integer(high, std::numbers::log2e);
    const DoubleWord<T> r =
        exact_sum(fma(n, -ln2_high<T>, high), fma(n, -ln2_low<T>, select(high == x.high, x.low, 0)));
    const DoubleWord<T> linear = exact_sum<T>(1, r.high);
    return scale_by_power_of_two(linear.high + fma(exp_remainder(r.high), r.high * r.high, linear.low + r.low), n);
}

/// Matches the C library at zeros, infinities and NaN.
template <class T>
XGRAD_INLINE Vec<T> pow(Vec<T> x, Vec<T> y) {
    if constexpr (std::is_integral_v<T>) {
        return apply_per_lane(primitives::scalar::power, x, y);
    } else {
        const Vec<T> magnitude = abs(x);
        const Mask<T> is_finite = magnitude < infinity<T>;
        const Vec<T> bounded = clamp_to(y, -0x1p70, 0x1p70);  // beyond this, every result is 0, 1 or infinite
        const DoubleWord<T> logarithm = log_double_word(magnitude);
        const DoubleWord<T> product = exact_product(logarithm.high, bounded);
        const Vec<T> regular = exp(DoubleWord<T>{product.high, fma(logarithm.low, bounded, product.low)});
        const Vec<T> growth = (magnitude - 1) * y;
        const Vec<T> limit = select(growth > 0, infinity<T>, select(growth < 0, 0, growth));
        Vec<T> result = select(is_finite & (magnitude > 0), regular, limit);
        if (any(x <= 0)) {
            const Mask<T> is_integer = floor(bounded) == bounded;
            result = select(is_integer & (floor(bounded * 0.5) * 2 < bounded), times_sign(result, x), result);
            result = select((x < 0) & is_finite & ~is_integer, not_a_number<T>, result);
        }
        return select((y == 0) | (x == 1), 1, result);
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
