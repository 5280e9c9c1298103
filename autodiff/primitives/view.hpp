// Primitives that return views of their input's storage. The public ops validate the arguments.
#pragma once

#include <xgrad/autodiff/primitives/copy.hpp>

namespace xg::primitives {

struct PassThrough : View {
    static constexpr auto name = "identity";
    static Tensor gradient(const BackwardContext& context) { return context.upstream; }
};

/// A read of a Variable.
struct ReadVariable : PassThrough {
    static constexpr auto name = "read";
};

struct Reshape : View {
    static constexpr auto name = "reshape";
    static Tensor apply(const Tensor& x, const Shape& shape) {
        const Layout& layout = x.node().layout;
        if (shape == layout.shape) return pass_through(x);
        if (layout.contiguous) return apply_view(op_id<Reshape>, x, make_node(shape, layout.dtype));
        const std::optional<Strides> strides = layout.reshaped_strides(shape);
        if (!strides) return apply(Copy::apply(x, layout.dtype), shape);
        return apply_view(op_id<Reshape>, x, make_node(shape, *strides, layout.dtype));
    }
    static Tensor gradient(const BackwardContext& context) { return apply(context.upstream, context.input_shape(0)); }
};

struct Permute : View {
    using Params = PermuteParams;
    static constexpr auto name = "permute";
    static Tensor apply(const Tensor& x, const Shape& order) { return apply_permute(x, order); }
    static Shape get_inverse_order(const BackwardContext& context, int rank) {
        const auto params = context.get_params<Params>();
        return std::span(params.inverse_order).first(static_cast<std::size_t>(rank));
    }
    static Tensor gradient(const BackwardContext& context) {
        return apply(context.upstream, get_inverse_order(context, context.upstream.dim()));
    }
};

struct Broadcast : View {
    static constexpr auto name = "broadcast_to";
    static Tensor apply(const Tensor& x, const Shape& shape) {
        const Layout& layout = x.node().layout;
        if (shape == layout.shape) return pass_through(x);
        return apply_view(op_id<Broadcast>, x, make_node(shape, layout.broadcast_strides(shape), layout.dtype));
    }
    static Tensor gradient(const BackwardContext& context) { return context.unbroadcast(context.upstream); }
};

/// The `length` indices `start`, `start + step`, ... along one axis.
struct Slice : View {
    using Params = SliceParams;
    static constexpr auto name = "slice";
    static Tensor apply(const Tensor& x, int axis, Index start, Index step, Index length) {
        if (length <= 1) step = 1;
        if (length == 0) start = 0;
        const Layout& layout = x.node().layout;
        const Index stride = layout.strides[axis];
        Ref<Node> result =
            make_node(layout.shape.with(axis, length), layout.strides.with(axis, stride * step), layout.dtype);
        const Index offset = result->layout.element_count == 0 ? 0 : start * stride;
        return apply_view(op_id<Slice>, x, std::move(result), offset, Params{axis, start, step});
    }
    static Tensor gradient(const BackwardContext& context) {
        const auto params = context.get_params<Params>();
        return SliceBackward::apply(context.upstream, params, context.input_shape(0)[params.axis]);
    }
};

inline Tensor SliceBackward::gradient(const BackwardContext& context) {
    const auto [axis, start, step] = context.get_params<Params>();
    return Slice::apply(context.upstream, static_cast<int>(axis), start, step, context.input_shape(0)[axis]);
}

}  // namespace xg::primitives
