// Exponentials, logarithms and the hyperbolic functions.
#pragma once

#include <xgrad/autodiff/cpu/isa/math.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// ln 2 as a sum of two parts. The high part has few enough bits that multiplying it by an exponent is exact.
template <class T>
inline constexpr double ln2_high = is_single<T> ? 0x1.62e4p-1 : 0x1.62e42fefa4p-1;
template <class T>
inline constexpr double ln2_low = is_single<T> ? 0x1.7f7d1cp-20 : -0x1.8432a1b0e2634p-43;

/// Rounds x * factor, which must be small, to the nearest integer.
template <class T>
XGRAD_INLINE Vec<T> round_to_integer(Vec<T> x, double factor = 1) {
    return fma(x, factor, rounding_constant<T>) - rounding_constant<T>;
}

/// 2^n, for an integer n in the exponent range of normal numbers.
template <class T>
XGRAD_INLINE Vec<T> power_of_two(Vec<T> n) {
    constexpr T bias = std::numeric_limits<T>::max_exponent - 1;
    return from_native<T>(to_native<UnsignedBits<T>>(n + (rounding_constant<T> + bias)) << mantissa_bits<T>);
}

/// x * 2^n for an integer n, with correct overflow and underflow.
template <class T>
XGRAD_INLINE Vec<T> scale_by_power_of_two(Vec<T> x, Vec<T> n) {
#if defined(__AVX512F__)
    if constexpr (is_single<T>) {
        return from_native<T>(_mm512_scalef_ps(x.batch, n.batch));
    } else {
        return from_native<T>(_mm512_scalef_pd(x.batch, n.batch));
    }
#else
    const Vec<T> half = round_to_integer(n, 0.5);
    return x * power_of_two(half) * power_of_two(n - half);
#endif
}

/// exp(r) = 1 + r + r^2 * exp_remainder(r), for |r| <= ln 2 / 2.
template <class T>
XGRAD_INLINE Vec<T> exp_remainder(Vec<T> r) {
    constexpr int degree = is_single<T> ? 7 : 13;
    return fma(evaluate_taylor<3, degree>(r * r), r, evaluate_taylor<2, degree>(r * r));
}

/// exp(x) = 2^n * (1 + fraction), where `fraction` is small and has full relative precision.
template <class T>
struct SplitExp {
    XGRAD_INLINE explicit SplitExp(Vec<T> x) : n(round_to_integer(x, std::numbers::log2e)) {
        const Vec<T> r = fma(n, -ln2_low<T>, fma(n, -ln2_high<T>, x));
        fraction = fma(exp_remainder(r), r * r, r);
    }

    Vec<T> n;
    Vec<T> fraction;
};

/// Clamps `x` to [low, high], and propagates NaN.
template <class T>
XGRAD_INLINE Vec<T> clamp_to(Vec<T> x, double low, double high) {
    return select(x < low, low, select(x > high, high, x));
}

/// Clamps `x` to limits at which both exp(x) and exp(x) / 2 already overflow or underflow.
template <class T>
XGRAD_INLINE Vec<T> clamp_exp_argument(Vec<T> x) {
    return is_single<T> ? clamp_to(x, -105, 90) : clamp_to(x, -746, 711);
}

template <class T>
XGRAD_INLINE Vec<T> exp(Vec<T> x) {
    const SplitExp<T> parts(clamp_exp_argument(x));
    return scale_by_power_of_two(1 + parts.fraction, parts.n);
}

template <class T>
XGRAD_INLINE Vec<T> expm1(Vec<T> x) {
    const SplitExp<T> parts(clamp_to(x, -40, is_single<T> ? 89 : 710));
    return preserve_signed_zero(
        x, scale_by_power_of_two(parts.fraction + (1 - scale_by_power_of_two<T>(1, -parts.n)), parts.n));
}

/// Splits a positive, finite x into 2^n * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
template <class T>
struct SplitLog {
    XGRAD_INLINE explicit SplitLog(Vec<T> x) {
        using Bits = UnsignedBits<T>;
        constexpr T smallest = std::numeric_limits<T>::min();
        constexpr T bias = std::numeric_limits<T>::max_exponent - 1;
        constexpr Bits lowest = __builtin_bit_cast(Bits, std::numbers::sqrt2_v<T> / 2);
        const Mask<T> subnormal = x < smallest;
        const Native<Bits> bits =
            to_native<Bits>(select(subnormal, x * 0x1p54, x)) + (__builtin_bit_cast(Bits, T{1}) - lowest);
        n = from_native<T>((bits >> mantissa_bits<T>) | __builtin_bit_cast(Bits, rounding_constant<T>)) -
            select(subnormal, rounding_constant<T> + bias + 54, rounding_constant<T> + bias);
        fraction = from_native<T>((bits & ((Bits{1} << mantissa_bits<T>)-1)) + lowest) - 1;
    }

    Vec<T> n;
    Vec<T> fraction;
};

/// 2 * atanh(s) = 2 * s + s^3 * fit(s^2), for |s| <= 0.1716.
inline constexpr PolynomialFit atanh_fit{
    std::array{0.666666852F, 0.399887476F, 0.295810951F},
    std::array{0.666666666666667, 0.3999999999989895, 0.28571428626199113, 0.22222211101879027, 0.18182891314269,
               0.15331654528864483, 0.1461722010170369}};

/// log(x) + correction, where `correction` is on the order of the rounding error.
template <class T>
XGRAD_INLINE Vec<T> log_with_correction(Vec<T> x, Vec<T> correction) {
    const auto [n, f] = SplitLog<T>(x);
    // log(1 + f) = 2 * atanh(s), arranged so that the rounding error of s affects only the small terms.
    const Vec<T> s = f / (2 + f);
    const Vec<T> half_square = f * f * 0.5;
    const Vec<T> small =
        fma(s, fma(evaluate_polynomial(s * s, atanh_fit), s * s, half_square), fma(n, ln2_low<T>, correction));
    const Vec<T> regular = fma(n, ln2_high<T>, f - (half_square - small));
    return select(x > 0, select(x < infinity<T>, regular, x), select(x == 0, -infinity<T>, not_a_number<T>));
}

template <class T>
XGRAD_INLINE Vec<T> log(Vec<T> x) {
    return log_with_correction<T>(x, 0);
}

template <class T>
XGRAD_INLINE Vec<T> log1p(Vec<T> x) {
    const Vec<T> sum = 1 + x;
    return preserve_signed_zero(x, log_with_correction(sum, (x - (sum - 1)) / sum));
}

/// exp(|x|) / 2, which overflows slightly later than exp.
template <class T>
XGRAD_INLINE Vec<T> half_exp_abs(Vec<T> x) {
    const SplitExp<T> parts(clamp_exp_argument(abs(x)));
    return scale_by_power_of_two(1 + parts.fraction, parts.n - 1);
}

template <class T>
XGRAD_INLINE Vec<T> sinh(Vec<T> x) {
    const Vec<T> magnitude = abs(x);
    const Vec<T> half = half_exp_abs(x);
    constexpr int degree = is_single<T> ? 9 : 17;
    const Vec<T> near_zero = fma(evaluate_taylor<3, degree>(x * x) * (x * x), magnitude, magnitude);
    return times_sign(select(magnitude < 1, near_zero, half - 0.25 / half), x);
}

template <class T>
XGRAD_INLINE Vec<T> cosh(Vec<T> x) {
    const Vec<T> half = half_exp_abs(x);
    return half + 0.25 / half;
}

template <class T>
XGRAD_INLINE Vec<T> tanh(Vec<T> x) {
    const SplitExp<T> parts(select(abs(x) > 20, 40, abs(x + x)));
    const Vec<T> power = power_of_two(parts.n);
    const Vec<T> magnitude = fma(power, parts.fraction, power - 1) / fma(power, parts.fraction, power + 1);
    return times_sign(magnitude, x);
}

/// log(1 + x) for x in [0, 1], as 2 * atanh(x / (2 + x)).
template <class T>
XGRAD_INLINE Vec<T> log1p_unit_interval(Vec<T> x) {
    constexpr int term_count = is_single<T> ? 6 : 15;
    const Vec<T> twice = x / fma(x, 0.5, 1);
    const Vec<T> y = twice * twice * 0.25;
    Vec<T> series = 1.0 / (2 * term_count + 1);
    unroll<term_count - 1>([&](auto k) { series = fma(series, y, 1.0 / (2 * (term_count - k) - 1)); });
    return fma(series * y, twice, twice);
}

}  // namespace xg::detail::cpu::XGRAD_ISA
