#pragma once

#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/sequential.hpp>

namespace xg::nn {

/// Options of `MLP`. `bias` and `dtype` apply to every `Linear` layer.
struct MLPOptions {
    /// Follows every hidden layer: a layer without Variables, such as `GELU()`, or a callable, such as `xg::tanh`.
    AnyLayer activation = ReLU();
    /// Puts a `BatchNorm1d` before each activation.
    bool batch_norm = false;
    /// The dropout probabilities of the input and of the hidden units. A value of 0 omits the `Dropout` layer.
    double input_dropout = 0;
    double dropout = 0;
    bool bias = true;
    DType dtype = f32;
};

/// A multilayer perceptron: the `Sequential` of dense layers between these widths, such as {784, 256, 10}.
/// The last layer is linear.
class MLP : public Sequential {
public:
    explicit MLP(const std::vector<Index>& widths, const MLPOptions& options = {});
};

}  // namespace xg::nn
