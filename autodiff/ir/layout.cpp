#include <xgrad/autodiff/ir/layout.hpp>
#include <xgrad/autodiff/ir/strided_iteration.hpp>

#include <ostream>

namespace xg {

std::ostream& operator<<(std::ostream& out, Device device) { return out << (device == Device::cuda ? "cuda" : "cpu"); }

namespace detail {

Layout::Layout(const Shape& sizes, const Strides& element_strides, DType element_type) : Layout(sizes, element_type) {
    for (int axis = 0; axis < shape.size() && element_count > 0; ++axis) {
        if (shape[axis] > 1 && element_strides[axis] != strides[axis]) contiguous = false;
    }
    if (!contiguous) strides = element_strides;
}

Strides Layout::broadcast_strides(const Shape& target) const {
    Strides result = target;
    const int added_rank = target.size() - shape.size();
    for (int axis = 0; axis < target.size(); ++axis) {
        result[axis] = axis < added_rank || shape[axis - added_rank] == 1 ? 0 : strides[axis - added_rank];
    }
    return result;
}

std::optional<Strides> Layout::reshaped_strides(const Shape& target) const {
    if (contiguous) return Layout(target, dtype).strides;
    // From the last axis backwards, each target axis takes its elements from an evenly spaced run of source axes.
    Strides result = target;
    int source_axis = shape.size();
    Index run_length = 1;
    Index stride = 1;
    for (int axis = target.size() - 1; axis >= 0; --axis) {
        while (run_length % target[axis] != 0) {
            if (shape[--source_axis] == 1) continue;
            if (run_length == 1) stride = strides[source_axis];
            if (strides[source_axis] != stride * run_length) return std::nullopt;
            run_length *= shape[source_axis];
        }
        result[axis] = stride;
        stride *= target[axis];
        run_length /= target[axis];
    }
    return result;
}

bool is_broadcast_scalar(const Layout& layout) {
    for (int axis = 0; axis < layout.shape.size(); ++axis) {
        if (layout.shape[axis] > 1 && layout.strides[axis] != 0) return false;
    }
    return layout.element_count > 0;
}

CoalescedAxes coalesce_axes(const Shape& shape, std::span<const Strides> strides) {
    CoalescedAxes result;
    for (int axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) continue;
        const int last = result.sizes.size() - 1;
        const auto can_merge = [&](const Strides& operand) {
            return operand[result.axes[last]] == operand[axis] * shape[axis];
        };
        if (last >= 0 && std::ranges::all_of(strides, can_merge)) {
            result.sizes[last] *= shape[axis];
            result.axes[last] = axis;
        } else {
            result.sizes.push_back(shape[axis]);
            result.axes.push_back(axis);
        }
    }
    return result;
}

}  // namespace detail
}  // namespace xg
