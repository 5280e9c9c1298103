#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xg::optim {

struct AdamOptions {
    double lr = 1e-3;
    std::array<double, 2> betas{0.9, 0.999};
    double eps = 1e-8;
    /// L2 penalty: `weight_decay` times the weight is added to the gradient.
    double weight_decay = 0;
    /// Uses the maximum of all past second moments instead of the latest.
    bool amsgrad = false;
    /// Applies weight decay as AdamW does.
    bool decoupled_weight_decay = false;
};

/// Divides the gradient's running mean by the square root of its running mean square.
class Adam : public Optimizer {
public:
    explicit Adam(const std::vector<Variable>& parameters, const AdamOptions& options = {})
        : Adam("Adam", parameters, options) {}

    void step(const Gradients& gradients) override;

protected:
    Adam(std::string_view name, const std::vector<Variable>& parameters, const AdamOptions& options);

private:
    static std::vector<Buffer> get_buffer_specs(const AdamOptions& options);
    void check_group(const ParamGroup& group) const final;

    double beta2_;
    double eps_;
    bool amsgrad_;
    bool decoupled_;
};

struct AdamWOptions {
    double lr = 1e-3;
    std::array<double, 2> betas{0.9, 0.999};
    double eps = 1e-8;
    /// Each step multiplies the weight by `1 - lr * weight_decay`, independently of its gradient.
    double weight_decay = 1e-2;
    bool amsgrad = false;
};

/// Adam with decoupled weight decay.
class AdamW : public Adam {
public:
    explicit AdamW(const std::vector<Variable>& parameters, const AdamWOptions& options = {})
        : Adam("AdamW", parameters,
               {options.lr, options.betas, options.eps, options.weight_decay, options.amsgrad, true}) {}
};

}  // namespace xg::optim
