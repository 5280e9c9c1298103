// Reading and writing at the positions in a tensor of indices. The public ops check that the indices are in range.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

/// For axis 0: result[i][j] = x[index[i][j]][j].
struct Gather : Standalone {
    using Params = AxisParams;
    static constexpr auto name = "gather";
    static constexpr unsigned saved_mask = save_second;
    static Tensor apply(const Tensor& x, int axis, const Tensor& index) {
        Ref<Node> result = make_node(index.shape(), x.dtype());
        result->index_bound = x.node().index_bound;
        return detail::apply(op_id<Gather>, {&x, &index}, std::move(result), Params{axis});
    }
    static Tensor gradient(const BackwardContext& context);
};

/// For axis 0: result[index[i][j]][j] += source[i][j], starting from zeros of `shape`.
struct ScatterAdd : Standalone {
    using Params = AxisParams;
    static constexpr auto name = "scatter_add";
    static constexpr unsigned saved_mask = save_second;
    static Tensor apply(const Tensor& source, int axis, const Tensor& index, const Shape& shape) {
        return detail::apply(op_id<ScatterAdd>, {&source, &index}, make_node(shape, source.dtype()), Params{axis});
    }
    static Tensor gradient(const BackwardContext& context) {
        return Gather::apply(context.upstream, context.get_params<Params>().axis, context.input(1));
    }
};

inline Tensor Gather::gradient(const BackwardContext& context) {
    return ScatterAdd::apply(context.upstream, context.get_params<Params>().axis, context.input(1),
                             context.input_shape(0));
}

}  // namespace xg::primitives
