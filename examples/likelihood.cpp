// Fits a survival model by maximum likelihood, with standard errors from the Hessian.
//
// Coated and uncoated parts have exponential lifetimes, right-censored at the end of the study. This model has a
// closed-form estimate to check against, but the method applies to any differentiable likelihood.
#include <xgrad/xgrad.hpp>

#include <print>

int main() {
    xg::manual_seed(0);
    constexpr int part_count = 1000;
    constexpr double study_duration = 3;
    const xg::Tensor coated = (xg::arange(part_count) < part_count / 2).to(xg::f64);
    // theta is (log rate of uncoated parts, effect of coating on the log rate).
    const auto compute_log_rate = [&](const xg::Tensor& theta) {
        return xg::select(theta, 0, 0) + xg::select(theta, 0, 1) * coated;
    };
    const xg::Tensor true_theta = xg::tensor({-0.5, -0.8});
    const xg::Tensor lifetime = -xg::log1p(-xg::rand({part_count}, xg::f64)) / xg::exp(compute_log_rate(true_theta));
    const xg::Tensor failed = lifetime < study_duration;
    const xg::Tensor observed_time = xg::minimum(lifetime, study_duration);

    const auto negative_log_likelihood = [&](const xg::Tensor& theta) {
        const xg::Tensor eta = compute_log_rate(theta);
        return xg::sum(xg::exp(eta) * observed_time - failed * eta);
    };

    // Newton's method. The inverse of the Hessian at the minimum is the covariance of the estimate.
    const auto gradient = xg::grad(negative_log_likelihood);
    const auto hessian = xg::hessian(negative_log_likelihood);
    xg::Tensor theta = xg::zeros({2}, xg::f64);
    for (int step = 0; step < 10; ++step) theta -= xg::solve(hessian(theta), gradient(theta));
    const xg::Tensor standard_errors = xg::sqrt(xg::diag(xg::solve(hessian(theta), xg::eye(2, xg::f64))));

    // Closed form: a group's rate is its failure count over its observed time, and var(log rate) = 1 / failure count.
    const xg::Tensor groups = xg::stack({1 - coated, coated});
    const xg::Tensor failure_counts = xg::matmul(groups, failed);
    const xg::Tensor contrasts = xg::tensor({{1.0, 0.0}, {-1.0, 1.0}});
    const xg::Tensor exact_theta = xg::matmul(contrasts, xg::log(failure_counts / xg::matmul(groups, observed_time)));
    const xg::Tensor exact_standard_errors = xg::sqrt(xg::matmul(xg::square(contrasts), 1 / failure_counts));

    for (int i = 0; i < 2; ++i) {
        const auto get_element = [&](const xg::Tensor& values) { return xg::select(values, 0, i).item(); };
        std::println("{:8} {:.6f} +- {:.6f}   closed form {:.6f} +- {:.6f}   true value {}",
                     i == 0 ? "log rate" : "coating", get_element(theta), get_element(standard_errors),
                     get_element(exact_theta), get_element(exact_standard_errors), get_element(true_theta));
    }
    constexpr xg::CloseOptions tolerance{.rtol = 1e-10, .atol = 0};
    return xg::allclose(theta, exact_theta, tolerance) &&
                   xg::allclose(standard_errors, exact_standard_errors, tolerance)
               ? 0
               : 1;
}
