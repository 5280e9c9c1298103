// Resizing of signals (batch, channels, length) and images (batch, channels, height, width).
#pragma once

#include <xgrad/autodiff/ops/extents.hpp>
#include <xgrad/nn/module.hpp>

namespace xg {

/// `linear` is for signals, and `bilinear` for images.
enum class Interpolation : std::uint8_t { nearest, linear, bilinear };

/// One factor for every axis, or {height, width}.
struct ScaleFactor {
    ScaleFactor(double factor) : ScaleFactor(factor, factor) {}
    ScaleFactor(double rows, double columns) : height(rows), width(columns) {}

    double height;
    double width;
};

/// Set exactly one of `size` and `scale_factor`.
struct InterpolateOptions {
    Extents size = 0;
    /// The output size is the input size times this factor, rounded down.
    ScaleFactor scale_factor = 0;
    Interpolation mode = Interpolation::nearest;
    /// Aligns the centers of the corner pixels instead of their outer edges. It is invalid with `nearest`.
    bool align_corners = false;
};

/// Upsamples or downsamples `x`, without antialiasing.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

namespace nn {

using xg::interpolate, xg::Interpolation;

/// `interpolate` as a layer.
class Upsample : public Layer {
public:
    explicit Upsample(const InterpolateOptions& options) : options_(options) {}
    Tensor forward(const Tensor& x) override { return interpolate(x, options_); }

private:
    InterpolateOptions options_;
};

}  // namespace nn
}  // namespace xg
