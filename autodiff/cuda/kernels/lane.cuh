// The scalar type on which the primitives' formulas run, with the same functions and semantics as the CPU's SIMD type.
namespace xg::kernels {

template <class T>
constexpr bool is_integer = !std::numeric_limits<T>::has_infinity;

template <class T>
struct Lane;

template <class T>
struct Mask {
    friend Mask operator~(Mask a) { return {!a.value}; }
    friend Mask operator&(Mask a, Mask b) { return {a.value && b.value}; }
    friend Mask operator|(Mask a, Mask b) { return {a.value || b.value}; }
    friend Mask operator^(Mask a, Mask b) { return {a.value != b.value}; }
    friend Lane<T> select(Mask mask, Lane<T> a, Lane<T> b) { return mask.value ? a.value : b.value; }

    bool value;
};

/// One element. Any number converts to it implicitly, so that a formula's constants take the precision of `T`.
template <class T>
struct Lane {
    Lane() = default;
    template <class Number>
    Lane(Number number) : value(static_cast<T>(number)) {}

    /// The value, as unsigned if it is an integer, so that overflow wraps.
    auto get_operand() const {
        if constexpr (is_integer<T>) {
            return static_cast<UInt64>(value);
        } else {
            return value;
        }
    }

    friend Lane operator+(Lane a, Lane b) { return a.get_operand() + b.get_operand(); }
    friend Lane operator-(Lane a, Lane b) { return a.get_operand() - b.get_operand(); }
    friend Lane operator*(Lane a, Lane b) { return a.get_operand() * b.get_operand(); }
    friend Lane operator/(Lane a, Lane b) { return a.value / b.value; }
    friend Lane operator-(Lane a) { return -a.get_operand(); }
    friend Lane fma(Lane a, Lane b, Lane c) { return ::fma(a.value, b.value, c.value); }

    friend Mask<T> operator==(Lane a, Lane b) { return {a.value == b.value}; }
    friend Mask<T> operator<(Lane a, Lane b) { return {a.value < b.value}; }
    friend Mask<T> operator<=(Lane a, Lane b) { return {a.value <= b.value}; }
    friend Mask<T> operator>(Lane a, Lane b) { return {a.value > b.value}; }
    friend Mask<T> is_not_nan(Lane a) { return {a.value == a.value}; }

    friend Lane select_greater(Lane a, Lane b) { return select(a > b, a, b); }
    friend Lane select_lesser(Lane a, Lane b) { return select(a < b, a, b); }
    friend Lane flush_subnormal(Lane x) { return select(abs(x) < std::numeric_limits<T>::min(), 0, x); }

    T value;
};

#define XGRAD_WRAP_MATH(function)   \
    template <class T>              \
    Lane<T> function(Lane<T> x) {   \
        return ::function(x.value); \
    }
XGRAD_WRAP_MATH(acos)
XGRAD_WRAP_MATH(asin)
XGRAD_WRAP_MATH(atan)
XGRAD_WRAP_MATH(cos)
XGRAD_WRAP_MATH(cosh)
XGRAD_WRAP_MATH(erf)
XGRAD_WRAP_MATH(erfc)
XGRAD_WRAP_MATH(exp)
XGRAD_WRAP_MATH(expm1)
XGRAD_WRAP_MATH(floor)
XGRAD_WRAP_MATH(lgamma)
XGRAD_WRAP_MATH(log)
XGRAD_WRAP_MATH(log1p)
XGRAD_WRAP_MATH(sin)
XGRAD_WRAP_MATH(sinh)
XGRAD_WRAP_MATH(sqrt)
XGRAD_WRAP_MATH(tan)
XGRAD_WRAP_MATH(tanh)

template <class T>
Lane<T> abs(Lane<T> x) {
    return ::fabs(x.value);
}
template <class T>
Lane<T> log1p_unit_interval(Lane<T> x) {
    return log1p(x);
}
template <class T>
Lane<T> atan2(Lane<T> y, Lane<T> x) {
    return ::atan2(y.value, x.value);
}
template <class T>
Lane<T> pow(Lane<T> base, Lane<T> exponent) {
    return ::pow(base.value, exponent.value);
}

inline Lane<Index> abs(Lane<Index> x) { return select(x < 0, -x, x); }
inline Lane<Index> floor(Lane<Index> x) { return x; }

/// The result for a negative `exponent` is truncated toward zero.
inline Lane<Index> pow(Lane<Index> base, Lane<Index> exponent) {
    Lane<Index> result = exponent.value < 0 && abs(base).value != 1 ? 0 : 1;
    for (UInt64 bits = exponent.get_operand(); bits != 0; bits >>= 1, base = base * base) {
        if ((bits & 1) != 0) result = result * base;
    }
    return result;
}

template <class T>
struct StandardNormal {
    Lane<T> gaussian;  ///< exp(-x^2 / 2)
    Lane<T> cdf;       ///< the cumulative distribution function at x
};

template <class T>
StandardNormal<T> standard_normal(Lane<T> x) {
    return {exp(x * x * -0.5), erfc(x * (-1 / std::numbers::sqrt2)) * 0.5};
}

/// The coefficients of the optimizer update `P`, as an array that its formula can destructure.
template <class P, class T>
const auto& as_coefficients(const T* first) {
    return *reinterpret_cast<const Lane<T>(*)[P::coefficient_count]>(first);
}

/// As on the CPU, a NaN or a float outside the range of `Index` converts to the lowest `Index`.
template <class To, class From>
To convert(From value) {
    if constexpr (is_integer<To> && sizeof(To) == 8 && !is_integer<From>) {
        if (!(value > -0x1p63 && value < 0x1p63)) return -std::numeric_limits<Index>::max() - 1;
    }
    return static_cast<To>(value);
}

}  // namespace xg::kernels
