#include <xgrad/optim/line_search.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace xg::optim {
namespace {

/// Returns the minimizer in [lower, upper] of the cubic that interpolates the losses and derivatives at `a` and `b`, or
/// the midpoint if the cubic has no minimum.
double minimize_cubic(const LinePoint& a, const LinePoint& b, double lower, double upper) {
    const double step_difference = b.step_size - a.step_size;
    const double d1 = a.derivative + b.derivative - 3 * (b.loss - a.loss) / step_difference;
    const double d2 = std::copysign(std::sqrt(d1 * d1 - a.derivative * b.derivative), step_difference);
    const double minimum =
        b.step_size - step_difference * ((b.derivative + d2 - d1) / (b.derivative - a.derivative + 2 * d2));
    return std::isnan(minimum) ? (lower + upper) / 2 : std::clamp(minimum, lower, upper);
}

/// `bracket` increases the step size until an interval contains a minimum, and `zoom` narrows that interval.
class WolfeSearch {
public:
    WolfeSearch(const std::function<LinePoint(double)>& evaluate, const LinePoint& origin, SearchLimits limits)
        : evaluate_(evaluate), origin_(origin), limits_(limits) {}

    LinePoint bracket(double step_size) {
        LinePoint previous = origin_;
        LinePoint point = evaluate_(step_size);
        while (retry_count_ < limits_.max_retries) {
            if (!has_sufficient_decrease(point) || (retry_count_ > 1 && point.loss >= previous.loss))
                return zoom(previous, point);
            if (meets_curvature_condition(point)) return point;
            if (point.derivative >= 0) return zoom(previous, point);
            const double min_step_size = point.step_size + 0.01 * (point.step_size - previous.step_size);
            step_size = minimize_cubic(previous, point, min_step_size, 10 * point.step_size);
            previous = std::exchange(point, evaluate_retry(step_size));
        }
        return has_lower_loss(point, origin_) ? point : origin_;
    }

private:
    static bool has_lower_loss(const LinePoint& a, const LinePoint& b) {
        return std::isfinite(a.loss) && std::isfinite(a.derivative) && a.loss < b.loss;
    }
    bool has_sufficient_decrease(const LinePoint& point) const {
        return has_lower_loss(point, origin_) &&
               point.loss <= origin_.loss + 1e-4 * point.step_size * origin_.derivative;
    }
    bool meets_curvature_condition(const LinePoint& point) const {
        return std::abs(point.derivative) <= -0.9 * origin_.derivative;
    }

    LinePoint evaluate_retry(double step_size) {
        ++retry_count_;
        return evaluate_(step_size);
    }

    LinePoint zoom(LinePoint best, LinePoint other) {
        bool was_near_endpoint = false;
        while (true) {
            if (has_lower_loss(other, best)) std::swap(best, other);
            const double lower = std::min(best.step_size, other.step_size);
            const double upper = std::max(best.step_size, other.step_size);
            if (retry_count_ >= limits_.max_retries || upper - lower < limits_.min_interval) return best;

            // A trial point near an endpoint makes little progress, so two consecutive ones are not allowed.
            const double margin = 0.1 * (upper - lower);
            double step_size = minimize_cubic(best, other, lower, upper);
            const double endpoint_distance = std::min(upper - step_size, step_size - lower);
            was_near_endpoint = endpoint_distance < margin && endpoint_distance > 0 && !was_near_endpoint;
            if (!was_near_endpoint) step_size = std::clamp(step_size, lower + margin, upper - margin);

            LinePoint point = evaluate_retry(step_size);
            if (!has_sufficient_decrease(point) || point.loss >= best.loss) {
                other = std::move(point);
                continue;
            }
            if (meets_curvature_condition(point)) return point;
            if (point.derivative * (other.step_size - best.step_size) >= 0) other = best;
            best = std::move(point);
        }
    }

    const std::function<LinePoint(double)>& evaluate_;
    const LinePoint& origin_;
    SearchLimits limits_;
    Index retry_count_ = 0;
};

}  // namespace

LinePoint search_strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& origin,
                              double initial_step_size, SearchLimits limits) {
    return WolfeSearch(evaluate, origin, limits).bracket(initial_step_size);
}

}  // namespace xg::optim
