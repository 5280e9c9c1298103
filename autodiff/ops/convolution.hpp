// Convolutions, with PyTorch's layouts: (batch, channels, length) in 1D, and (batch, channels, height, width) in 2D.
// The batch axis is optional.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/ops/extents.hpp>

namespace xg {

/// Zero padding on both sides: a number, {height, width}, "valid" for none, or "same" to keep the size at stride 1.
struct Padding {
    template <std::integral T>
    Padding(T value) : amounts(value) {}
    Padding(AnyInteger height, AnyInteger width) : amounts(height, width) {}
    Padding(Extents extents) : amounts(extents) {}
    template <std::size_t Size>
    Padding(const char (&name)[Size]) : same(is_same(name)) {}

    Extents amounts = 0;
    bool same = false;

private:
    static bool is_same(std::string_view name);
};

/// Each of the `groups` groups of channels is convolved independently.
struct ConvOptions {
    Extents stride = 1;
    Padding padding = 0;
    Extents dilation = 1;
    Index groups = 1;
};

/// `weight` is (out_channels, in_channels / groups, kernel...). `bias` is (out_channels), or undefined.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// The options of the convolution whose transpose is computed.
struct ConvTransposeOptions {
    Extents stride = 1;
    Extents padding = 0;
    /// Added to the end of each spatial axis of the output, whose size is ambiguous if `stride` exceeds 1.
    Extents output_padding = 0;
    Index groups = 1;
    Extents dilation = 1;
};

/// The gradient of a convolution with respect to its input. `weight` is (in_channels, out_channels / groups,
/// kernel...).
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

}  // namespace xg
