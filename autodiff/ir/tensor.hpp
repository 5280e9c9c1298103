#pragma once

#include <xgrad/autodiff/ir/node.hpp>

namespace xg {

namespace detail {
/// Identifies a tensor or a Variable on tapes. It is never zero, and never reused.
using TensorId = std::uint64_t;
}  // namespace detail

/// An immutable array of numbers. Copies and views share its storage.
class Tensor {
public:
    /// An undefined tensor, which supports only `defined` and assignment.
    Tensor() = default;

    bool defined() const { return static_cast<bool>(node_); }
    const Shape& shape() const { return node().layout.shape; }
    /// The number of axes.
    int dim() const { return shape().size(); }
    /// The size of one axis. A negative `axis` counts from the end.
    Index size(Index axis) const { return shape()[detail::normalize_axis("size", axis, shape())]; }
    Index numel() const { return node().layout.element_count; }
    DType dtype() const { return node().layout.dtype; }
    Device device() const { return node().layout.device; }

    /// The values converted to `dtype`. Gradients flow through conversions between f32 and f64.
    Tensor to(DType dtype) const;
    /// The values on `device`. Gradients flow back.
    Tensor to(Device device) const;

    /// The value of a tensor with one element.
    template <Number T = double>
    T item() const {
        const Tensor scalar = read_scalar();
        const void* element = scalar.node().data;
        return visit_element_type(dtype(), [&]<class E>(E) { return static_cast<T>(*static_cast<const E*>(element)); });
    }
    explicit operator bool() const { return item<bool>(); }

    // Engine internals.
    Tensor(detail::Ref<detail::Node> node, detail::TensorId id) : node_(std::move(node)), id_(id) {}
    const detail::Ref<detail::Node>& node_ref() const {
        if (!node_) fail_undefined();
        return node_;
    }
    detail::Node& node() const { return *node_ref(); }
    detail::TensorId id() const { return id_; }
    Tensor with_id(detail::TensorId id) && { return {std::move(node_), id}; }

private:
    /// This tensor in host memory. Throws unless it has one element.
    Tensor read_scalar() const;
    [[noreturn]] static void fail_undefined();

    detail::Ref<detail::Node> node_;
    detail::TensorId id_ = 0;
};

/// Prints the values in xtensor's format.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace xg
