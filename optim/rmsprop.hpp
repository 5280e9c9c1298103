#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xg::optim {

struct RMSpropOptions {
    double lr = 1e-2;
    /// The decay factor of the running mean square.
    double alpha = 0.99;
    double eps = 1e-8;
    /// L2 penalty: `weight_decay` times the weight is added to the gradient.
    double weight_decay = 0;
    double momentum = 0;
    /// Divides by the gradient's running standard deviation instead of its root mean square.
    bool centered = false;
};

/// Divides the gradient by the square root of its running mean square.
class RMSprop : public Optimizer {
public:
    explicit RMSprop(const std::vector<Variable>& parameters, const RMSpropOptions& options = {});

    void step(const Gradients& gradients) override;

private:
    static std::vector<Buffer> get_buffer_specs(const RMSpropOptions& options);

    double alpha_;
    double eps_;
    bool centered_;
};

}  // namespace xg::optim
