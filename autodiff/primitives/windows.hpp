// Convolution and pooling over (batch, channels, height, width). The gradients of each primitive are primitives of
// the same family.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

struct WindowPrimitive : Standalone {
    using Params = ConvParams;
};

/// Inputs: (input, output gradient). Output: the gradient of the weight, of shape
/// (out_channels, in_channels / groups, height, width).
struct ConvBackwardWeight : WindowPrimitive {
    static constexpr auto name = "conv_backward_weight";
    static constexpr unsigned saved_mask = save_first | save_second;
    static Tensor apply(const ConvParams& params, const Shape& shape, const Tensor& input,
                        const Tensor& output_gradient);
    static Tensor gradient(const BackwardContext& context);
};

/// Inputs: (input, weight, optional bias).
struct Conv : WindowPrimitive {
    static constexpr auto name = "conv";
    static constexpr unsigned saved_mask = save_first | save_second;
    static Tensor gradient(const BackwardContext& context);
};

/// Inputs: (output gradient, weight, optional bias). Output: the gradient of the input, a transposed convolution.
struct ConvBackwardInput : WindowPrimitive {
    static constexpr auto name = "conv_backward_input";
    static constexpr unsigned saved_mask = save_first | save_second;
    static Tensor gradient(const BackwardContext& context);
};

/// Inputs: (input, optional values). Output: the element of `values`, or else of `input`, at each window's argmax.
struct MaxPool : WindowPrimitive {
    static constexpr auto name = "max_pool";
    static constexpr unsigned saved_mask = save_first;
    static Tensor gradient(const BackwardContext& context);
};

/// Inputs: (input, output gradient). Output: zeros, with each gradient element added at its window's argmax.
struct MaxPoolBackward : WindowPrimitive {
    static constexpr auto name = "max_pool_backward";
    static constexpr unsigned saved_mask = save_first;
    static constexpr unsigned constant_inputs = 0b01;
    static Tensor gradient(const BackwardContext& context);
};

struct SumPool : WindowPrimitive {
    static constexpr auto name = "sum_pool";
    static Tensor gradient(const BackwardContext& context);
};

/// Zeros, with each input element added to every position of its window.
struct SumPoolBackward : WindowPrimitive {
    static constexpr auto name = "sum_pool_backward";
    static Tensor gradient(const BackwardContext& context);
};

}  // namespace xg::primitives
