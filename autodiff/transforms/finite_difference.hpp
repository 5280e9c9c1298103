// Compares the gradient of a weighted sum of a function's outputs with finite differences, for one input.
#pragma once

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>

#include <span>

namespace xg::detail {

/// Random signs with magnitudes in [0.5, 1.5], so that every element contributes to a projection onto them.
Tensor make_random_weights(const Shape& shape, const Generator& generator);

/// The constructor runs the check, and stores the outcome in `first_mismatch` and `kinks`.
class FiniteDifferenceCheck {
public:
    using Values = std::vector<double>;
    /// Maps the flattened input to the function's flattened output.
    using Evaluate = std::function<Values(const Values&)>;

    struct Mismatch {
        Index index;
        double analytic;
        double numeric;
    };

    /// The check stops after this many non-differentiable points.
    static constexpr std::size_t max_kink_count = 200;

    /// `gradient` is the analytic gradient of `dot(weights, evaluate(point))`.
    FiniteDifferenceCheck(const GradcheckOptions& options, Evaluate evaluate, Values point, Values gradient,
                          const Values& weights, const Generator& generator);

    std::optional<Mismatch> first_mismatch;
    std::vector<Mismatch> kinks;

private:
    struct DifferenceQuotient {
        double value;
        double rounding_error;  ///< an estimated bound on the rounding error of `value`
    };

    /// The difference quotient of the weighted sum, from the outputs at two points that are `distance` apart.
    DifferenceQuotient compute_quotient(const Values& low, const Values& high, double distance) const;
    /// The output after adding `step * direction` to the input elements from index `first` on.
    Values evaluate_perturbed(std::size_t first, std::span<const double> direction, double step);
    bool is_within_tolerance(double analytic, DifferenceQuotient numeric) const;

    /// Checks a random directional derivative over the range, and bisects the range if it is wrong.
    void check_range(std::size_t first, std::size_t count);
    bool is_projection_correct(std::size_t first, std::size_t count);
    void check_element(std::size_t index);

    const GradcheckOptions& options_;
    Evaluate evaluate_;
    Values point_;
    Values gradient_;
    const Values& weights_;
    const Generator& generator_;
};

}  // namespace xg::detail
