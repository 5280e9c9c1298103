// The optimization problem of tests/reference/optimizers.py.
#pragma once

#include "support/checks.hpp"
#include "support/states.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/optim/optimizer.hpp>

#include <cmath>
#include <memory>

namespace xg::test {

struct TwoWeights {
    explicit TwoWeights(DType dtype = f64) : u(tensor({0.5, -1.25}, dtype)), v(tensor({1.5, 0.75}, dtype)) {}

    Tensor get_flat_weights() const { return cat({u, v}); }
    /// The target depends on `step`, and every third step does not use `v`.
    Gradients compute_gradients(int step) const {
        Tape tape;
        const Tensor loss = square(u - std::cos(step / 5.0));
        return tape.gradient(sum(step % 3 == 0 ? loss : loss + square(v - sin(u))), std::vector{u, v});
    }

    Variable u;
    Variable v;
};

using OptimizerFactory = std::function<std::unique_ptr<optim::Optimizer>(const Variable&)>;

template <class Optimizer, class Options>
OptimizerFactory make_optimizer_factory(const Options& options) {
    return [=](const Variable& weight) { return std::make_unique<Optimizer>(std::vector{weight}, options); };
}

/// The two weights and an optimizer with one parameter group for each.
struct OptimizerProblem : TwoWeights {
    explicit OptimizerProblem(const OptimizerFactory& make, DType dtype = f64) : TwoWeights(dtype), optimizer(make(u)) {
        optimizer->add_param_group({v}, {.lr = 0.03, .weight_decay = 0.2});
    }

    void step(int step_index) const { optimizer->step(compute_gradients(step_index)); }
    void copy_weights_from(const TwoWeights& other) const {
        u.assign(other.u);
        v.assign(other.v);
    }

    std::unique_ptr<optim::Optimizer> optimizer;
};

/// `state` with one entry set, or removed if `value` is undefined.
inline State with_entry(State state, const std::string& name, const Tensor& value) {
    state[name] = value;
    if (!value.defined()) state.erase(name);
    return state;
}

}  // namespace xg::test
