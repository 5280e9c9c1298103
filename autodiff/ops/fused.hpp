// Fused activations, losses and optimizer updates, each of which is one elementwise loop. nn/ and optim/ use them.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

/// (a - b)^2.
Tensor squared_error(const Tensor& a, const Tensor& b);
/// The binary cross-entropy of `sigmoid(logit)` and `target`, computed without overflow.
Tensor logistic_loss(const Tensor& logit, const Tensor& target);
/// The exact GELU: `x` times the standard normal CDF at `x`.
Tensor normal_gate(const Tensor& x);
/// The Huber loss: error^2 / 2 where |error| <= delta, and linear beyond.
Tensor huber(const Tensor& error, double delta);
/// `x` above zero, and `negative_slope * x` elsewhere.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `x * sigmoid(x)`.
Tensor silu(const Tensor& x);
/// `x * scale` where the boolean `mask` is true, and `x * 0` elsewhere.
Tensor masked_scale(const Tensor& x, const Tensor& mask, double scale);

/// One SGD step, with PyTorch's formulas. Construct one per step, and apply it to every weight of `dtype`.
/// A Variable is updated in place unless another tensor references its old value. Subnormal results are flushed to
/// zero, so steps don't slow down as momentum decays.
class SgdStep {
public:
    struct Settings {
        double lr;
        double momentum = 0;
        double dampening = 0;
        double weight_decay = 0;
        bool nesterov = false;
    };

    SgdStep(const Settings& settings, DType dtype);
    /// `velocity` is used only with momentum.
    void operator()(const Variable& weight, const Variable& velocity, const Tensor& gradient) const;

private:
    bool has_momentum_;
    Tensor coefficients_;
};

/// One Adam or AdamW step. It is used like `SgdStep`.
class AdamStep {
public:
    struct Settings {
        double lr;
        double beta1;
        double beta2;
        double eps;
        double weight_decay = 0;
        /// Applies weight decay to the weight, as AdamW does, instead of adding it to the gradient.
        bool decoupled = false;
        /// The 1-based step number, for bias correction.
        Index step = 1;
    };

    AdamStep(const Settings& settings, DType dtype);
    void operator()(const Variable& weight, const Variable& mean, const Variable& mean_square,
                    const Tensor& gradient) const;
    /// AMSGrad, which normalizes by `max_mean_square`, the running maximum of `mean_square`.
    void operator()(const Variable& weight, const Variable& mean, const Variable& mean_square,
                    const Variable& max_mean_square, const Tensor& gradient) const;

private:
    Tensor coefficients_;
};

/// One RMSprop or Adagrad step. It is used like `SgdStep`.
class RmsStep {
public:
    struct Settings {
        double lr;
        /// The decay and the gradient's weight: `mean_square = kept * mean_square + added * gradient^2`.
        double kept;
        double added;
        double eps;
        double weight_decay = 0;
        double momentum = 0;
    };

    RmsStep(const Settings& settings, DType dtype);
    /// The update is centered if `mean` is defined. `velocity` is used only with momentum.
    void operator()(const Variable& weight, const Variable& mean_square, const Variable& mean, const Variable& velocity,
                    const Tensor& gradient) const;

private:
    bool has_momentum_;
    Tensor coefficients_;
};

}  // namespace xg
