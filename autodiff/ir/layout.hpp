#pragma once

#include <xgrad/autodiff/ir/device.hpp>
#include <xgrad/autodiff/ir/shape.hpp>

#include <optional>

namespace xg::detail {

/// The distance between neighbors along each axis, in elements: zero if the axis is broadcast, negative if flipped.
using Strides = Shape;

/// Where a tensor's elements are, relative to its first element.
struct Layout {
    /// Contiguous and row-major.
    Layout(const Shape& sizes, DType element_type, Device location = Device::cpu)
        : shape(sizes), strides(sizes), dtype(element_type), device(location) {
        for (int axis = shape.size() - 1; axis >= 0; --axis) {
            strides[axis] = element_count;
            element_count *= shape[axis];
        }
    }
    Layout(const Shape& sizes, const Strides& element_strides, DType element_type);

    /// The size of the elements if they were contiguous.
    Index bytes() const { return element_count * get_dtype_size(dtype); }
    /// The strides that view these elements as `target`, to which `shape` must broadcast.
    Strides broadcast_strides(const Shape& target) const;
    /// The strides that view these elements, in row-major order, as `target`. Empty if that needs a copy.
    std::optional<Strides> reshaped_strides(const Shape& target) const;

    bool operator==(const Layout&) const = default;

    Shape shape;
    Strides strides;
    Index element_count = 1;
    DType dtype;
    Device device = Device::cpu;
    bool contiguous = true;
};

/// Whether all elements are the same number in memory. An accelerator takes such a host value as a kernel argument.
bool is_broadcast_scalar(const Layout& layout);

}  // namespace xg::detail
