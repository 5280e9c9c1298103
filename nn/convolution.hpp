// Convolution layers, with PyTorch's default initialization.
#pragma once

#include <xgrad/autodiff/ops/convolution.hpp>
#include <xgrad/nn/module.hpp>

namespace xg::nn {

using xg::conv1d, xg::conv2d, xg::conv_transpose1d, xg::conv_transpose2d;

/// The fields of `ConvOptions`, plus `bias` and the parameters' `dtype`.
struct ConvLayerOptions {
    Extents stride = 1;
    Padding padding = 0;
    Extents dilation = 1;
    Index groups = 1;
    bool bias = true;
    DType dtype = f32;
};

/// The fields of `ConvTransposeOptions`, plus `bias` and the parameters' `dtype`.
struct ConvTransposeLayerOptions {
    Extents stride = 1;
    Extents padding = 0;
    Extents output_padding = 0;
    Index groups = 1;
    bool bias = true;
    Extents dilation = 1;
    DType dtype = f32;
};

/// The base class of the four convolution layers.
class Convolution : public Layer {
public:
    void members(Visitor& visit) override;

    Variable weight;  ///< (out, in / groups, kernel...), or if transposed (in, out / groups, kernel...)
    Variable bias;    ///< (out), or undefined

protected:
    Convolution(std::string_view name, Index in_channels, Index out_channels, const Shape& kernel_size,
                const ConvLayerOptions& options);
    Convolution(std::string_view name, Index in_channels, Index out_channels, const Shape& kernel_size,
                const ConvTransposeLayerOptions& options);

private:
    void initialize_parameters(const Shape& shape, Index out_channels, bool has_bias, DType dtype);
};

/// `conv1d` on (batch, in_channels, length).
class Conv1d : public Convolution {
public:
    Conv1d(Index in_channels, Index out_channels, Index kernel_size, const ConvLayerOptions& options = {});
    Tensor forward(const Tensor& x) override;

private:
    ConvOptions options_;
};

/// `conv2d` on (batch, in_channels, height, width).
class Conv2d : public Convolution {
public:
    Conv2d(Index in_channels, Index out_channels, Extents kernel_size, const ConvLayerOptions& options = {});
    Tensor forward(const Tensor& x) override;

private:
    ConvOptions options_;
};

/// `conv_transpose1d` on (batch, in_channels, length).
class ConvTranspose1d : public Convolution {
public:
    ConvTranspose1d(Index in_channels, Index out_channels, Index kernel_size,
                    const ConvTransposeLayerOptions& options = {});
    Tensor forward(const Tensor& x) override;

private:
    ConvTransposeOptions options_;
};

/// `conv_transpose2d` on (batch, in_channels, height, width).
class ConvTranspose2d : public Convolution {
public:
    ConvTranspose2d(Index in_channels, Index out_channels, Extents kernel_size,
                    const ConvTransposeLayerOptions& options = {});
    Tensor forward(const Tensor& x) override;

private:
    ConvTransposeOptions options_;
};

}  // namespace xg::nn
