#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/memory_order.hpp>

#include <algorithm>

namespace xg::detail {

std::optional<MemoryOrder> MemoryOrder::find(const Shape& shape, std::span<const Tensor* const> operands) {
    constexpr Index min_element_count = 1024;
    const auto is_contiguous = [](const Tensor* x) { return x->node().layout.contiguous; };
    if (shape.numel() < min_element_count || std::ranges::all_of(operands, is_contiguous)) return std::nullopt;
    const auto get_strides = [&](const Tensor* x) { return x->node().layout.broadcast_strides(shape); };
    const auto count_strided = [&](Index axis) {
        return std::ranges::count_if(operands, [&](const Tensor* x) { return std::abs(get_strides(x)[axis]) > 1; });
    };
    int last_axis = shape.size() - 1;
    while (shape[last_axis] == 1) --last_axis;

    for (const Tensor* candidate : operands) {
        const Strides strides = get_strides(candidate);
        if (std::abs(strides[last_axis]) <= 1) continue;
        // Broadcast axes first, and then by decreasing stride.
        const auto sort_key = [&](Index axis) { return std::pair(strides[axis] != 0, -std::abs(strides[axis])); };
        Shape axes;
        for (int axis = 0; axis < shape.size(); ++axis) {
            const Index* successor = std::ranges::upper_bound(axes, sort_key(axis), {}, sort_key);
            axes = axes.with_new_axis(static_cast<int>(successor - axes.begin()), axis);
        }
        if (count_strided(axes.back()) < count_strided(last_axis)) return MemoryOrder(axes);
    }
    return std::nullopt;
}

Tensor MemoryOrder::permute(const Tensor& operand) const {
    if (operand.dim() == 0) return operand;
    if (operand.dim() == axes_.size()) return apply_permute(operand, axes_);
    const Layout& layout = operand.node().layout;
    Shape shape = layout.shape;
    while (shape.size() < axes_.size()) shape = shape.with_new_axis(0, 1);
    Ref<Node> unsqueezed = make_node(shape, layout.reshaped_strides(shape).value(), layout.dtype);
    return apply_permute(apply_view(op_id<primitives::Reshape>, operand, std::move(unsqueezed)), axes_);
}

unsigned MemoryOrder::permute(unsigned axis_mask) const {
    unsigned permuted = 0;
    for (int axis = 0; axis < axes_.size(); ++axis) permuted |= ((axis_mask >> axes_[axis]) & 1U) << axis;
    return permuted;
}

Tensor MemoryOrder::restore(const Tensor& result) const {
    Shape inverse = axes_;
    for (int axis = 0; axis < axes_.size(); ++axis) inverse[axes_[axis]] = axis;
    return apply_permute(result, inverse);
}

}  // namespace xg::detail
