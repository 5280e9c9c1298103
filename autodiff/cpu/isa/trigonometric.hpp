// The trigonometric functions and their inverses.
#pragma once

#include <xgrad/autodiff/cpu/isa/math.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// sin(x + Quarters * pi/2), for |x| <= 8192.
template <int Quarters, class T>
XGRAD_INLINE Vec<T> shifted_sin(Vec<T> x) {
    // Cody-Waite reduction: pi/2 as a sum of terms, all but the last of which multiply exactly by the quadrant count.
    constexpr std::array<T, 4> half_pi = is_single<T>
                                             ? std::array<T, 4>{0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39}
                                             : std::array<T, 4>{T(0x1.921fb54442p+0), T(0x1.a308d3131ap-41),
                                                                T(-0x1.d747f23e32p-83), T(-0x1.dadfb63eeeb3p-124)};
    constexpr int degree = is_single<T> ? 10 : 17;
    const Vec<T> shifted = fma(x, 2 * std::numbers::inv_pi, rounding_constant<T>);
    const Vec<T> negated_quadrant = rounding_constant<T> - shifted;
    Vec<T> r = x;
    unroll<4>([&](auto term) { r = fma(negated_quadrant, std::get<term>(half_pi), r); });

    const Vec<T> y = -(r * r);
    const Native<UnsignedBits<T>> sine = to_native<UnsignedBits<T>>(fma(evaluate_taylor<3, degree>(y) * y, r, r));
    const Native<UnsignedBits<T>> cosine = to_native<UnsignedBits<T>>(fma(evaluate_taylor<2, degree>(y), y, 1));
    const Native<UnsignedBits<T>> quadrant = to_native<UnsignedBits<T>>(shifted) + Quarters;
    return from_native<T>(((quadrant & 1) != 0 ? cosine : sine) ^ ((quadrant & 2) << (8 * sizeof(T) - 2)));
}

template <class T>
XGRAD_INLINE Vec<T> sin(Vec<T> x) {
    return preserve_signed_zero(x, patch_lanes(shifted_sin<0>(x), abs(x) > 8192, primitives::scalar::sine, x));
}

template <class T>
XGRAD_INLINE Vec<T> tan(Vec<T> x) {
    return preserve_signed_zero(
        x, patch_lanes(shifted_sin<0>(x) / shifted_sin<1>(x), abs(x) > 8192, primitives::scalar::tangent, x));
}

template <class T>
XGRAD_INLINE Vec<T> cos(Vec<T> x) {
    return patch_lanes(shifted_sin<1>(x), abs(x) > 8192, primitives::scalar::cosine, x);
}

/// count * pi/4 + large + small, for `count` in [0, 4]. The rounding error of pi is added to `small`.
template <class T>
XGRAD_INLINE Vec<T> add_quarter_pi_multiple(Vec<T> count, Vec<T> large, Vec<T> small) {
    constexpr double high = is_single<T> ? 0x1.921fbp-1 : 0x1.921fb54442d18p-1;
    constexpr double low = is_single<T> ? 0x1.5110b4p-23 : 0x1.1a62633145c07p-55;
    return fma(count, high, large) + fma(count, low, small);
}

/// asin(s) = s + s^3 * fit(s^2), for |s| <= 1/2.
inline constexpr PolynomialFit asin_fit{
    std::array{0.166666728F, 0.0749880918F, 0.0450107001F, 0.0264942768F, 0.0382064521F},
    std::array{0.16666666666666669, 0.0749999999999834, 0.04464285714653523, 0.03038194412500875, 0.022372173467043486,
               0.017352380709839098, 0.01397138708310213, 0.011477517005507167, 0.01033337215296726,
               0.005413184483715509, 0.01751883397953867, -0.015032162599250314, 0.028878362746452394}};

/// s + remainder is asin(|x|) for |x| <= 1/2. Otherwise `is_steep` is set, and it is acos(|x|) / 2.
template <class T>
struct SplitAsin {
    XGRAD_INLINE explicit SplitAsin(Vec<T> x) : is_steep(abs(x) > 0.5) {
        const Vec<T> square = select(is_steep, fma(abs(x), -0.5, 0.5), x * x);
        s = select(is_steep, sqrt(square), abs(x));
        remainder = s * square * evaluate_polynomial(square, asin_fit);
    }

    Mask<T> is_steep;
    Vec<T> s;
    Vec<T> remainder;
};

template <class T>
XGRAD_INLINE Vec<T> asin(Vec<T> x) {
    const auto [is_steep, s, remainder] = SplitAsin<T>(x);
    return times_sign(select(is_steep, add_quarter_pi_multiple<T>(2, s * -2, remainder * -2), s + remainder), x);
}

template <class T>
XGRAD_INLINE Vec<T> acos(Vec<T> x) {
    const auto [is_steep, s, remainder] = SplitAsin<T>(x);
    const Vec<T> factor = times_sign(select(is_steep, 2, -1), x);
    return add_quarter_pi_multiple(select(is_steep, select(x < 0, 4, 0), 2), s * factor, remainder * factor);
}

/// atan(t) = t + t^3 * fit(t^2), for |t| <= 1/2.
inline constexpr PolynomialFit atan_fit{
    std::array{-0.333333329F, 0.199998792F, -0.14279927F, 0.110082786F, -0.0824185504F, 0.0423579432F},
    std::array{-0.33333333333333326, 0.19999999999991946, -0.14285714284161036, 0.11111110993533425,
               -0.09090904478307565, 0.07692200457455081, -0.06665076103480587, 0.058666698188609624,
               -0.051583442406897405, 0.04286039309906242, -0.02899485437704136, 0.011182897447526905}};

template <class T>
XGRAD_INLINE Vec<T> atan2(Vec<T> y, Vec<T> x) {
    const Mask<T> is_steep = abs(y) > abs(x);
    const Vec<T> low = select(is_steep, abs(x), abs(y));
    const Vec<T> high = select(is_steep, abs(y), abs(x));
    // The angle is measured from the nearest axis or diagonal. Halving keeps the sum finite.
    const Mask<T> is_near_diagonal = low + low > high;
    const Vec<T> factor = select(high > 1, 0.5, 1);
    const Vec<T> ratio = select(is_near_diagonal, (low - high) * factor, low) /
                         select(is_near_diagonal, fma(low, factor, high * factor), high);
    const Mask<T> is_tie = low == high;  // including two zeros and two infinities
    const Vec<T> direction = times_sign(select(is_steep, -1, 1), x);
    const Vec<T> t = select(is_tie, 0, ratio) * direction;
    const Vec<T> axis = select(is_steep, 2, 2 - times_sign<T>(2, x));
    const Vec<T> count = select(is_near_diagonal | (is_tie & (low > 0)), axis + direction, axis);
    return times_sign(add_quarter_pi_multiple(count, t, t * (t * t) * evaluate_polynomial(t * t, atan_fit)), y);
}

template <class T>
XGRAD_INLINE Vec<T> atan(Vec<T> x) {
    return atan2<T>(x, 1);
}

}  // namespace xg::detail::cpu::XGRAD_ISA
