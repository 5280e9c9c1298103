// Data augmentation. Each row of a batch is transformed independently.
#pragma once

#include <xgrad/autodiff/ops/random.hpp>

namespace xg::train {

/// `x` plus Gaussian noise.
Tensor add_noise(const Tensor& x, double stddev, const Generator& generator = default_generator());

/// Translates each image of (count, ..., height, width) by up to `pixels` along each axis, and pads with zeros.
Tensor random_shift(const Tensor& images, Index pixels, const Generator& generator = default_generator());

/// Options of `random_flip`.
struct FlipOptions {
    double p = 0.5;
    /// The axis to reverse: -1 mirrors left and right, and -2 top and bottom.
    Index dim = -1;
};

/// Mirrors each row of `images` with probability `p`.
Tensor random_flip(const Tensor& images, FlipOptions options = {}, const Generator& generator = default_generator());

}  // namespace xg::train
