// Primitives that move elements without computing on them.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

/// A row-major copy in any dtype. Its kernel reads at any stride, so fused loops use it to gather strided operands.
struct Copy : Base<PrimitiveKind::elementwise> {
    using Params = CopyParams;
    static constexpr auto name = "copy";
    static Tensor apply(const Tensor& x, DType dtype) {
        Ref<Node> result = make_node(x.shape(), dtype);
        if (dtype == x.dtype()) result->index_bound = x.node().index_bound;
        return detail::apply(op_id<Copy>, {&x}, std::move(result), Params{x.dtype()});
    }
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream.to(context.get_params<Params>().input_dtype);
    }
};

/// Concatenates tensors of one dtype along an axis.
struct Cat : Standalone {
    using Params = AxisParams;
    static constexpr auto name = "cat";
    static Tensor apply(std::span<const Tensor* const> parts, int axis) {
        const Tensor& first = *parts.front();
        Index length = 0;
        for (const Tensor* part : parts) {
            if (part->dim() != first.dim() || part->shape().with(axis, 0) != first.shape().with(axis, 0)) {
                fail(name, "shapes ", first.shape(), " and ", part->shape(), " differ outside axis ", axis);
            }
            length += part->shape()[axis];
        }
        const Instruction instruction{op_id<Cat>, parts, Params{axis}};
        Tensor result = execute(instruction, make_node(first.shape().with(axis, length), first.dtype()));
        record(instruction, result);
        return result;
    }
    static Tensor gradient(const BackwardContext& context) {
        const int axis = context.get_params<Params>().axis;
        // The backward pass visits the inputs in order, so the sum of their lengths carries over between calls.
        auto& [input_count, offset] = context.prefix;
        for (; input_count < context.input_index; ++input_count) offset += context.input_shape(input_count)[axis];
        return narrow(context.upstream, axis, offset, context.input_shape(context.input_index)[axis]);
    }
};

/// The gradient of `Slice`: zeros with `axis_size` along the axis, and the input at the sliced indices.
struct SliceBackward : Standalone {
    using Params = SliceParams;
    static constexpr auto name = "slice_backward";
    static Tensor apply(const Tensor& x, const Params& params, Index axis_size) {
        // The kernel takes `start` as an input instead, so that one plan serves every offset.
        const Tensor start = Operand(params.start).to(i64);
        Tensor result = execute({op_id<SliceBackward>, std::array{&x, &start}, Params{params.axis, 0, params.step}},
                                make_node(x.shape().with(static_cast<int>(params.axis), axis_size), x.dtype()));
        record({op_id<SliceBackward>, std::array{&x}, params}, result);
        return result;
    }
    static Tensor gradient(const BackwardContext& context);
};

}  // namespace xg::primitives
