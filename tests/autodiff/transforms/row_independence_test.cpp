#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/penalties.hpp>

namespace xg::test {
namespace {

using RowFunction = std::function<Tensor(Arg)>;

TEST_CASE("batch_jacobian and jacobian_penalty throw for a function that mixes rows") {
    Sampler sampler;
    const Tensor x = sampler.uniform({4, 4}, f32);
    const Tensor matrix = sampler.uniform({4, 4}, f32);
    nn::BatchNorm1d norm(4);
    const std::vector<RowFunction> functions{
        std::ref(norm),
        [&](Arg t) { return checkpoint(norm, t); },
        [](Arg t) { return t - mean(t, 0); },
        [](Arg t) { return t * sum(t, 1); },
        [](Arg t) { return t / amax(t); },
        [](Arg t) { return softmax(t, 0); },
        [](Arg t) { return cumsum(t, 0); },
        [](Arg t) { return flip(t, 0); },
        [](Arg t) { return transpose(t, 0, 1); },
        [](Arg t) { return t + select(t, 0, 2); },
        [](Arg t) { return reshape(softmax(reshape(t, {2, 8}), 1), {4, 4}); },
        [](Arg t) { return index_select(t, 0, tensor({0, 1, 3, 2})); },
        [](Arg t) { return matmul(t, transpose(t, 0, 1)); },
        [&](Arg t) { return matmul(matrix, t); },
    };
    for (std::size_t i = 0; i < functions.size(); ++i) {
        CAPTURE(i);
        CHECK(throws_error([&] { batch_jacobian(functions[i], x); }, "batch_jacobian", {"each row independently"}));
        CHECK(throws_error([&] { nn::jacobian_penalty(functions[i], x, {.probes = 1}); }, "jacobian_penalty", {"row"}));
    }
}

TEST_CASE("batch_jacobian of a row-wise function is the block diagonal of jacobian") {
    Sampler sampler;
    const Tensor x = sampler.uniform({4, 4}, f64);
    const Tensor matrix = sampler.uniform({4, 4}, f64);
    nn::BatchNorm1d norm(4);
    norm.eval();
    const std::vector<RowFunction> functions{
        std::ref(norm),
        [&](Arg t) { return checkpoint([&](Arg u) { return tanh(matmul(u, matrix)); }, t); },
        [](Arg t) { return flip(sin(flip(t, 0)), 0); },
        [](Arg t) { return t - detach(mean(t, 0)); },
        [](Arg t) { return cat({sin(narrow(t, 0, 0, 1)), cos(narrow(t, 0, 1, 3))}); },
        custom_gradient(sin, [](Arg upstream, Arg, Arg) { return clamp(upstream, -1, 1); }),
    };
    for (std::size_t i = 0; i < functions.size(); ++i) {
        CAPTURE(i);
        const Tensor blocks = batch_jacobian(functions[i], x);
        const Tensor full_jacobian = jacobian(functions[i], x);
        for (Index row = 0; row < x.size(0); ++row)
            CHECK(close(select(blocks, 0, row), select(select(full_jacobian, 0, row), 1, row)));
    }
}

TEST_CASE("jacobian_penalty of common row-wise ops reads no value under compile") {
    Sampler sampler;
    const Tensor matrix = sampler.uniform({3, 3}, f32);
    const auto function = [&](Arg t) {
        const Tensor sequences = tanh(matmul(reshape(t, {4, 2, 3}), matrix));
        const Tensor attention = softmax(matmul(sequences, transpose(sequences, 1, 2)), -1);
        const Tensor features = flatten(matmul(attention, sequences), 1);
        return cat({features - mean(features, 1, true), narrow(t, 1, 2, 2)}, 1);
    };
    const auto penalty = compile([&](Arg x) { return nn::jacobian_penalty(function, x); });
    penalty(sampler.uniform({4, 6}, f32));
    CHECK(penalty.stats().hits + penalty.stats().misses == 1);
}

}  // namespace
}  // namespace xg::test
