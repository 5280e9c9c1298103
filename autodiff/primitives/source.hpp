// Primitives behind the factory functions.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

/// 0, 1, ..., count - 1.
struct Iota : Standalone {
    static constexpr auto name = "iota";
    static Tensor apply(Index count) {
        Ref<Node> result = make_node(Shape{count}, i64, get_context().device);
        result->index_bound = count;
        return detail::apply(op_id<Iota>, {}, std::move(result));
    }
};

/// Counter-based random numbers: element i depends only on i and on `state`, which is a generator's
/// (seed, draw index). An optional third element of `state` is an offset that is added to i.
struct Random : Standalone {
    using Params = RandomParams;
    static constexpr auto name = "random";
    static constexpr unsigned constant_inputs = 0b11;
    static Tensor apply(Distribution distribution, const Tensor& state, const Tensor& parameter, Ref<Node> result) {
        return detail::apply(op_id<Random>, {&state, &parameter}, std::move(result), Params{distribution});
    }
};

}  // namespace xg::primitives
