#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xg::optim {

struct AdagradOptions {
    double lr = 1e-2;
    /// After `n` steps the learning rate is divided by `1 + n * lr_decay`.
    double lr_decay = 0;
    /// L2 penalty: `weight_decay` times the weight is added to the gradient.
    double weight_decay = 0;
    double initial_accumulator_value = 0;
    double eps = 1e-10;
};

/// Divides the gradient by the square root of the sum of all its past squares.
class Adagrad : public Optimizer {
public:
    explicit Adagrad(const std::vector<Variable>& parameters, const AdagradOptions& options = {});

    void step(const Gradients& gradients) override;

private:
    void check_group(const ParamGroup& group) const final;

    double lr_decay_;
    double eps_;
};

}  // namespace xg::optim
