#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/window.hpp>
#include <xgrad/autodiff/runtime/precision.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <algorithm>
#include <utility>

namespace xg::detail {

Window::Window(std::string_view function_name, int spatial_rank, const Tensor& x, const Settings& settings)
    : function_name_(function_name),
      spatial_rank_(spatial_rank),
      input_shape_(x.shape()),
      device_(x.device()),
      settings_{normalize_option("kernel_size", settings.kernel, 1), normalize_option("stride", settings.stride, 1),
                normalize_option("padding", settings.padding, 0), normalize_option("dilation", settings.dilation, 1)} {
    const int rank = input_shape_.size();
    if (rank != spatial_rank + 1 && rank != spatial_rank + 2) {
        fail(function_name, "x must have shape (batch, channels, ", spatial_rank == 1 ? "length" : "height, width",
             "), with an optional batch axis, but has shape ", input_shape_);
    }
    if (!is_floating(x.dtype()))
        fail(function_name, "x must be f32 or f64, but is ", x.dtype(), " with shape ", input_shape_);
    if (input_shape_.numel(rank - spatial_rank - 1, rank) == 0)
        fail(function_name, "only the batch axis of x may be empty, but x has shape ", input_shape_);
    if (settings_.kernel.height * settings_.kernel.width > max_tap_count)
        fail(function_name, "the kernel must have at most ", max_tap_count, " elements, but kernel_size is ",
             format_extents(settings_.kernel));
}

Extents Window::normalize_option(std::string_view name, Extents value, Index min_value) const {
    if (spatial_rank_ == 1 && value.height != value.width)
        fail(function_name_, name, " must be one number for a 1D input, but is ", Shape{value.height, value.width});
    if (std::min(value.height, value.width) < min_value ||
        std::max(value.height, value.width) > WindowParams::max_value)
        fail(function_name_, name, " must be in [", min_value, ", ", WindowParams::max_value, "], but is ",
             format_extents(value));
    return {spatial_rank_ == 1 ? min_value : value.height, value.width};
}

Tensor Window::to_4d(const Tensor& x) const {
    const Tensor batch = x.dim() == spatial_rank_ + 1 ? unsqueeze(x, 0) : x;
    return spatial_rank_ == 1 ? unsqueeze(batch, 2) : batch;
}

Tensor Window::restore_rank(const Tensor& images) const {
    const Tensor batch = spatial_rank_ == 1 ? squeeze(images, 2) : images;
    return input_shape_.size() == spatial_rank_ + 1 ? squeeze(batch, 0) : batch;
}

Extents Window::get_input_size() const {
    return {spatial_rank_ == 1 ? 1 : input_shape_[input_shape_.size() - 2], input_shape_.back()};
}

Extents Window::get_dilated_kernel_size() const {
    return apply_per_axis([](Index kernel, Index dilation) { return (kernel - 1) * dilation + 1; }, settings_.kernel,
                          settings_.dilation);
}

Extents Window::compute_output_size(bool ceil_mode) const {
    const auto count_positions = [&](Index size, Index span, Index stride, Index padding) {
        const Index slack = size + 2 * padding - span + (ceil_mode ? stride - 1 : 0);
        if (slack < 0) {
            fail(function_name_, "the dilated kernel size ", format_extents(get_dilated_kernel_size()),
                 " exceeds x of shape ", input_shape_, " with padding ", format_extents(settings_.padding));
        }
        // The last window must start before the trailing padding.
        return slack / stride + (ceil_mode && slack / stride * stride >= size + padding ? 0 : 1);
    };
    return apply_per_axis(count_positions, get_input_size(), get_dilated_kernel_size(), settings_.stride,
                          settings_.padding);
}

ConvParams Window::make_params(Index groups) const {
    const auto pack = [&](Index Extents::* axis) {
        const auto get_value = [&](const Extents& extents) { return static_cast<std::uint16_t>(extents.*axis); };
        return WindowParams{get_value(settings_.kernel), get_value(settings_.stride), get_value(settings_.dilation),
                            get_value(settings_.padding)};
    };
    if (!std::in_range<std::uint32_t>(groups)) fail(function_name_, "groups must be less than 2^32, but is ", groups);
    return {pack(&Extents::height), pack(&Extents::width), static_cast<std::uint32_t>(groups),
            product_precision(device_) == Precision::bf16};
}

std::optional<ConvParams> Window::make_transposed_params(Index groups) const {
    Window transposed_window = *this;
    const auto [height, width] = transposed_window.settings_.padding = apply_per_axis(
        [](Index span, Index padding) { return span - 1 - padding; }, get_dilated_kernel_size(), settings_.padding);
    if (settings_.stride.height * settings_.stride.width > 1 || std::min(height, width) < 0 ||
        std::max(height, width) > WindowParams::max_value)
        return {};
    return transposed_window.make_params(groups);
}

std::string Window::format_extents(Extents extents) const {
    const std::string width = std::to_string(extents.width);
    return spatial_rank_ == 1 ? width : '(' + std::to_string(extents.height) + ", " + width + ')';
}

}  // namespace xg::detail
