// Elementwise functions against <cmath> in long double, in units in the last place.
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/shape.hpp>

#include <cmath>
#include <numbers>

namespace xg::test {
namespace {

using Exact = long double;

struct Function {
    std::string name;
    Tensor (*compute)(Arg);
    Exact (*exact)(Exact);
    double max_ulps;
    /// Whether a subnormal result may be flushed to zero.
    bool flushes_subnormals = false;
};

Exact exact_softplus(Exact x) { return x > 100 ? x : std::log1p(std::exp(x)); }

const std::vector<Function>& get_functions() {
    static const std::vector<Function> all{
        {"neg", neg, [](Exact x) { return -x; }, 0},
        {"abs", abs, std::abs, 0},
        {"floor", floor, std::floor, 0},
        {"ceil", ceil, std::ceil, 0},
        {"square", square, [](Exact x) { return x * x; }, 0.501},
        {"reciprocal", reciprocal, [](Exact x) { return 1 / x; }, 0.501},
        {"sqrt", sqrt, std::sqrt, 0.501},
        {"rsqrt", rsqrt, [](Exact x) { return 1 / std::sqrt(x); }, 1.5},
        {"exp", exp, std::exp, 1.5},
        {"expm1", expm1, std::expm1, 2.5},
        {"log", log, std::log, 1.5},
        {"log1p", log1p, std::log1p, 1.5},
        {"sin", sin, std::sin, 3},
        {"cos", cos, std::cos, 3},
        {"tan", tan, std::tan, 4.5},
        {"asin", asin, std::asin, 3},
        {"acos", acos, std::acos, 3},
        {"atan", atan, std::atan, 3},
        {"sinh", sinh, std::sinh, 3},
        {"cosh", cosh, std::cosh, 3},
        {"tanh", tanh, std::tanh, 3},
        {"erf", erf, std::erf, 3},
        {"erfc", erfc, std::erfc, 5},
        {"lgamma", lgamma, std::lgamma, 5},
        {"sigmoid", sigmoid, [](Exact x) { return 1 / (1 + std::exp(-x)); }, 3, true},
        {"softplus", [](Arg x) { return softplus(x); }, exact_softplus, 3},
        {"logsigmoid", logsigmoid, [](Exact x) { return -exact_softplus(-x); }, 3},
    };
    return all;
}

/// Special values, overflow thresholds, and points where an implementation switches branches.
template <class T>
std::vector<T> make_edge_cases() {
    using Limits = std::numeric_limits<T>;
    const T overflow = std::log(Limits::max());
    const T integer_threshold = 1 / Limits::epsilon();
    const T ln2 = std::numbers::ln2_v<T>;
    std::vector<T> points{Limits::quiet_NaN()};
    for (const T edge :
         {T{0}, Limits::denorm_min(), Limits::min(), Limits::epsilon(), T{0.5}, T{1}, T{2}, T{20}, T{88.5}, T{8192},
          overflow, overflow + ln2, std::log(Limits::min()), std::log(Limits::denorm_min()), integer_threshold / 2,
          integer_threshold, T{0x1p31}, T{0x1p63}, Limits::max()}) {
        for (const T neighbor :
             {std::nextafter(edge, -Limits::infinity()), edge, std::nextafter(edge, Limits::infinity())}) {
            points.insert(points.end(), {neighbor, -neighbor});
        }
    }
    return points;
}

/// The edge cases, uniform samples of several ranges, every binade, and values near multiples of pi / 2.
template <class T>
std::vector<T> make_arguments() {
    using Limits = std::numeric_limits<T>;
    Sampler sampler;
    std::vector<T> points = make_edge_cases<T>();
    for (int i = 1; i <= 5300; ++i) {
        for (const double width : {1, 4, 30, 110, 750, 10'000}) points.push_back(T(sampler.sample_real(-width, width)));
        const double binade = sampler.sample_real(Limits::min_exponent - Limits::digits, Limits::max_exponent);
        points.push_back(std::ldexp(T(sampler.sample_real(-1, 1)), static_cast<int>(binade)));
        points.push_back(T(1 + std::ldexp(sampler.sample_real(-1, 1), -i % Limits::digits)));
        points.push_back(T(i * std::numbers::pi_v<Exact> / 2));
    }
    return points;
}

/// Returns infinity for a mismatch in NaN, infinity or the sign of zero.
template <class T>
double compute_ulp_error(T actual, Exact exact) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) == std::isnan(exact) ? 0 : inf;
    if (actual == static_cast<T>(exact) && std::signbit(actual) != std::signbit(exact)) return inf;
    if (std::isinf(actual) || std::isinf(static_cast<T>(exact))) return actual == static_cast<T>(exact) ? 0 : inf;
    const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
    return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

TEST_CASE_TEMPLATE("unary functions are within their ulp bounds", T, float, double) {
    const std::vector<T> points = make_arguments<T>();
    for (const Function& function : get_functions()) {
        const std::vector<T> results = to_vector<T>(function.compute(tensor(points)));
        std::vector<double> errors(points.size());
        std::ranges::transform(results, points, errors.begin(), [&](T result, T point) {
            const Exact exact = function.exact(point);
            const bool flushed =
                function.flushes_subnormals && result == 0 && std::abs(exact) < std::numeric_limits<T>::min();
            return flushed ? 0 : compute_ulp_error(result, exact);
        });
        const auto worst = static_cast<std::size_t>(std::ranges::max_element(errors) - errors.begin());
        INFO(text(function.name, '(', points[worst], ") is ", results[worst]));
        CHECK(errors[worst] <= function.max_ulps);
    }
}

TEST_CASE_TEMPLATE("a unary function's result is bitwise independent of other elements and of its index", T, float,
                   double) {
    std::vector<T> points = make_edge_cases<T>();
    Sampler sampler;
    for (int i = 0; i < 2000; ++i) points.push_back(T(std::ldexp(sampler.sample_real(-1, 1), i * 7 % 19 - 4)));
    const Tensor x = tensor(points);
    for (const Function& function : get_functions()) {
        INFO(function.name);
        const Tensor batched = function.compute(x);
        Tensors individual;
        for (const Tensor& element : split(x, 1)) individual.push_back(function.compute(element));
        CHECK(is_bitwise_equal(cat(individual), batched));
        const Tensor repeated = contiguous(broadcast_to(unsqueeze(x, 1), {points.size(), 16}));
        CHECK(is_bitwise_equal(select(function.compute(repeated), 1, 5), batched));
        CHECK(is_bitwise_equal(flip(function.compute(contiguous(flip(x, 0))), 0), batched));
    }
}

TEST_CASE_TEMPLATE("binary operators match C++ on every pair of edge cases", T, float, double) {
    const std::vector<T> points = make_edge_cases<T>();
    const Tensor a = unsqueeze(tensor(points), 1);
    const Tensor b = tensor(points);
    const auto tabulate = [&](auto scalar) {
        std::vector<decltype(scalar(T{}, T{}))> results;
        for (const T x : points) {
            for (const T y : points) results.push_back(scalar(x, y));
        }
        return reshape(tensor(results), {points.size(), points.size()});
    };
    const auto propagate_nan = [](T x, T y, T result) { return std::isunordered(x, y) ? x + y : result; };
    CHECK(is_bitwise_equal(a + b, tabulate(std::plus())));
    CHECK(is_bitwise_equal(a - b, tabulate(std::minus())));
    CHECK(is_bitwise_equal(a * b, tabulate(std::multiplies())));
    CHECK(is_bitwise_equal(a / b, tabulate(std::divides())));
    CHECK(is_bitwise_equal(a == b, tabulate(std::equal_to())));
    CHECK(is_bitwise_equal(a != b, tabulate(std::not_equal_to())));
    CHECK(is_bitwise_equal(a < b, tabulate(std::less())));
    CHECK(is_bitwise_equal(a <= b, tabulate(std::less_equal())));
    CHECK(is_bitwise_equal(a > b, tabulate(std::greater())));
    CHECK(is_bitwise_equal(a >= b, tabulate(std::greater_equal())));
    CHECK(close(maximum(a, b), tabulate([&](T x, T y) { return propagate_nan(x, y, std::max(x, y)); }), 0));
    CHECK(close(minimum(a, b), tabulate([&](T x, T y) { return propagate_nan(x, y, std::min(x, y)); }), 0));
}

TEST_CASE_TEMPLATE("pow and atan2 are within their ulp bounds on edge cases and random arguments", T, float, double) {
    std::vector<T> points = make_edge_cases<T>();
    points.insert(points.end(), {3, -3});
    std::vector<T> xs;
    std::vector<T> ys;
    for (const T x : points) {
        xs.insert(xs.end(), points.size(), x);
        ys.insert(ys.end(), points.begin(), points.end());
    }
    Sampler sampler;
    for (const T x : make_arguments<T>()) {
        const double max_power = std::numeric_limits<T>::max_exponent / std::log2(std::abs(x));
        xs.insert(xs.end(), {x, x, std::abs(x)});
        ys.insert(ys.end(), {T(sampler.sample_real(-4, 4)), std::round(T(sampler.sample_real(-9, 9))),
                             T(sampler.sample_real(-1, 1) * max_power)});
    }
    const auto check = [&](Arg results, Exact (*exact)(Exact, Exact), double max_ulps) {
        const std::vector<T> actual = to_vector<T>(results);
        std::vector<double> errors;
        for (std::size_t i = 0; i < xs.size(); ++i) errors.push_back(compute_ulp_error(actual[i], exact(xs[i], ys[i])));
        const auto worst = static_cast<std::size_t>(std::ranges::max_element(errors) - errors.begin());
        INFO(text(xs[worst], " and ", ys[worst], " give ", actual[worst]));
        CHECK(errors[worst] < max_ulps);
    };
    // glibc's long double pow treats -2^63 as odd when the base is infinite.
    const auto exact_pow = [](Exact x, Exact y) {
        return std::isinf(x) ? Exact(std::pow(T(x), T(y))) : std::pow(x, y);
    };
    check(pow(tensor(xs), tensor(ys)), exact_pow, 1);
    check(atan2(tensor(xs), tensor(ys)), std::atan2, 2);
}

TEST_CASE_TEMPLATE("pow is exact when the result is representable", T, float, double) {
    std::vector<T> bases;
    std::vector<T> exponents;
    std::vector<T> powers;
    for (T base = 2; base < 300; ++base) {
        T exponent = 1;
        for (T power = base; power < 1 / std::numeric_limits<T>::epsilon(); power *= base) {
            bases.push_back(base);
            exponents.push_back(exponent++);
            powers.push_back(power);
        }
    }
    CHECK(is_bitwise_equal(pow(tensor(bases), tensor(exponents)), tensor(powers)));
}

TEST_CASE_TEMPLATE("polygamma matches its defining sum", T, float, double) {
    std::vector<T> points;
    for (int i = -40; i < 90; ++i) points.push_back(T(i < 40 ? (i + 0.3) / 8 : std::pow(1.2, i - 30)));
    for (const int order : {0, 1, 2, 5}) {
        const std::vector<T> results = to_vector<T>(polygamma(order, tensor(points)));
        for (std::size_t i = 0; i < points.size(); ++i) {
            // 1000 terms, and the Euler-Maclaurin formula for the rest.
            Exact sum = 0;
            Exact magnitude = 0;
            Exact x = points[i];
            for (int k = 0; k < 1000; ++k, ++x) {
                Exact term = 1;
                for (int power = 0; power <= order; ++power) term /= x;
                sum += term;
                magnitude += std::abs(term);
            }
            const Exact rising = Exact(order + 1) * (order + 2) * (order + 3);
            sum += order == 0 ? -std::log(x) : std::pow(x, -order) / order;
            sum += std::pow(x, -order - 1) * (0.5L + (order + 1) / (12 * x) - rising / (720 * x * x * x));
            const Exact factor = (order % 2 == 0 ? -1 : 1) * std::tgamma(Exact(order + 1));
            INFO(text("order ", order, " at ", points[i]));
            CHECK(std::abs(results[i] / factor - sum) <=
                  8 * std::numeric_limits<T>::epsilon() * (std::abs(sum) + magnitude));
        }
    }
}

TEST_CASE("digamma and polygamma match known values") {
    using std::numbers::egamma, std::numbers::ln2, std::numbers::pi;
    const double digamma_half = -egamma - 2 * ln2;
    CHECK(has_values(digamma(tensor({1.0, 0.5, -0.5, 1e15})), {-egamma, digamma_half, digamma_half + 2, std::log(1e15)},
                     1e-14));
    CHECK(has_values(digamma(tensor({0.0, -0.0, -1.0, inf, -inf, nan})), {-inf, inf, nan, inf, nan, nan}));
    CHECK(has_values(polygamma(1, tensor({1.0, 0.5, -0.5})), {pi * pi / 6, pi * pi / 2, pi * pi / 2 + 4}, 1e-14));
    CHECK(has_values(polygamma(3, tensor({1.0, 0.5, inf})), {std::pow(pi, 4) / 15, std::pow(pi, 4), 0}, 1e-14));
    CHECK(throws_error([] { polygamma(-1, tensor(1.0)); }, "polygamma", {"-1"}));
}

}  // namespace
}  // namespace xg::test
