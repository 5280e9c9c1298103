#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// Normalizes the trailing axes, which must match `normalized_shape`, to mean 0 and variance 1, and then applies
/// `weight` and `bias`. Each has shape `normalized_shape` or is undefined.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

/// `eps` is added to the variance.
struct LayerNormOptions {
    double eps = 1e-5;
    /// Learns a scale, and with `bias` a shift.
    bool elementwise_affine = true;
    bool bias = true;
    DType dtype = f32;
};

/// Normalizes each row by its own mean and variance, in both training and eval mode.
class LayerNorm : public Layer {
public:
    explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
    template <Integer T>
    explicit LayerNorm(T feature_count, const LayerNormOptions& options = {})
        : LayerNorm(Shape{feature_count}, options) {}

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

    Variable weight;  ///< of the normalized shape, or undefined
    Variable bias;    ///< of the normalized shape, or undefined

private:
    Shape shape_;
    double eps_;
};

}  // namespace xg::nn
