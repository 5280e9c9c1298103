#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <functional>

namespace xg::optim {

/// The loss, directional derivative and gradient at `step_size` along the search direction.
struct LinePoint {
    double step_size;
    double loss;
    double derivative;
    Tensor gradient;
};

struct SearchLimits {
    /// The maximum number of evaluations after the first.
    Index max_retries;
    /// The search ends when its interval is narrower than this.
    double min_interval;
};

/// Searches a descent direction from `origin` for a point that meets the strong Wolfe conditions. If it finds none, it
/// returns a point whose loss is at most that of `origin`. A non-finite loss or derivative counts as too long a step.
LinePoint search_strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& origin,
                              double initial_step_size, SearchLimits limits);

}  // namespace xg::optim
