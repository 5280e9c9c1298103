// The polygamma function, which CUDA's math library lacks.
namespace xg::kernels {

/// For x > 0. Applies the recurrence until x >= 12 + order, where the asymptotic series reaches double precision.
inline double compute_positive_polygamma(int order, double x) {
    double recurrence_sum = 0;
    for (; x < 12 + order; ++x) recurrence_sum += ::pow(x, -1.0 - order);
    const double bernoulli[]{1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
    double series = 0.5 / x;
    double factor = 1;
    for (int k = 1; k <= 7; ++k) {
        factor *= (k == 1 ? 1 : 2 * k + order - 2) * (2 * k + order - 1) / (2 * k * (2 * k - 1) * x * x);
        series += bernoulli[k - 1] * factor;
    }
    if (order == 0) return ::log(x) - series - recurrence_sum;
    return (::pow(x, -1.0 * order) * (series + 1.0 / order) + recurrence_sum) * ::tgamma(order + 1.0) *
           (order % 2 == 0 ? -1 : 1);
}

/// The derivative of pi * cot(pi * x) of the given `order`, from the Taylor coefficients of c' = -pi * (1 + c^2).
inline double compute_cotangent_derivative(int order, double x) {
    constexpr int max_order = 30;
    if (order > max_order) return ::nan("");
    double coefficients[max_order + 1]{1 / ::tan(std::numbers::pi * (x - ::round(x)))};
    for (int next = 1; next <= order; ++next) {
        double square = next == 1 ? 1 : 0;
        for (int i = 0; i < next; ++i) square += coefficients[i] * coefficients[next - 1 - i];
        coefficients[next] = -std::numbers::pi * square / next;
    }
    return std::numbers::pi * ::tgamma(order + 1.0) * coefficients[order];
}

template <class T>
Lane<T> polygamma(Lane<T> order_lane, Lane<T> argument) {
    const int order = static_cast<int>(order_lane.value);
    const double x = argument.value;
    if (!(x <= 0)) return compute_positive_polygamma(order, x);
    if (x == ::floor(x)) return order % 2 == 1 ? std::numeric_limits<double>::infinity() : x == 0 ? -1 / x : ::nan("");
    return (order % 2 == 0 ? 1 : -1) * compute_positive_polygamma(order, 1 - x) -
           compute_cotangent_derivative(order, x);
}

}  // namespace xg::kernels
