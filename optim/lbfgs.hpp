#pragma once

#include <xgrad/optim/optimizer.hpp>

#include <functional>

namespace xg::optim {

/// How an iteration chooses its step size: the learning rate, or a line search for the strong Wolfe conditions.
enum class LineSearch : std::uint8_t { none, strong_wolfe };

struct LBFGSOptions {
    double lr = 1;
    /// The maximum number of iterations per `step`.
    Index max_iter = 20;
    /// A `step` starts no iteration after this many evaluations. The default is 1.25 * `max_iter`.
    std::optional<Index> max_eval{};
    /// A `step` ends when the largest gradient magnitude is at most this.
    double tolerance_grad = 1e-7;
    /// A `step` ends when the loss, or every weight, changes by less than this.
    double tolerance_change = 1e-9;
    Index history_size = 100;
    LineSearch line_search_fn = LineSearch::none;
};

/// A quasi-Newton method for smooth full-batch losses. It supports one parameter group, without momentum or weight
/// decay.
class LBFGS : public Optimizer {
public:
    explicit LBFGS(const std::vector<Variable>& parameters, const LBFGSOptions& options = {});

    /// Runs up to `max_iter` iterations on the loss that `closure` returns, which it records on its own tape. Returns
    /// the initial loss. After an exception, the weights are those of the last completed iteration.
    Tensor step(const std::function<Tensor()>& closure);
    /// Always throws, since L-BFGS requires a closure.
    void step(const Gradients& gradients) override;

    State state() const override;
    void load_state(const State& state) override;

private:
    /// A correction pair (s, y) over the flattened parameters.
    struct Correction {
        Tensor step;
        /// The change in the gradient across `step`.
        Tensor gradient_change;
        /// dot(`step`, `gradient_change`)
        Tensor curvature;
    };
    struct History {
        std::vector<Correction> corrections;
        /// The latest step and the gradient at its start. Both are undefined before the first iteration.
        Tensor step;
        Tensor gradient;
    };

    void check_group(const ParamGroup& group) const final;
    /// Appends the correction pair of the latest step, given the `gradient` at its end.
    void update_history(History& history, const Tensor& gradient) const;
    /// The two-loop recursion: -`gradient` times the inverse Hessian that `corrections` approximate.
    static Tensor compute_direction(const std::vector<Correction>& corrections, const Tensor& gradient);

    LBFGSOptions options_;
    History history_;
};

}  // namespace xg::optim
