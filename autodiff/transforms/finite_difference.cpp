#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/transforms/finite_difference.hpp>

#include <cmath>
#include <limits>

namespace xg::detail {
namespace {

/// Inputs up to this size are checked element by element, and larger ones along random directions.
constexpr std::size_t max_elementwise_check_size = 16;

double get_step_scale(double x) { return std::isfinite(x) ? std::max(1.0, std::abs(x)) : 1; }

}  // namespace

Tensor make_random_weights(const Shape& shape, const Generator& generator) {
    const Tensor centered = 2 * rand(shape, generator, f64) - 1;
    return where(centered < 0, centered - 0.5, centered + 0.5);
}

FiniteDifferenceCheck::FiniteDifferenceCheck(const GradcheckOptions& options, Evaluate evaluate, Values point,
                                             Values gradient, const Values& weights, const Generator& generator)
    : options_(options),
      evaluate_(std::move(evaluate)),
      point_(std::move(point)),
      gradient_(std::move(gradient)),
      weights_(weights),
      generator_(generator) {
    if (point_.size() > max_elementwise_check_size) {
        check_range(0, point_.size());
        return;
    }
    for (std::size_t index = 0; index < point_.size(); ++index) check_range(index, 1);
}

FiniteDifferenceCheck::DifferenceQuotient FiniteDifferenceCheck::compute_quotient(const Values& low, const Values& high,
                                                                                  double distance) const {
    // Subtracting before summing excludes unchanged outputs, including infinite ones, from the sum and its error.
    double difference = 0;
    double sum_of_squares = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
        if (high[i] == low[i]) continue;
        difference += weights_[i] * (high[i] - low[i]);
        sum_of_squares += high[i] * high[i];
    }
    return {difference / distance, 8 * std::numeric_limits<double>::epsilon() * std::sqrt(sum_of_squares) / distance};
}

FiniteDifferenceCheck::Values FiniteDifferenceCheck::evaluate_perturbed(std::size_t first,
                                                                        std::span<const double> direction,
                                                                        double step) {
    Values point = point_;
    for (std::size_t i = 0; i < direction.size(); ++i) point[first + i] += step * direction[i];
    return evaluate_(point);
}

bool FiniteDifferenceCheck::is_within_tolerance(double analytic, DifferenceQuotient numeric) const {
    const double tolerance = options_.atol + options_.rtol * std::abs(numeric.value) + numeric.rounding_error;
    return std::isfinite(tolerance) && std::abs(analytic - numeric.value) <= tolerance;
}

void FiniteDifferenceCheck::check_range(std::size_t first, std::size_t count) {
    if (first_mismatch || kinks.size() >= max_kink_count) return;
    if (count == 1) return check_element(first);
    if (is_projection_correct(first, count)) return;
    check_range(first, count / 2);
    check_range(first + count / 2, count - count / 2);
}

/// The tolerance is much tighter than for one element, so that the sum cannot mask an error. A false positive only
/// causes a bisection.
bool FiniteDifferenceCheck::is_projection_correct(std::size_t first, std::size_t count) {
    Values direction = to_vector<double>(make_random_weights({count}, generator_));
    double analytic = 0;
    double sum_of_squares = 0;
    for (std::size_t i = 0; i < count; ++i) {
        direction[i] *= get_step_scale(point_[first + i]);
        const double term = direction[i] * gradient_[first + i];
        analytic += term;
        sum_of_squares += term * term;
    }
    const double tolerance =
        options_.atol + options_.rtol / 100 * std::sqrt(sum_of_squares / static_cast<double>(count));
    // The shorter step is less likely to cross a kink.
    return std::ranges::any_of(std::array{options_.eps, options_.eps / 30}, [&](double step) {
        const DifferenceQuotient numeric = compute_quotient(evaluate_perturbed(first, direction, -step),
                                                            evaluate_perturbed(first, direction, step), 2 * step);
        return std::isfinite(tolerance + numeric.rounding_error) &&
               std::abs(analytic - numeric.value) <= tolerance + numeric.rounding_error;
    });
}

void FiniteDifferenceCheck::check_element(std::size_t index) {
    constexpr std::array unit_direction{1.0};
    const double analytic = gradient_[index];
    const auto compute_central_quotient = [&](double step) {
        return compute_quotient(evaluate_perturbed(index, unit_direction, -step),
                                evaluate_perturbed(index, unit_direction, step), 2 * step);
    };
    // A longer step reduces the rounding error, and a shorter one avoids a nearby kink or pole.
    const double step = options_.eps * get_step_scale(point_[index]);
    const DifferenceQuotient initial = compute_central_quotient(step);
    if (is_within_tolerance(analytic, initial)) return;
    for (const double other_step : {step * 30, step / 30, step / 1000, options_.eps * std::abs(point_[index])}) {
        if (other_step == 0) continue;
        const DifferenceQuotient numeric = compute_central_quotient(other_step);
        const bool is_informative =
            numeric.rounding_error < std::abs(analytic - initial.value) / 10 || !std::isfinite(initial.value);
        if (is_informative && is_within_tolerance(analytic, numeric)) return;
    }

    // The gap between the one-sided quotients shrinks with the step, except at a kink or a discontinuity.
    const Values unperturbed = evaluate_(point_);
    const auto compute_one_sided_gap = [&](double step_size) {
        const DifferenceQuotient left =
            compute_quotient(evaluate_perturbed(index, unit_direction, -step_size), unperturbed, step_size);
        const DifferenceQuotient right =
            compute_quotient(unperturbed, evaluate_perturbed(index, unit_direction, step_size), step_size);
        return std::abs(right.value - left.value) - left.rounding_error - right.rounding_error;
    };
    const double short_step_gap = compute_one_sided_gap(step / 30);
    const bool is_kink =
        short_step_gap > compute_one_sided_gap(step) / 3 && short_step_gap > std::abs(analytic - initial.value) / 10;
    // At the midpoint of a discontinuity they are equal, but the central quotient grows as the step shrinks.
    const DifferenceQuotient short_step_quotient = compute_central_quotient(step / 30);
    const bool is_discontinuity = std::abs(short_step_quotient.value) - short_step_quotient.rounding_error >
                                  3 * (std::abs(initial.value) + std::abs(analytic));
    const Mismatch mismatch{static_cast<Index>(index), analytic, initial.value};
    if (is_kink || is_discontinuity) {
        kinks.push_back(mismatch);
    } else {
        first_mismatch = mismatch;
    }
}

}  // namespace xg::detail
