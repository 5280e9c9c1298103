#include <xgrad/autodiff/primitives/scalar.hpp>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace xg::primitives::scalar {
namespace {

/// The `order`-th derivative of pi * cot(pi * x). The Taylor coefficients of c = cot(pi * x) follow from the
/// recurrence c' = -pi * (1 + c^2).
double compute_cotangent_derivative(int order, double x) {
    constexpr int max_order = 30;
    if (order > max_order) return std::numeric_limits<double>::quiet_NaN();
    std::array<double, max_order + 1> terms;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    terms[0] = 1 / std::tan(std::numbers::pi * (x - std::round(x)));
    double factorial = 1;
    for (int k = 1; k <= order; ++k) {
        const double square =
            std::inner_product(terms.begin(), terms.begin() + k, std::reverse_iterator(terms.begin() + k), 0.0);
        terms.data()[k] = -std::numbers::pi * (k == 1 ? 1 + square : square) / k;
        factorial *= k;
    }
    return std::numbers::pi * factorial * terms.data()[order];
}

}  // namespace

Index power(Index base, Index exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    std::uint64_t result = 1;
    auto square = static_cast<std::uint64_t>(base);
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
        if ((bits & 1) != 0) result *= square;
    }
    return static_cast<Index>(result);
}

double sine(double x) { return std::sin(x); }
double cosine(double x) { return std::cos(x); }
double tangent(double x) { return std::tan(x); }

double log_gamma(double x) {
    int sign = 0;
    return ::lgamma_r(x, &sign);  // std::lgamma writes the global `signgam`, so it is not thread-safe
}

double reflected_polygamma(double order, double x, double value_at_reflection) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const int n = static_cast<int>(order);
    if (x == std::floor(x)) {
        if (n % 2 == 1) return infinity;
        return x == 0 ? std::copysign(infinity, -x) : std::numeric_limits<double>::quiet_NaN();
    }
    return (n % 2 == 0 ? value_at_reflection : -value_at_reflection) - compute_cotangent_derivative(n, x);
}

}  // namespace xg::primitives::scalar
