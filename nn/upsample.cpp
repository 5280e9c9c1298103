#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/pooling.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/upsample.hpp>

#include <algorithm>
#include <cmath>

namespace xg {
namespace {

/// The input size, output size and sampling step of one axis.
struct AxisResize {
    /// Uses `size` if `factor` is zero.
    AxisResize(const Tensor& x, int dim, Index size, double factor) : axis(dim), input_size(x.size(dim)) {
        constexpr double max_size = 1 << 30;
        const auto length = static_cast<double>(input_size);
        const double requested_size = factor == 0 ? static_cast<double>(size) : std::floor(length * factor);
        if (input_size < 1 || !(requested_size >= 1 && requested_size <= max_size)) {
            detail::fail("interpolate", "cannot resize axis ", axis, " of shape ", x.shape(), " to ", requested_size);
        }
        output_size = static_cast<Index>(requested_size);
        step = factor == 0 ? length / requested_size : 1 / factor;
    }

    /// Whether `nearest` repeats each element the same number of times.
    bool has_integer_scale() const {
        return output_size % input_size == 0 &&
               step == static_cast<double>(input_size) / static_cast<double>(output_size);
    }

    /// The number of repetitions, if `has_integer_scale()`.
    Index get_integer_scale() const { return output_size / input_size; }

    int axis;
    Index input_size;
    Index output_size;
    /// The distance between adjacent output elements, in input elements.
    double step;
};

Tensor resize_nearest(const Tensor& x, const AxisResize& axis_resize) {
    std::vector<Index> indices;
    for (Index i = 0; i < axis_resize.output_size; ++i) {
        // In f32, to round as PyTorch does where a position falls on a boundary.
        const float position = static_cast<float>(i) * static_cast<float>(axis_resize.step);
        indices.push_back(std::min(static_cast<Index>(position), axis_resize.input_size - 1));
    }
    return index_select(x, axis_resize.axis, tensor(indices));
}

Tensor resize_linear(const Tensor& x, const AxisResize& axis_resize, bool align_corners) {
    if (axis_resize.output_size == axis_resize.input_size) return x.to(promote_types(x.dtype(), f32));
    const auto last = static_cast<double>(axis_resize.input_size - 1);
    const double corner_step = last / static_cast<double>(std::max<Index>(axis_resize.output_size - 1, 1));
    std::vector<Index> lower_indices;
    std::vector<Index> upper_indices;
    std::vector<double> fractions;
    for (Index i = 0; i < axis_resize.output_size; ++i) {
        const auto output_index = static_cast<double>(i);
        const double position = std::clamp(
            align_corners ? output_index * corner_step : (output_index + 0.5) * axis_resize.step - 0.5, 0.0, last);
        lower_indices.push_back(static_cast<Index>(position));
        upper_indices.push_back(static_cast<Index>(std::ceil(position)));
        fractions.push_back(position - std::floor(position));
    }
    Tensor fraction = tensor(fractions).to(promote_types(x.dtype(), f32));
    if (axis_resize.axis + 1 < x.dim()) fraction = unsqueeze(fraction, 1);
    return detail::run_fused(x.numel(), [&] {
        return index_select(x, axis_resize.axis, tensor(lower_indices)) * (1 - fraction) +
               index_select(x, axis_resize.axis, tensor(upper_indices)) * fraction;
    });
}

void check_interpolation(const Tensor& x, const InterpolateOptions& options) {
    const auto reject = [&](std::string_view reason) {
        detail::fail("interpolate", reason, "; x has shape ", x.shape());
    };
    const auto& [size, factor, mode, align_corners] = options;
    if (x.dim() != 3 && x.dim() != 4)
        reject("expected shape (batch, channels, length) or (batch, channels, height, width)");
    const bool has_size = size.height != 0 || size.width != 0;
    const bool has_factor = factor.height != 0 || factor.width != 0;
    if (has_size == has_factor) reject("exactly one of size and scale_factor must be set");
    if (mode == Interpolation::nearest && align_corners) reject("align_corners requires mode linear or bilinear");
    if (mode == (x.dim() == 3 ? Interpolation::bilinear : Interpolation::linear)) {
        reject("mode linear requires a 3D input, and bilinear a 4D input");
    }
    if (x.dim() == 3 && (size.height != size.width || std::islessgreater(factor.height, factor.width))) {
        reject("a 3D input takes one size or scale_factor, not two");
    }
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
    check_interpolation(x, options);
    const DeviceScope device_scope(x.device());
    const bool nearest = options.mode == Interpolation::nearest;
    const auto resize = [&](const Tensor& t, const AxisResize& axis_resize) {
        return nearest ? resize_nearest(t, axis_resize) : resize_linear(t, axis_resize, options.align_corners);
    };
    const AxisResize columns(x, x.dim() - 1, options.size.width, options.scale_factor.width);
    const auto can_repeat = [&](Index block_height) {
        return nearest && columns.has_integer_scale() &&
               detail::can_upsample_nearest(x, {block_height, columns.get_integer_scale()});
    };
    if (x.dim() == 3) {
        if (!can_repeat(1)) return resize(x, columns);
        return squeeze(detail::upsample_nearest(unsqueeze(x, 2), {1, columns.get_integer_scale()}), 2);
    }
    const AxisResize rows(x, 2, options.size.height, options.scale_factor.height);
    detail::check_shape("interpolate", x.shape().with(2, rows.output_size).with(3, columns.output_size));
    if (rows.has_integer_scale() && can_repeat(rows.get_integer_scale()))
        return detail::upsample_nearest(x, {rows.get_integer_scale(), columns.get_integer_scale()});
    // Resizes in the order that gives the smaller intermediate tensor.
    if (rows.output_size * columns.input_size < rows.input_size * columns.output_size)
        return resize(resize(x, rows), columns);
    return resize(resize(x, columns), rows);
}

}  // namespace xg
