#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xg::optim {

struct SGDOptions {
    double lr = 1e-3;
    double momentum = 0;
    double dampening = 0;
    /// L2 penalty: `weight_decay` times the weight is added to the gradient.
    double weight_decay = 0;
    bool nesterov = false;
};

/// Stochastic gradient descent, with or without momentum.
class SGD : public Optimizer {
public:
    explicit SGD(const std::vector<Variable>& parameters, const SGDOptions& options = {});

    void step(const Gradients& gradients) override;

private:
    void check_group(const ParamGroup& group) const final;

    double dampening_;
    bool nesterov_;
};

}  // namespace xg::optim
