// What the source files of the reductions share.
#pragma once

#include <xgrad/autodiff/primitives/reduction.hpp>

namespace xg::detail {

/// The validated axes of one reduction.
struct ReducedAxes {
    ReducedAxes(std::string_view name, const Tensor& x, const Dims& dims, bool keep_axes)
        : function_name(name), shape(x.shape()), mask(dims.mask(name, shape)), keepdim(keep_axes) {}

    Shape get_result_shape() const { return primitives::get_reduced_shape(shape, mask, keepdim); }
    ReducedAxes with_keepdim() const {
        ReducedAxes axes = *this;
        axes.keepdim = true;
        return axes;
    }
    bool contains(int axis) const { return has_axis(mask, axis); }
    /// The number of input elements per output element.
    Index count_elements() const {
        Index count = 1;
        for (int axis = 0; axis < shape.size(); ++axis) count *= contains(axis) ? shape[axis] : 1;
        return count;
    }

    std::string_view function_name;
    const Shape& shape;
    unsigned mask;
    bool keepdim;
};

inline Tensor promote_to_float(const Tensor& x) { return Operand(x).to(promote_types(x.dtype(), f32)); }

Tensor sum_axes(const Tensor& x, const ReducedAxes& axes);
/// `op` is `Amax` or `Amin`. It throws if a reduced axis is empty.
Tensor reduce_extremum(Op op, const Tensor& x, const ReducedAxes& axes);

}  // namespace xg::detail
