// The basic functions that formulas may call, and the polynomial evaluation that trigonometric.hpp, exponentials.hpp,
// power.hpp and special.hpp build on. A lane's result never depends on other lanes, so results are bitwise identical
// for any tiling.
//
// Few functions come from xsimd: its exponentials overflow early, its sines choose a range reduction from all lanes,
// and in version 8 its polynomials don't use FMA on AVX-512.
#pragma once

#include <xgrad/autodiff/cpu/isa/vec.hpp>
#include <xgrad/autodiff/primitives/scalar.hpp>

#include <limits>
#include <numbers>

namespace xg::detail::cpu::XGRAD_ISA {

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class T>
XGRAD_INLINE Vec<T> abs(Vec<T> x) {
    return xsimd::abs(x.batch);
}

template <class T>
XGRAD_INLINE Vec<T> sqrt(Vec<T> x) {
#if defined(__aarch64__)  // where xsimd 8 would refine an estimate
    if constexpr (std::is_same_v<T, float>) return from_native<T>(vsqrtq_f32(x.batch));
#endif
    return xsimd::sqrt(x.batch);
}

/// The maximum and minimum return `b` if either operand is NaN, which takes one instruction on x86.
template <class T>
XGRAD_INLINE Vec<T> select_greater(Vec<T> a, Vec<T> b) {
    const Native<T> x = to_native<T>(a);
    const Native<T> y = to_native<T>(b);
    return from_native<T>(x > y ? x : y);
}

template <class T>
XGRAD_INLINE Vec<T> select_lesser(Vec<T> a, Vec<T> b) {
    const Native<T> x = to_native<T>(a);
    const Native<T> y = to_native<T>(b);
    return from_native<T>(x < y ? x : y);
}

/// `value`, negated where the sign bit of `x` is set.
template <class T>
XGRAD_INLINE Vec<T> times_sign(Vec<T> value, Vec<T> x) {
    return value.batch ^ (x.batch & Vec<T>(-0.0).batch);
}

/// `result`, or `x` in the lanes where `x` is +0 or -0.
template <class T>
XGRAD_INLINE Vec<T> preserve_signed_zero(Vec<T> x, Vec<T> result) {
    return select(x == 0, x, result);
}

template <class T>
XGRAD_INLINE Vec<T> floor(Vec<T> x) {
    if constexpr (std::is_integral_v<T>) {
        return x;
    } else {
#if defined(__SSE4_1__)
        return preserve_signed_zero<T>(x, xsimd::floor(x.batch));
#else  // where xsimd converts to integers, which is undefined for NaN and large numbers
        const Mask<T> small = abs(x) < 1 / std::numeric_limits<T>::epsilon();
        return select(small, preserve_signed_zero<T>(x, xsimd::floor(select(small, x, 0).batch)), x);
#endif
    }
}

template <class T>
XGRAD_INLINE Mask<T> is_not_nan(Vec<T> x) {
    return x == x;  // NOLINT(misc-redundant-expression)
}

template <class T>
XGRAD_INLINE Mask<T> isnan(Vec<T> x) {
    return ~is_not_nan(x);
}

template <class T>
XGRAD_INLINE Vec<T> flush_subnormal(Vec<T> x) {
    constexpr T smallest = std::numeric_limits<T>::min();
    return select(abs(x) < smallest, 0, x);
}

/// Applies a scalar function to each lane.
template <class Function, class T, class... Others>
Vec<T> apply_per_lane(Function function, Vec<T> x, Others... others) {
    return [&](LaneArray<T> first, const auto&... rest) {
        for (int lane = 0; lane < lanes<T>; ++lane)
            first.elements[lane] = static_cast<T>(function(first.elements[lane], rest.elements[lane]...));
        return first.to_vec();
    }(LaneArray<T>(x), LaneArray<T>(others)...);
}

/// `result`, with the lanes in `mask` replaced by the scalar `function(arguments...)`. It is slow unless `mask` is
/// empty.
template <class T, class Function, class... Arguments>
XGRAD_INLINE Vec<T> patch_lanes(Vec<T> result, Mask<T> mask, Function function, Arguments... arguments) {
    if (!any(mask)) return result;
    return apply_per_lane(
        [=](T regular, T is_selected, auto... values) { return is_selected != 0 ? function(values...) : regular; },
        result, select(mask, 1, 0), arguments...);
}

template <class T>
inline constexpr bool is_single = sizeof(T) == 4;
template <class T>
using UnsignedBits = std::conditional_t<is_single<T>, std::uint32_t, std::uint64_t>;
template <class T>
inline constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
/// Adding this to a small number rounds it to an integer, which is then in the low bits of the mantissa.
template <class T>
inline constexpr T rounding_constant = T{1.5} * static_cast<T>(UnsignedBits<T>{1} << mantissa_bits<T>);

/// 1/First! + y/(First + 2)! + y^2/(First + 4)! + ..., up to the coefficient 1/Last!.
template <int First, int Last, class T>
XGRAD_INLINE Vec<T> evaluate_taylor(Vec<T> y) {
    constexpr double coefficient = [] {
        double factorial = 1;
        for (int factor = 2; factor <= First; ++factor) factorial *= factor;
        return 1 / factorial;
    }();
    if constexpr (First + 2 > Last) {
        return coefficient;
    } else {
        return fma(evaluate_taylor<First + 2, Last>(y), y, coefficient);
    }
}

/// Polynomial coefficients for each precision, starting with the constant term. Each polynomial is a function's
/// Chebyshev series on an interval, truncated below the rounding error.
template <std::size_t SingleTerms, std::size_t DoubleTerms>
struct PolynomialFit {
    std::array<float, SingleTerms> single_terms;
    std::array<double, DoubleTerms> double_terms;
};
template <std::size_t SingleTerms, std::size_t DoubleTerms>
PolynomialFit(std::array<float, SingleTerms>, std::array<double, DoubleTerms>)
    -> PolynomialFit<SingleTerms, DoubleTerms>;

/// terms[First] + x * terms[First + Stride] + ...
template <std::size_t First, std::size_t Stride, class T, std::size_t Count>
XGRAD_INLINE Vec<T> evaluate_horner(Vec<T> x, const std::array<T, Count>& terms) {
    if constexpr (First + Stride >= Count) {
        return std::get<First>(terms);
    } else {
        return fma(evaluate_horner<First + Stride, Stride>(x, terms), x, std::get<First>(terms));
    }
}

template <class T>
XGRAD_INLINE Vec<T> evaluate_polynomial(Vec<T> x, const auto& fit) {
    if constexpr (is_single<T>) {
        return evaluate_horner<0, 1>(x, fit.single_terms);
    } else {
        // Evaluate the higher terms in two independent chains, to hide the latency.
        const auto& terms = fit.double_terms;
        const Vec<T> higher = fma(evaluate_horner<3, 2>(x * x, terms), x, evaluate_horner<2, 2>(x * x, terms));
        return fma(fma(higher, x, std::get<1>(terms)), x, std::get<0>(terms));
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
