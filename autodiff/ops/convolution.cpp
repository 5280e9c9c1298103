#include <xgrad/autodiff/ops/convolution.hpp>
#include <xgrad/autodiff/ops/window.hpp>
#include <xgrad/autodiff/primitives/windows.hpp>

namespace xg {

using namespace primitives;

namespace {

/// The weight of the transposed convolution that equals a stride-1 convolution with `weight_4d`.
Tensor make_transposed_weight(const Tensor& weight_4d, Index groups) {
    const Shape kernel = weight_4d.shape().part(2, 4);
    const Tensor by_group =
        reshape(weight_4d, Shape{groups, weight_4d.size(0) / groups, weight_4d.size(1)}.concat(kernel));
    return reshape(flip(transpose(by_group, 1, 2), {3, 4}), Shape{-1, by_group.size(1)}.concat(kernel));
}

struct ConvOperands {
    std::string_view function_name;
    int spatial_rank;
    const Tensor& x;
    const Tensor& weight;
    const Tensor& bias;
    Index groups;

    Extents get_kernel_size() const {
        if (weight.dim() != spatial_rank + 2 || weight.numel() == 0)
            fail(function_name, "for x of shape ", x.shape(), ", weight must be non-empty with rank ", spatial_rank + 2,
                 ", but has shape ", weight.shape());
        return {weight.size(-spatial_rank), weight.size(-1)};
    }

    /// Validates the channel counts, and applies `P`. The output's height and width are `output_size`.
    template <class P>
    Tensor apply(const Window& window, Extents output_size) const {
        if (groups < 1 || weight.size(0) % groups != 0)
            fail(function_name, "axis 0 of weight, of shape ", weight.shape(), ", cannot be split into ", groups,
                 " groups");
        auto [in_channels, out_channels] = std::pair(weight.size(1) * groups, weight.size(0));
        if (std::is_same_v<P, ConvBackwardInput>) std::swap(in_channels, out_channels);
        if (x.size(-spatial_rank - 1) != in_channels) {
            fail(function_name, "x of shape ", x.shape(), " has ", x.size(-spatial_rank - 1),
                 " channels, but weight of shape ", weight.shape(),
                 groups > 1 ? " in " + std::to_string(groups) + " groups" : "", " expects ", in_channels);
        }
        if (bias.defined() && bias.shape() != Shape{out_channels})
            fail(function_name, "bias has shape ", bias.shape(), ", but weight of shape ", weight.shape(), " outputs ",
                 out_channels, " channels");

        const DType dtype =
            promote_types(promote_types(x.dtype(), weight.dtype()), bias.defined() ? bias.dtype() : f32);
        const Tensor images = window.to_4d(x.to(dtype));
        const Tensor weight_4d = window.to_4d(weight.to(dtype));
        const Shape shape{images.size(0), out_channels, output_size.height, output_size.width};
        const auto apply_primitive = [&]<class Q>(Q /*primitive*/, const ConvParams& params,
                                                  const Tensor& primitive_weight) {
            return window.restore_rank(
                bias.defined() ? apply_contiguous<Q>(params, shape, images, primitive_weight, bias.to(dtype))
                               : apply_contiguous<Q>(params, shape, images, primitive_weight));
        };
        // With many input channels and few output channels, im2col would cost more than the matmul. The equivalent
        // transposed convolution avoids it, but adds its taps in sequence, which is inaccurate for a huge kernel.
        constexpr Index max_tap_count = 512;
        constexpr Index max_group_out_channels = 16;
        const auto transposed_params = window.make_transposed_params(groups);
        if (std::is_same_v<P, Conv> && transposed_params && out_channels <= max_group_out_channels * groups &&
            2 * out_channels <= in_channels && weight_4d.shape().numel(2, 4) <= max_tap_count)
            return apply_primitive(ConvBackwardInput(), *transposed_params, make_transposed_weight(weight_4d, groups));
        return apply_primitive(P(), window.make_params(groups), weight_4d);
    }
};

Tensor apply_convolution(const ConvOperands& operands, const ConvOptions& options) {
    Window::Settings settings{operands.get_kernel_size(), options.stride, options.padding.amounts, options.dilation};
    const Window window(operands.function_name, operands.spatial_rank, operands.x, settings);
    if (!options.padding.same) return operands.apply<Conv>(window, window.compute_output_size());

    if (options.stride.height != 1 || options.stride.width != 1)
        fail(operands.function_name, "padding \"same\" requires stride 1, but stride is ",
             window.format_extents(options.stride));
    // If the total padding is odd, the extra element is trailing, and the output's size implies it.
    settings.padding = apply_per_axis([](Index span) { return (span - 1) / 2; }, window.get_dilated_kernel_size());
    if (operands.spatial_rank == 1) settings.padding = settings.padding.width;
    return operands.apply<Conv>({operands.function_name, operands.spatial_rank, operands.x, settings},
                                window.get_input_size());
}

Tensor apply_transposed_convolution(const ConvOperands& operands, const ConvTransposeOptions& options) {
    const Window window(operands.function_name, operands.spatial_rank, operands.x,
                        {operands.get_kernel_size(), options.stride, options.padding, options.dilation});
    const Window::Settings& settings = window.settings();
    const auto compute_size = [&](Index input_size, Index span, Index stride, Index padding, Index dilation,
                                  Index output_padding) {
        if (output_padding >= std::max(stride, dilation)) {
            fail(operands.function_name, "output_padding ", window.format_extents(options.output_padding),
                 " must be less than stride ", window.format_extents(options.stride), " or dilation ",
                 window.format_extents(options.dilation));
        }
        const Index padded_size = (input_size - 1) * stride + span + output_padding;
        if (padded_size <= 2 * padding) {
            fail(operands.function_name, "padding ", window.format_extents(options.padding),
                 " gives an empty output for x of shape ", operands.x.shape(), " and weight of shape ",
                 operands.weight.shape());
        }
        return padded_size - 2 * padding;
    };
    return operands.apply<ConvBackwardInput>(
        window, apply_per_axis(compute_size, window.get_input_size(), window.get_dilated_kernel_size(), settings.stride,
                               settings.padding, settings.dilation,
                               window.normalize_option("output_padding", options.output_padding, 0)));
}

}  // namespace

bool Padding::is_same(std::string_view name) {
    if (name != "same" && name != "valid") fail("padding", R"(expected "same" or "valid", but got ")", name, '"');
    return name == "same";
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
    return apply_convolution({"conv1d", 1, x, weight, bias, options.groups}, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
    return apply_convolution({"conv2d", 2, x, weight, bias, options.groups}, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
    return apply_transposed_convolution({"conv_transpose1d", 1, x, weight, bias, options.groups}, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
    return apply_transposed_convolution({"conv_transpose2d", 2, x, weight, bias, options.groups}, options);
}

}  // namespace xg
