// The error function, the logarithm of the gamma function, and its derivatives.
#pragma once

#include <xgrad/autodiff/cpu/isa/power.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// erf(x) = x + x * fit(x^2), for |x| <= 1.
inline constexpr PolynomialFit erf_fit{
    std::array{0.128379166F, -0.376126269F, 0.112835975F, -0.0268543288F, 0.00518931194F, -0.000801885499F,
               7.88249711e-05F},
    std::array{0.12837916709551256, -0.37612638903183543, 0.1128379167094513, -0.026866170643256995,
               0.005223977607269946, -0.0008548325982543225, 0.00012055295112667001, -1.4924740785377576e-05,
               1.6447471190594618e-06, -1.6208829856810202e-07, 1.3721520406351094e-08, -7.798543850549947e-10}};

/// erfc(x) = exp(-x^2) * (1 + fit(t)) / (1 + 2 * x), for t = (x - 3) / (x + 3) and x from 0 to 28.
inline constexpr PolynomialFit erfc_fit{
    std::array{0.253008079F, -0.135620964F, -0.0475638728F, 0.129641247F, -0.119254953F, 0.0683401746F, -0.023847444F,
               0.00241568859F, 0.00201629866F, -0.000593992517F, -0.000175934999F},
    std::array{0.25300805826972966,    -0.13562110612458061,    -0.047562294353448005,   0.1296451587026973,
               -0.11927366341545076,   0.06830802734606554,     -0.023770514915658878,   0.0025293917843955,
               0.0018886903250794015,  -0.0007798320058645631,  -0.00010515955770106385, 0.00012509799027570954,
               4.948350557478338e-06,  -2.0096118201729324e-05, -7.279318568552996e-07,  3.4629653365509413e-06,
               3.4925563800434925e-07, -6.037276423723499e-07,  -1.31055324876231e-07,   9.097691427095026e-08,
               3.267420330362823e-08,  -8.236923603890498e-09,  -4.09329542993828e-09}};

template <class T>
XGRAD_INLINE Vec<T> erfc_abs(Vec<T> x) {
    const Vec<T> magnitude = select(abs(x) > 28, 28, abs(x));
    // Near x = 0, t is more accurate when computed as an offset from -1.
    const Vec<T> t = fma(magnitude / (magnitude + 3), 2, -1);
    const Vec<T> gaussian = exp(exact_product(magnitude, -magnitude));
    return fma(gaussian, evaluate_polynomial(t, erfc_fit), gaussian) / fma(magnitude, 2, 1);
}

template <class T>
XGRAD_INLINE Vec<T> erfc(Vec<T> x) {
    const Vec<T> tail = erfc_abs(x);
    return select(x < 0, 2 - tail, tail);
}

template <class T>
struct StandardNormal {
    Vec<T> gaussian;  ///< exp(-x^2 / 2)
    Vec<T> cdf;       ///< the cumulative distribution
};

/// Uses `erfc_fit`, but is faster than `erfc`. The left tail is accurate to within the effect of rounding x.
template <class T>
XGRAD_INLINE StandardNormal<T> standard_normal(Vec<T> x) {
    constexpr double max_magnitude = is_single<T> ? 14.5 : 39;  // exp(-x^2 / 2) underflows to 0 here
    const Vec<T> magnitude = select(abs(x) > max_magnitude, max_magnitude, abs(x));
    const SplitExp<T> parts(magnitude * magnitude * -0.5);
    const Vec<T> gaussian = scale_by_power_of_two(1 + parts.fraction, parts.n);
    const Vec<T> shifted = magnitude + 3 * std::numbers::sqrt2;
    const Vec<T> divisor = fma(magnitude, 2 * std::numbers::sqrt2, 2);
    const Vec<T> inverse = 1 / (shifted * divisor);
    const Vec<T> t = fma((magnitude + magnitude) * divisor, inverse, -1);
    const Vec<T> tail = fma(gaussian, evaluate_polynomial(t, erfc_fit), gaussian) * (shifted * inverse);
    return {gaussian, select(x < 0, tail, 1 - tail)};
}

/// erf(x) = 1 - exp(-x^2) * fit(1 / x - 1/2), for x from 1 to where that rounds to 1.
inline constexpr PolynomialFit erf_tail_fit{
    std::array{0.255395681F, 0.427185498F, -0.18552887F, 0.0228840236F, 0.0646149435F, -0.0885354006F, 0.0632656977F,
               -0.000597990646F, -0.0581816981F, 0.0453570748F},
    std::array{0.25539567631050575,  0.4271858474139602,   -0.18552765317150524, 0.022848039943726698,
               0.06458588467549559,  -0.08750447464763203, 0.06278840239153102,  -0.011639553088338838,
               -0.04318652919518988, 0.08086933280073014,  -0.08631170699985799, 0.05359004286990964,
               0.01167397098576122,  -0.09158349989541846, 0.15828101176082668,  -0.1831077523307915,
               0.14580987420144825,  -0.01570109152107216, -0.25096322286365647, 0.5528873281904343,
               -0.5457657306790779,  0.12460325562981675,  0.2053922792925585,   -0.12945795545738012}};

template <class T>
XGRAD_INLINE Vec<T> erf(Vec<T> x) {
    const Vec<T> small_result = fma(x, evaluate_polynomial(x * x, erf_fit), x);
    const Mask<T> is_large = abs(x) > 1;
    if (!any(is_large)) return small_result;
    const Vec<T> magnitude = select(abs(x) > 6, 6, abs(x));
    const Vec<T> tail = exp(-(magnitude * magnitude)) * evaluate_polynomial(1 / magnitude - 0.5, erf_tail_fit);
    return select(is_large, times_sign(1 - tail, x), small_result);
}

/// lgamma(z) = (z - 1) * (z - 2) * fit(z - 1.75), for z from 1 to 2.5.
inline constexpr PolynomialFit lgamma_fit{
    std::array{0.450139311F, -0.119481666F, 0.0445205901F, -0.0190512075F, 0.00877346806F, -0.00425278136F,
               0.00211686452F, -0.000957643754F, 0.000475473606F, -0.000449278511F, 0.000247383093F},
    std::array{0.4501393121092563,      -0.11948158662524266,    0.04452044719851499,    -0.019053957830261353,
               0.008776370424804928,    -0.00422619412516532,    0.0020955338949315513,  -0.0010605660943151561,
               0.0005448967334933785,   -0.00028319035422703876, 0.0001485193622424128,  -7.846409510572801e-05,
               4.168880318566392e-05,   -2.226800588314595e-05,  1.2019588890883085e-05, -6.488497543800692e-06,
               3.3092371814628096e-06,  -1.7663730867731053e-06, 1.3276975968376554e-06, -7.578504570526509e-07,
               -1.9510237261892665e-08, 3.517591929231489e-08,   2.741885169618582e-07,  -1.581232626868646e-07}};

/// The remainder of Stirling's formula is fit(1 / x^2) / x, for x >= 8.
inline constexpr PolynomialFit stirling_fit{
    std::array{0.0833333095F, -0.0027655105F},
    std::array{0.0833333333333333, -0.0027777777776081224, 0.0007936506659056198, -0.0005952027660288355,
               0.0008372959144132968, -0.0016529188473810017}};

template <class T>
XGRAD_INLINE Vec<T> lgamma(Vec<T> x) {
    // Below 8, gamma(z + 1) = z * gamma(z) moves z into the range of the fit: up by one step, or down by several.
    const Mask<T> is_small = x < 1;
    const Mask<T> is_large = x > 8;
    Vec<T> z = select(is_large, 2, x);
    Vec<T> recurrence_product = 1;
    unroll<6>([&](int /*step*/) XGRAD_INLINED {
        const Mask<T> should_decrement = z > 2.5;
        z = select(should_decrement, z - 1, z);
        recurrence_product = select(should_decrement, recurrence_product * z, recurrence_product);
    });
    const Vec<T> z_minus_one = select(is_small, x, z - 1);
    const Vec<T> logarithm = log(select(is_small | is_large, x, recurrence_product));
    const Vec<T> small_result =
        fma(z_minus_one * (z_minus_one - 1), evaluate_polynomial(z_minus_one - 0.75, lgamma_fit),
            select(is_small, logarithm * -1, logarithm));

    constexpr double offset = 0.4189385332046727418;  // (log(2 pi) - 1) / 2
    const Vec<T> inverse = 1 / x;
    const Vec<T> large_result =
        fma(x - 0.5, logarithm - 1, fma(evaluate_polynomial(inverse * inverse, stirling_fit), inverse, offset));
    return patch_lanes(select(is_large, large_result, small_result), x < 0, primitives::scalar::log_gamma, x);
}

/// The derivative of the digamma function of the given `order`, for x >= 0.
XGRAD_INLINE Vec<double> positive_polygamma(int order, Vec<double> x) {
    const auto raise_to_order = [&](Vec<double> base) XGRAD_INLINED {
        Vec<double> power = 1;
        for (int i = 0; i < order; ++i) power = power * base;
        return power;
    };
    double factorial = 1;
    for (int factor = 2; factor <= order; ++factor) factorial *= factor;

    // Apply the recurrence until x is large enough for the asymptotic series.
    Vec<double> recurrence_sum = 0;
    for (Mask<double> should_increment = x < 12 + order; any(should_increment); should_increment = x < 12 + order) {
        const Vec<double> inverse = 1 / x;
        recurrence_sum =
            select(should_increment, fma(raise_to_order(inverse), inverse, recurrence_sum), recurrence_sum);
        x = select(should_increment, x + 1, x);
    }
    const Vec<double> inverse = 1 / x;
    const Vec<double> square = inverse * inverse;
    // Term k is B(2k) * (2k + n - 1)! / (2k)! / n! / x^2k, for the order n.
    constexpr std::array bernoulli{1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
    Vec<double> series = 0;
    unroll<bernoulli.size()>([&](auto reverse_index) XGRAD_INLINED {
        constexpr int k = int{bernoulli.size()} - reverse_index;
        const double growth = (k == 1 ? 1 : 2 * k + order - 2) * (2 * k + order - 1) * (1.0 / (2 * k * (2 * k - 1)));
        series = (series + std::get<k - 1>(bernoulli)) * (square * growth);
    });
    series = fma(inverse, 0.5, series);
    if (order == 0) return log(x) - series - recurrence_sum;
    return fma(raise_to_order(inverse), series + 1.0 / order, recurrence_sum) *
           (order % 2 == 0 ? -factorial : factorial);
}

/// The first lane of `orders` applies to all lanes.
XGRAD_INLINE Vec<double> polygamma(Vec<double> orders, Vec<double> x) {
    const auto order = static_cast<int>(to_native<double>(orders)[0]);
    const Mask<double> is_reflected = x <= 0;
    const Vec<double> value = positive_polygamma(order, select(is_reflected, 1 - x, x));
    return patch_lanes(value, is_reflected, primitives::scalar::reflected_polygamma, Vec<double>(order), x, value);
}

/// Computed in double, since digamma's terms cancel near its root.
XGRAD_INLINE Vec<float> polygamma(Vec<float> orders, Vec<float> x) {
    LaneArray<float> values(x);
    for (Index first = 0; first < lanes<float>; first += lanes<double>) {
        LaneArray<double> half;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        for (Index i = 0; i < lanes<double>; ++i) half.elements[i] = values.elements[first + i];
        half = LaneArray<double>(polygamma(Vec<double>(to_native<float>(orders)[0]), half.to_vec()));
        for (Index i = 0; i < lanes<double>; ++i) values.elements[first + i] = static_cast<float>(half.elements[i]);
    }
    return values.to_vec();
}

}  // namespace xg::detail::cpu::XGRAD_ISA
