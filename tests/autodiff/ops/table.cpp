// The op table, and its rows for ops that are not elementwise.
#include "autodiff/ops/rows.hpp"

#include <xgrad/autodiff/ops/convolution.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/pooling.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

#include <limits>

namespace xg::test {
namespace op_rows {
namespace {

// clang-format off

Rows make_reduction_rows() {
    return {
        row("sum", [](Arg x) { return sum(x); }),
        row("sum.last", [](Arg x) { return sum(x, -1); }),
        row("sum.apart", [](Arg x) { return sum(x, {0, 2}, true); }).with_invalid_shapes({{2, 3}}),
        row("mean", [](Arg x) { return mean(x); }),
        row("mean.middle", [](Arg x) { return mean(x, 1, true); }).with_invalid_shapes({{5}}),
        row("prod", [](Arg x) { return prod(x); }, real("bc")),
        row("prod.middle", [](Arg x) { return prod(x, 1); }).with_invalid_shapes({{5}}),
        row("amax", [](Arg x) { return amax(x); }).with_invalid_shapes({{2, 0}}),
        row("amax.apart", [](Arg x) { return amax(x, {0, 2}); }),
        row("amin", [](Arg x) { return amin(x, 1, true); }).with_invalid_shapes({{2, 0}}),
        row("argmax", [](Arg x) { return argmax(x); }).with_invalid_shapes({{0}}),
        row("argmax.middle", [](Arg x) { return argmax(x, 1); }),
        row("argmin", [](Arg x) { return argmin(x, -1, true); }).with_invalid_shapes({{2, 0}}),
        row("any", [](Arg x) { return any(x, 0); }, mask()),
        row("all", [](Arg x) { return all(x, 1, true); }, mask()).with_invalid_shapes({{5}}),
        row("var", [](Arg x) { return var(x); }),
        row("var.options", [](Arg x) { return var(x, 1, {.correction = 0, .keepdim = true}); })
            .with_invalid_shapes({{5}}),
        row("stddev", [](Arg x) { return stddev(x, {1, 2}); }).with_invalid_shapes({{5}}),
        row("norm", [](Arg x) { return norm(x); }),
        row("norm.0", [](Arg x) { return norm(x, 0, -1); }),
        row("norm.1", [](Arg x) { return norm(x, 1, 1); }).with_invalid_shapes({{5}}),
        row("norm.3", [](Arg x) { return norm(x, 3, -1, true); }),
        row("norm.negative", [](Arg x) { return norm(x, -1.5, -1); }, positive()),
        row("norm.inf", [](Arg x) { return norm(x, std::numeric_limits<double>::infinity(), -1); }),
        row("norm.minus_inf", [](Arg x) { return norm(x, -std::numeric_limits<double>::infinity(), -1); }),
        row("logsumexp", [](Arg x) { return logsumexp(x, -1); }),
        row("logsumexp.leading", [](Arg x) { return logsumexp(x, {0, 1}, true); }).with_invalid_shapes({{5}}),
        row("softmax", [](Arg x) { return softmax(x, -1); }),
        row("softmax.middle", [](Arg x) { return softmax(x, 1); }).with_invalid_shapes({{5}}),
        row("log_softmax", [](Arg x) { return log_softmax(x, 1); }).with_invalid_shapes({{5}}),
        row("cumsum", [](Arg x) { return cumsum(x, -1); }),
        row("cumsum.middle", [](Arg x) { return cumsum(x, 1); }).with_invalid_shapes({{5}}),
        row("sum_to_size", [](Arg x, Arg prototype) { return sum_to_size(x, prototype.shape()); }, real(), mask("b1"))
            .with_invalid_shapes({{2, 3}, {2}}),
    };
}

Rows make_shape_rows() {
    return {
        row("reshape", [](Arg x) { return reshape(x, {2, -1}); }, real("ab2")).with_invalid_shapes({{3, 5}}),
        row("flatten", [](Arg x) { return flatten(x); }),
        row("flatten.last", [](Arg x) { return flatten(x, 1, 2); }).with_invalid_shapes({{2, 3}}),
        row("unflatten", [](Arg x) { return unflatten(x, 1, {2, -1}); }, real("a6b"))
            .with_invalid_shapes({{2, 3}}).with_invalid_shapes({{4}}),
        row("squeeze", [](Arg x) { return squeeze(x); }, real("a1b1")),
        row("squeeze.one", [](Arg x) { return squeeze(x, 1); }, real("a1b1")).with_invalid_shapes({{5}}),
        row("unsqueeze", [](Arg x) { return unsqueeze(x, -2); }).with_invalid_shapes({{}}),
        row("transpose", [](Arg x) { return transpose(x); }, real("ab")).with_invalid_shapes({{2, 3, 4}}),
        row("transpose.axes", [](Arg x) { return transpose(x, 0, -1); }),
        row("permute", [](Arg x) { return permute(x, {1, -1, 0}); }).with_invalid_shapes({{2, 3}}),
        row("broadcast_to", [](Arg x, Arg prototype) { return broadcast_to(x, prototype.shape()); }, real("b1"), mask())
            .with_invalid_shapes({{2, 3}, {3}}),
        row("contiguous", [](Arg x) { return contiguous(transpose(x, 0, -1)); }),
        row("narrow", [](Arg x) { return narrow(x, 1, -2, 2); }).with_invalid_shapes({{2, 1}}),
        row("select", [](Arg x) { return select(x, 1, -2); }).with_invalid_shapes({{2, 1}}),
        row("slice", [](Arg x) {
            using detail::Subscript;
            return detail::slice(x, {{.step = -1}, {.kind = Subscript::new_axis}, {.start = 1}, {.stop = 99, .step = 2}});
        }).with_invalid_shapes({{2, 3}}),
        row("flip", [](Arg x) { return flip(x, {0, 2}); }).with_invalid_shapes({{2, 3}}),
        row("split", [](Arg x) { return split(x, 2, 1).back(); }).with_invalid_shapes({{5}}),
        row("split.sizes", [](Arg x) { return split(x, {1, 0, 2}, -1)[2]; }, real("ab3")).with_invalid_shapes({{2, 4}}),
        row("cat", [](Arg x, Arg y) { return cat({x, y, x}, 1); }, real(), real("a2c"))
            .with_invalid_shapes({{2, 3}, {4, 3}}),
        row("stack", [](Arg x, Arg y) { return stack({x, y}, -1); }, real(), real())
            .with_invalid_shapes({{2, 3}, {2, 4}}),
        row("pad", [](Arg x) { return pad(x, {1, 2, -1, 1}, {.value = 1}); }).with_invalid_shapes({{5}}),
        row("diag.of_vector", [](Arg x) { return diag(x, -1); }, real("b")).with_invalid_shapes({{2, 3, 4}}),
        row("diag.of_matrix", [](Arg x) { return diag(x, 1); }, real("bc")),
        row("tril", [](Arg x) { return tril(x); }).with_invalid_shapes({{5}}),
        row("triu", [](Arg x) { return triu(x, 1); }).with_invalid_shapes({{5}}),
    };
}

Rows make_indexing_rows() {
    return {
        row("gather", [](Arg x, Arg index) { return gather(x, 1, index); }, real(), indices("acc"))
            .with_invalid_shapes({{2, 3}, {4, 3}}),
        row("gather.last", [](Arg x, Arg index) { return gather(x, -1, index); }, real("ab"), indices("a2")),
        row("index_select", [](Arg x, Arg index) { return index_select(x, -2, index); }, real(), indices("c")),
        row("index_select.rows", [](Arg x, Arg index) { return index_select(x, 0, index); }, real("bc"), indices("c")),
        row("scatter_add", [](Arg x, Arg index, Arg y) { return scatter_add(x, -1, index, y); },
            real("ab"), indices("a3"), real("a4"))
            .with_invalid_shapes({{2, 3}, {4, 3}, {4, 3}}),
        row("one_hot", [](Arg index) { return one_hot(index); }, indices("ac")).with_invalid_shapes({{2, 0}}),
    };
}

Tensor symmetrize(Arg x) { return (x + transpose(x, -1, -2)) / 2; }

Rows make_window_rows() {
    return {
        row("conv1d", [](Arg x, Arg w, Arg b) { return conv1d(x, w, b, {.padding = 1}); },
            real("a2b"), real("323"), real("3"))
            .floats_only().with_invalid_shapes({{2, 3, 5}, {4, 2, 3}, {4}}),
        row("conv2d", [](Arg x, Arg w) { return conv2d(x, w, {}, {.stride = {2, 1}, .padding = 1, .groups = 2}); },
            real("a2b3"), real("4122")).floats_only().with_invalid_shapes({{2, 3, 4, 4}, {4, 1, 2, 2}}),
        row("conv_transpose1d", [](Arg x, Arg w, Arg b) { return conv_transpose1d(x, w, b, {.stride = 2}); },
            real("a2b"), real("233"), real("3")).floats_only(),
        row("conv_transpose2d", [](Arg x, Arg w) { return conv_transpose2d(x, w, {}, {.dilation = 2}); },
            real("a2b2"), real("2122")).floats_only(),
        row("max_pool1d", [](Arg x) { return max_pool1d(x, 2, {.stride = 1, .padding = 1}); }, real("a2b"))
            .floats_only(),
        row("max_pool2d", [](Arg x) { return max_pool2d(x, 2, {.ceil_mode = true}); }, real("a1b3")).floats_only(),
        row("avg_pool1d", [](Arg x) { return avg_pool1d(x, 3, {.stride = 2, .padding = 1, .count_include_pad = false}); },
            real("a2b")).floats_only(),
        row("avg_pool2d", [](Arg x) { return avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); },
            real("a1b4")).floats_only(),
    };
}

Rows make_linalg_rows() {
    return {
        row("matmul", matmul, real("ab"), real("ba"))
            .floats_only().with_invalid_shapes({{2, 3}, {4, 5}}).with_invalid_shapes({{}, {4}}),
        row("matmul.vectors", matmul, real("b"), real("b")).floats_only().with_invalid_shapes({{3}, {4}}),
        row("matmul.matrix_vector", matmul, real(), real("c")).floats_only(),
        row("matmul.vector_matrix", matmul, real("b"), real()).floats_only(),
        row("matmul.shared", matmul, real(), real("c2")).floats_only(),
        row("matmul.batched", matmul, real("a1bc"), real("2cb"))
            .floats_only().with_invalid_shapes({{2, 3, 4}, {5, 4, 3}}),
        row("linear", linear, real(), real("bc"), real("b")).floats_only()
            .with_invalid_shapes({{2, 3}, {5, 4}, {5}}).with_invalid_shapes({{2, 3}, {5, 3}, {4}}),
        row("linear.no_bias", [](Arg x, Arg w) { return linear(x, w); }, real("ab"), real("cb")).floats_only(),
        row("dot", dot, real("b"), real("b")).with_invalid_shapes({{3}, {4}}).with_invalid_shapes({{2, 3}, {3}}),
        row("outer", outer, real("a"), real("b")).with_invalid_shapes({{2, 3}, {3}}),
        row("cholesky", [](Arg a) { return cholesky(symmetrize(a)); }, dominant()),
        row("cholesky.upper", [](Arg a) { return cholesky(symmetrize(a), {.upper = true}); }, dominant()),
        row("solve_triangular", [](Arg a, Arg b) { return solve_triangular(a, b, {}); }, dominant(), real("c2"))
            .floats_only().with_invalid_shapes({{3, 3}, {4, 2}}).with_invalid_shapes({{2, 3, 3}, {4, 3, 1}}),
        row("solve_triangular.right", [](Arg a, Arg b) { return solve_triangular(a, b, {.upper = true, .left = false}); },
            dominant(), real("a2c")).floats_only().with_invalid_shapes({{3, 3}, {2, 4}}),
        row("solve_triangular.unit", [](Arg a, Arg b) { return solve_triangular(a, b, {.upper = true, .unitriangular = true}); },
            fraction("a33"), real("a3b")).floats_only(),
        row("solve", solve, dominant(), real("c3")).floats_only().with_invalid_shapes({{3, 3}, {4, 2}}),
        row("solve.vectors", solve, dominant(), real("ac")).floats_only(),
        row("logdet", logdet, dominant()).floats_only().with_invalid_shapes({{2, 3}}),
    };
}

/// Most of these take only a shape and a dtype from their input.
Rows make_factory_rows() {
    return {
        row("zeros_like", zeros_like),
        row("ones_like", ones_like),
        row("full", [](Arg prototype, Arg value) { return full(prototype.shape(), value, value.dtype()); },
            mask(), real("")).as_factory(),
        row("eye", [](Arg x) { return eye(x.size(0), x.size(1), x.dtype()); }, real("bc")).as_factory(),
        row("arange", [](Arg x) { return arange(x.numel()); }).as_factory(),
        row("arange.step", [](Arg x) { return arange(1.5, -x.numel(), -0.75, x.dtype()); }).as_factory().floats_only(),
        row("linspace", [](Arg x) { return linspace(-1, 2, x.numel(), x.dtype()); }).as_factory(),
        row("rand", [](Arg x) { return rand(x.shape(), Generator(1), x.dtype()); }).as_factory().without_reference(),
        row("randn", [](Arg x) { return randn(x.shape(), Generator(1), x.dtype()); }).as_factory().without_reference(),
        row("randint", [](Arg x) { return randint(-3, 9, x.shape(), Generator(1)); }).as_factory().without_reference(),
        row("randperm", [](Arg x) { return randperm(x.numel(), Generator(1)); }).as_factory().without_reference(),
        row("random_mask", [](Arg x) { return random_mask(x.shape(), 0.3, Generator(1)); })
            .as_factory().without_reference(),
        row("bernoulli", [](Arg p) { return bernoulli(p, Generator(1)); }, fraction()).without_reference(),
    };
}

// clang-format on

}  // namespace
}  // namespace op_rows

const std::vector<OpRow>& op_table() {
    using namespace op_rows;
    static const Rows table =
        concatenate_rows({make_elementwise_rows, make_reduction_rows, make_shape_rows, make_indexing_rows,
                          make_window_rows, make_linalg_rows, make_factory_rows});
    return table;
}

}  // namespace xg::test
