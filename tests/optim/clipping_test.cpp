#include "optim/problem.hpp"
#include "support/accuracy.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/optim/accumulator.hpp>
#include <xgrad/optim/clipping.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

Gradients make_gradients_from_values(const TwoWeights& weights) {
    Gradients gradients;
    for (const Variable& weight : {weights.u, weights.v}) gradients.set(weight, weight);
    return gradients;
}

TEST_CASE("clip_grad_norm agrees with PyTorch") {
    const TwoWeights weights;
    for (const double order : {1.0, 2.0, 3.0, inf}) {
        Gradients gradients = make_gradients_from_values(weights);
        CHECK(close(optim::clip_grad_norm(gradients, 1.25, order), reference("clipping").at(text("norm", order))));
        CHECK(
            close(cat({gradients[weights.u], gradients[weights.v]}), reference("clipping").at(text("clipped", order))));
    }
}

TEST_CASE("clipping preserves small gradients and their dtypes") {
    const TwoWeights weights;
    weights.u.convert(f32);
    Gradients gradients = make_gradients_from_values(weights);
    optim::clip_grad_norm(gradients, 10);
    CHECK(is_bitwise_equal({gradients[weights.u], gradients[weights.v]}, Tensors{weights.u, weights.v}));
    optim::clip_grad_value(gradients, 1);
    CHECK(is_bitwise_equal(gradients[weights.u], tensor({0.5F, -1.0F})));
    CHECK(is_bitwise_equal(gradients[weights.v], tensor({1.0, 0.75})));

    Gradients empty;
    CHECK(has_values(optim::clip_grad_norm(empty, 1), {0}));
    CHECK(throws_error([&] { optim::clip_grad_norm(gradients, nan); }, "clip_grad_norm", {"max_norm"}));
    CHECK(throws_error([&] { optim::clip_grad_value(gradients, -1); }, "clip_grad_value", {"-1"}));
}

TEST_CASE("clipping is accurate where the squares or the norm overflow") {
    for (const auto& [dtype, scale] : {std::pair{f32, 1e20}, {f32, 8e37}, {f64, 1e200}}) {
        const Variable weight(tensor({{3 * scale, -4 * scale}}, dtype));
        for (const double p : {1.0, 2.0, 3.0}) {
            INFO(text(dtype, " at ", scale, ", norm_type ", p));
            Gradients gradients;
            gradients.set(weight, weight);
            const Tensor total_norm = optim::clip_grad_norm(gradients, 1e-4, p);
            const double unit_norm = std::pow(std::pow(3, p) + std::pow(4, p), 1 / p);
            CHECK(total_norm.dtype() == dtype);
            CHECK(close(total_norm, tensor(unit_norm * scale, dtype)));
            CHECK(is_relatively_close(gradients[weight], Numbers{3e-4 / unit_norm, -4e-4 / unit_norm}, 1e-6));
        }
        optim::apply_max_norm({weight}, 1e-4);
        CHECK(is_relatively_close(weight, Numbers{0.6e-4, -0.8e-4}, 1e-6));
    }
}

TEST_CASE("clip_grad_norm returns a norm whose squares underflow, and is differentiable at zero") {
    const Variable weight(zeros({2}));
    Gradients gradients;
    gradients.set(weight, tensor({3e-30, 4e-30}, f32));
    CHECK(is_relatively_close(optim::clip_grad_norm(gradients, 1), Numbers{5e-30}, 1e-6));

    Tape tape;
    gradients.set(weight, weight);
    CHECK(has_values(optim::clip_grad_norm(gradients, 1), {0}, 0));
    CHECK(has_values(tape.gradient(sum(gradients[weight]), weight), {1, 1}));
}

TEST_CASE("apply_max_norm rescales only rows above the limit, and skips biases") {
    const TwoWeights biases;
    const Variable weight(stack({biases.u, biases.v}));
    const Variable filters(tensor({{{0.0}, {0.0}}, {{3.0}, {4.0}}}));
    optim::apply_max_norm({weight, filters, biases.v}, 1.5);
    CHECK(close(weight, reference("clipping").at("renorm"), 1e-7));
    CHECK(has_values(filters, {0, 0, 0.9, 1.2}));
    CHECK(has_values(biases.v, {1.5, 0.75}, 0));
    CHECK(throws_error([&] { optim::apply_max_norm({weight}, 0); }, "apply_max_norm", {"max_norm"}));
}

TEST_CASE("a step with clipping and max-norm compiles to one plan whether or not it clips") {
    const auto run_step = [](const Variable& weight, double scale) {
        Tape tape;
        Gradients gradients = tape.gradient(scale * sum(sin(weight)), std::vector{weight});
        optim::clip_grad_norm(gradients, 1);
        optim::clip_grad_value(gradients, 0.4);
        optim::SGD({weight}, {.lr = 0.5}).step(gradients);
        optim::apply_max_norm({weight}, 2);
    };
    const Variable eager_weight(Sampler().uniform({3, 4}, f32));
    const Variable compiled_weight(Sampler().uniform({3, 4}, f32));
    const auto compiled = compile(run_step);
    for (const double scale : {0.01, 100.0, 0.0, 3.0, 0.1}) {
        run_step(eager_weight, scale);
        compiled(compiled_weight, scale);
    }
    CHECK(is_bitwise_equal(compiled_weight, eager_weight));
    CHECK(compiled.stats().plans == 1);
    CHECK(compiled.stats().hits + compiled.stats().misses == 5);
}

TEST_CASE("GradientAccumulator weights unequal batches by their row counts") {
    const Variable weight(tensor({0.5, -1.0}));
    const Tensor rows = Sampler().uniform({7, 2});
    const auto compute_gradients = [&](Arg batch) {
        Tape tape;
        return tape.gradient(mean(sin(batch * weight)), std::vector{weight});
    };
    optim::GradientAccumulator accumulator;
    const auto add = [&](Arg batch) { accumulator.add(compute_gradients(batch), batch.size(0)); };
    for (const auto& add_batch : std::vector<std::function<void(Arg)>>{add, compile(add)}) {
        for (const Tensor& batch : split(rows, 3)) add_batch(batch);
        CHECK(accumulator.rows() == 7);
        CHECK(close(accumulator.take()[weight], compute_gradients(rows)[weight]));
    }
    CHECK(throws_error([&] { accumulator.take(); }, "GradientAccumulator", {"no gradients were added"}));
    CHECK(throws_error([&] { accumulator.add({}, 0); }, "GradientAccumulator", {"row_count"}));
}

}  // namespace
}  // namespace xg::test
