#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);
/// Drops entire channels of (batch, channels, height, width), since adjacent pixels are strongly correlated.
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);

/// Applies `dropout` in training mode, and is the identity in eval mode.
class Dropout : public Layer {
public:
    explicit Dropout(double p = 0.5);
    Tensor forward(const Tensor& x) override { return dropout(x, p_, is_training()); }
    bool depends_on_mode() const override { return p_ > 0; }

protected:
    double p() const { return p_; }

private:
    double p_;
};

/// Applies `dropout2d` in training mode, and is the identity in eval mode.
class Dropout2d : public Dropout {
public:
    using Dropout::Dropout;
    Tensor forward(const Tensor& x) override { return dropout2d(x, p(), is_training()); }
};

}  // namespace xg::nn
