#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/pooling.hpp>

#include <algorithm>

namespace xg {
namespace {

/// Adaptive average pooling along `axis`. With n = `window_count`, window i is [floor(i * size / n), ceil((i + 1) *
/// size / n)).
Tensor pool_axis(const Tensor& x, int axis, Index window_count) {
    const Index size = x.size(axis);
    if (size % window_count == 0) return mean(unflatten(x, axis, {window_count, size / window_count}), axis + 1);

    std::vector<Index> lengths;
    for (Index window = 0; window < window_count; ++window) {
        lengths.push_back(((window + 1) * size + window_count - 1) / window_count - window * size / window_count);
    }
    constexpr Index min_elements_per_view = 2048;
    if (window_count < size && x.numel() >= window_count * min_elements_per_view) {
        // Only adjacent windows overlap. Grouping them by parity lets the backward pass concatenate each group's
        // gradients instead of summing them.
        std::vector<Tensor> means(lengths.size());
        for (const std::size_t parity : {0U, 1U}) {
            for (std::size_t window = parity; window < means.size(); window += 2) {
                const Index start = static_cast<Index>(window) * size / window_count;
                means[window] = mean(narrow(x, axis, start, lengths[window]), axis, true);
            }
        }
        return cat(means, axis);
    }

    // Gathers every window at the maximum length, and masks the elements past its end.
    const Index max_length = std::ranges::max(lengths);
    std::vector<Index> indices;
    for (Index window = 0; window < window_count; ++window) {
        for (Index i = 0; i < max_length; ++i) indices.push_back(std::min(window * size / window_count + i, size - 1));
    }
    const DeviceScope device_scope(x.device());
    const Shape windows_shape{window_count, max_length};
    const Shape mask_shape = axis + 1 < x.dim() ? windows_shape.concat({1}) : windows_shape;
    const Tensor is_inside = generate<bool>(mask_shape, [&](std::span<bool> out) {
        auto next = out.begin();
        for (const Index length : lengths)
            next = std::fill_n(std::fill_n(next, length, true), max_length - length, false);
    });
    return detail::run_fused(x.numel(), [&] {
        const Tensor gathered = unflatten(index_select(x, axis, tensor(indices)), axis, windows_shape);
        return sum(where(is_inside, gathered, 0), axis + 1) / reshape(tensor(lengths), mask_shape.without_axis(1));
    });
}

void check_adaptive_pool(std::string_view function_name, const Tensor& x, const Shape& size) {
    const int leading_axis_count = x.dim() - size.size();
    if (leading_axis_count != 1 && leading_axis_count != 2) {
        detail::fail(function_name, "x must have shape ([batch,] channels, ",
                     size.size() == 1 ? "length" : "height, width", "), not ", x.shape());
    }
    if (std::ranges::min(size) < 1 || x.shape().numel(leading_axis_count, x.dim()) == 0) {
        detail::fail(function_name, "cannot pool shape ", x.shape(), " to output_size ", size);
    }
    detail::check_shape(function_name, x.shape().part(0, leading_axis_count).concat(size));
}

}  // namespace

Tensor adaptive_avg_pool1d(const Tensor& x, Index output_size) {
    check_adaptive_pool("adaptive_avg_pool1d", x, {output_size});
    return pool_axis(x, x.dim() - 1, output_size);
}

Tensor adaptive_avg_pool2d(const Tensor& x, Extents output_size) {
    const auto [height, width] = output_size;
    check_adaptive_pool("adaptive_avg_pool2d", x, {height, width});
    if (height == 1 && width == 1) return mean(x, {-2, -1}, true);
    return pool_axis(pool_axis(x, x.dim() - 2, height), x.dim() - 1, width);
}

}  // namespace xg
