#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/pooling.hpp>
#include <xgrad/autodiff/ops/window.hpp>
#include <xgrad/autodiff/primitives/windows.hpp>

namespace xg {

using namespace primitives;

namespace {

/// Applies the pooling primitive `P`. The output is (batch, channels, height, width).
template <class P>
Tensor apply_pooling(std::string_view function_name, const Window& window, const Tensor& x, bool ceil_mode) {
    const Window::Settings& settings = window.settings();
    if (2 * settings.padding.height > settings.kernel.height || 2 * settings.padding.width > settings.kernel.width)
        fail(function_name, "padding ", window.format_extents(settings.padding),
             " must be at most half of kernel_size ", window.format_extents(settings.kernel));
    const Tensor images = window.to_4d(x);
    const auto [height, width] = window.compute_output_size(ceil_mode);
    return apply_contiguous<P>(window.make_params(), {images.size(0), images.size(1), height, width}, images);
}

Tensor apply_max_pool(std::string_view function_name, int spatial_rank, const Tensor& x, Extents kernel,
                      const MaxPoolOptions& options) {
    const Window window(function_name, spatial_rank, x,
                        {kernel, options.stride.value_or(kernel), options.padding, options.dilation});
    return window.restore_rank(apply_pooling<MaxPool>(function_name, window, x, options.ceil_mode));
}

Tensor apply_avg_pool(std::string_view function_name, int spatial_rank, const Tensor& x, Extents kernel,
                      const AvgPoolOptions& options) {
    const Window window(function_name, spatial_rank, x, {kernel, options.stride.value_or(kernel), options.padding});
    const Window::Settings& settings = window.settings();
    const Tensor sums = apply_pooling<SumPool>(function_name, window, x, options.ceil_mode);
    if (options.count_include_pad && !options.ceil_mode)
        return window.restore_rank(sums / (settings.kernel.height * settings.kernel.width));

    // The number of elements along one axis that the window at `position` averages over.
    const auto count_window_elements = [&](Index position, Index size, Index kernel_size, Index stride, Index padding) {
        const Index start = position * stride - padding;
        const Index counted_padding = options.count_include_pad ? padding : 0;
        return std::min(start + kernel_size, size + counted_padding) - std::max(start, -counted_padding);
    };
    const Tensor divisors = generate<float>({sums.size(2), sums.size(3)}, [&](std::span<float> out) {
        for (Index i = 0; i < std::ssize(out); ++i) {
            const auto [row_count, column_count] =
                apply_per_axis(count_window_elements, Extents(i / sums.size(3), i % sums.size(3)),
                               window.get_input_size(), settings.kernel, settings.stride, settings.padding);
            out[static_cast<std::size_t>(i)] = static_cast<float>(row_count * column_count);
        }
    });
    return window.restore_rank(sums / divisors.to(sums.device()));
}

}  // namespace

Tensor max_pool1d(const Tensor& x, Index kernel_size, const MaxPoolOptions& options) {
    return apply_max_pool("max_pool1d", 1, x, kernel_size, options);
}

Tensor max_pool2d(const Tensor& x, Extents kernel_size, const MaxPoolOptions& options) {
    return apply_max_pool("max_pool2d", 2, x, kernel_size, options);
}

Tensor avg_pool1d(const Tensor& x, Index kernel_size, const AvgPoolOptions& options) {
    return apply_avg_pool("avg_pool1d", 1, x, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& x, Extents kernel_size, const AvgPoolOptions& options) {
    return apply_avg_pool("avg_pool2d", 2, x, kernel_size, options);
}

bool detail::can_upsample_nearest(const Tensor& x, Extents factors) {
    return is_floating(x.dtype()) && x.size(1) > 0 &&
           std::max(factors.height, factors.width) <= WindowParams::max_value &&
           factors.height * factors.width <= Window::max_tap_count;
}

Tensor detail::upsample_nearest(const Tensor& x, Extents factors) {
    const Window window("interpolate", 2, x, {factors, factors, 0});
    return apply_contiguous<SumPoolBackward>(
        window.make_params(), {x.size(0), x.size(1), x.size(2) * factors.height, x.size(3) * factors.width}, x);
}

}  // namespace xg
