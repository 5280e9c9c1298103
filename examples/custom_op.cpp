// Defines a custom op, the Lambert W function (the solution w of w * exp(w) = x), and checks its derivatives.
#include <xgrad/xgrad.hpp>

#include <cmath>
#include <iostream>

namespace {

/// Computes W(x) for x >= 0 by Newton's method.
double compute_lambert_w(double x) {
    double w = std::log1p(x);
    for (int step = 0; step < 20; ++step) w -= (w - x * std::exp(-w)) / (1 + w);
    return w;
}

/// The forward function may be arbitrary C++: the tape does not record its body.
xg::Tensor forward(const xg::Tensor& x) {
    xt::xarray<double> values = xg::to_xarray<double>(x);
    for (double& value : values) value = compute_lambert_w(value);
    return xg::tensor(std::move(values), x.dtype());
}

/// dW/dx = exp(-w) / (1 + w). It uses differentiable ops, so higher-order derivatives work too.
xg::Tensor backward(const xg::Tensor& upstream, const xg::Tensor& w, const xg::Tensor& /*x*/) {
    return upstream * xg::exp(-w) / (1 + w);
}

/// Omits the denominator, to show what `gradcheck` reports.
xg::Tensor incorrect_backward(const xg::Tensor& upstream, const xg::Tensor& w, const xg::Tensor& /*x*/) {
    return upstream * xg::exp(-w);
}

}  // namespace

int main() {
    const auto lambert_w = xg::custom_op("lambert_w", forward, backward);
    const xg::Tensor x = xg::tensor({0.0, 1.0, 10.0});
    std::cout << "W(x) = " << lambert_w(x) << '\n';

    const xg::GradcheckReport correct_report = xg::gradcheck({.order = 3}, lambert_w, x);
    const xg::GradcheckReport incorrect_report =
        xg::gradcheck(xg::custom_op("lambert_w", forward, incorrect_backward), x);
    std::cout << "correct backward:   " << correct_report << "\nincorrect backward: " << incorrect_report << '\n';
    return correct_report && incorrect_report.wrong ? 0 : 1;
}
