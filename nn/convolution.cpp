#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/convolution.hpp>
#include <xgrad/nn/weights.hpp>

#include <algorithm>

namespace xg::nn {
namespace {

using detail::get_optional_value;

void check_convolution(std::string_view name, Index in_channels, Index out_channels, const Shape& kernel_size,
                       Index groups) {
    if (in_channels < 1 || out_channels < 1)
        detail::fail(name, "in_channels and out_channels must be positive, not ", in_channels, " and ", out_channels);
    if (std::ranges::min(kernel_size) < 1) detail::fail(name, "kernel_size must be positive, not ", kernel_size);
    if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0) {
        detail::fail(name, "in_channels = ", in_channels, " and out_channels = ", out_channels,
                     " must be divisible by groups = ", groups);
    }
}

ConvOptions to_op_options(const ConvLayerOptions& options) {
    return {options.stride, options.padding, options.dilation, options.groups};
}

ConvTransposeOptions to_op_options(const ConvTransposeLayerOptions& options) {
    return {options.stride, options.padding, options.output_padding, options.groups, options.dilation};
}

}  // namespace

Convolution::Convolution(std::string_view name, Index in_channels, Index out_channels, const Shape& kernel_size,
                         const ConvLayerOptions& options) {
    check_convolution(name, in_channels, out_channels, kernel_size, options.groups);
    initialize_parameters(Shape{out_channels, in_channels / options.groups}.concat(kernel_size), out_channels,
                          options.bias, options.dtype);
}

Convolution::Convolution(std::string_view name, Index in_channels, Index out_channels, const Shape& kernel_size,
                         const ConvTransposeLayerOptions& options) {
    check_convolution(name, in_channels, out_channels, kernel_size, options.groups);
    initialize_parameters(Shape{in_channels, out_channels / options.groups}.concat(kernel_size), out_channels,
                          options.bias, options.dtype);
}

void Convolution::initialize_parameters(const Shape& shape, Index out_channels, bool has_bias, DType dtype) {
    detail::check_shape("Convolution", shape);
    const Index fan_in = shape.without_axis(0).numel();
    weight = detail::make_uniform_parameter(shape, fan_in, dtype);
    if (has_bias) bias = detail::make_uniform_parameter({out_channels}, fan_in, dtype);
}

void Convolution::members(Visitor& visit) {
    visit("weight", weight);
    visit("bias", bias);
}

Conv1d::Conv1d(Index in_channels, Index out_channels, Index kernel_size, const ConvLayerOptions& options)
    : Convolution("Conv1d", in_channels, out_channels, {kernel_size}, options), options_(to_op_options(options)) {}

Conv2d::Conv2d(Index in_channels, Index out_channels, Extents kernel_size, const ConvLayerOptions& options)
    : Convolution("Conv2d", in_channels, out_channels, {kernel_size.height, kernel_size.width}, options),
      options_(to_op_options(options)) {}

ConvTranspose1d::ConvTranspose1d(Index in_channels, Index out_channels, Index kernel_size,
                                 const ConvTransposeLayerOptions& options)
    : Convolution("ConvTranspose1d", in_channels, out_channels, {kernel_size}, options),
      options_(to_op_options(options)) {}

ConvTranspose2d::ConvTranspose2d(Index in_channels, Index out_channels, Extents kernel_size,
                                 const ConvTransposeLayerOptions& options)
    : Convolution("ConvTranspose2d", in_channels, out_channels, {kernel_size.height, kernel_size.width}, options),
      options_(to_op_options(options)) {}

Tensor Conv1d::forward(const Tensor& x) { return conv1d(x, weight, get_optional_value(bias), options_); }
Tensor Conv2d::forward(const Tensor& x) { return conv2d(x, weight, get_optional_value(bias), options_); }
Tensor ConvTranspose1d::forward(const Tensor& x) {
    return conv_transpose1d(x, weight, get_optional_value(bias), options_);
}
Tensor ConvTranspose2d::forward(const Tensor& x) {
    return conv_transpose2d(x, weight, get_optional_value(bias), options_);
}

}  // namespace xg::nn
