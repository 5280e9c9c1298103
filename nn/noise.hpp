#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// If `training`, adds Gaussian noise with mean 0 and standard deviation `stddev` to each element.
Tensor gaussian_noise(const Tensor& x, double stddev, bool training = true);

/// Applies `gaussian_noise` in training mode, and is the identity in eval mode.
class GaussianNoise : public Layer {
public:
    explicit GaussianNoise(double stddev);
    Tensor forward(const Tensor& x) override { return gaussian_noise(x, stddev_, is_training()); }
    bool depends_on_mode() const override { return stddev_ > 0; }

private:
    double stddev_;
};

}  // namespace xg::nn
