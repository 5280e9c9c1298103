#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/sequential.hpp>

#include <cmath>
#include <thread>

namespace xg::test {
namespace {

nn::Sequential make_dropout_block() {
    return {nn::Linear(4, 6), nn::BatchNorm1d(6), nn::Tanh(), nn::Dropout(0.4), nn::Linear(6, 4)};
}

using SegmentRunner = std::function<Tensor(nn::Layer&, Arg)>;

/// Runs three steps through two blocks, and returns the gradients, losses, model state and generator state.
Tensors run_training(const SegmentRunner& run_segment, bool compiled = false) {
    manual_seed(3);
    nn::Sequential model{make_dropout_block(), make_dropout_block()};
    Tensors results;
    const auto step = [&](Arg x) {
        Tape tape;
        Tensor loss = sum(square(run_segment(model[1], run_segment(model[0], x)) * rand({4})));
        for (const auto& entry : tape.gradient(loss, model.parameters())) results.push_back(entry.gradient);
        return loss;
    };
    auto compiled_step = compile(step);
    Sampler sampler;
    for (int step_index = 0; step_index < 3; ++step_index) {
        const Tensor x = sampler.uniform({5, 4}, f32);
        results.push_back(compiled ? compiled_step(x) : step(x));
    }
    for (const auto& [name, value] : model.state()) results.push_back(value);
    results.push_back(default_generator().get_state());
    return results;
}

TEST_CASE("checkpoint leaves gradients, running statistics and the generator state bitwise identical") {
    const Tensors expected = run_training([](nn::Layer& block, Arg x) { return block(x); });
    const SegmentRunner checkpointed = [](nn::Layer& block, Arg x) { return checkpoint(block, x); };
    const SegmentRunner nested = [&](nn::Layer& block, Arg x) {
        return checkpoint([&](Arg t) { return checkpointed(block, t); }, x);
    };
    for (const Tensors& results :
         {run_training(checkpointed), run_training(nested), run_training(checkpointed, true)}) {
        REQUIRE(results.size() == expected.size());
        for (std::size_t i = 0; i < results.size(); ++i) CHECK_MESSAGE(is_bitwise_equal(results[i], expected[i]), i);
    }
}

TEST_CASE("batch norm in a checkpoint updates its statistics once, for any number of backward passes") {
    nn::BatchNorm1d norm(1);
    const Tensor x = tensor({{1.0F}, {3.0F}});
    Tape tape({.persistent = true});
    const Tensor loss = sum(checkpoint(norm, x));
    for (int pass = 0; pass < 2; ++pass) CHECK(has_values(tape.gradient(loss, norm.bias), {2}));
    CHECK(has_values(norm.num_batches_tracked, {1}));
    CHECK(has_values(norm.running_mean, {0.2}));
    CHECK(has_values(norm.running_var, {1.1}));
}

TEST_CASE("checkpoint replays a user-supplied generator") {
    const Generator generator(5);
    const auto [noise, derivative] =
        value_and_grad([&](Arg x) { return checkpoint([&](Arg t) { return t * randn({}, generator, f64); }, x); })(1.0);
    CHECK(is_bitwise_equal(derivative, noise));
}

TEST_CASE("checkpoint recomputes its function only for a gradient that depends on it") {
    int call_count = 0;
    const auto counted = [&](Arg x) { return ++call_count, sin(x); };
    const Tensor x = tensor(1.0);
    const Tensor factor = tensor(2.0);
    CHECK(has_values(checkpoint(counted, x), {std::sin(1)}));
    Tape tape({.persistent = true});
    const Tensor y = factor * checkpoint(counted, x);
    CHECK(has_values(tape.gradient(y, factor), {std::sin(1)}));
    CHECK(call_count == 2);
    CHECK(has_values(tape.gradient(y, x), {2 * std::cos(1)}));
    CHECK(call_count == 3);
}

TEST_CASE("gradients reach a checkpoint's inputs and captures, at the values that it read") {
    const Tensor a = tensor(2.0);
    const Tensor ignored = tensor(1.0);
    const Variable passed(tensor(3.0));
    const Variable weight(tensor(5.0));
    Tape tape;
    const Tensor captured = a * a;
    const Tensor y = checkpoint([&](Arg x, Arg p, Arg) { return x * p * captured * weight; }, a, passed, ignored);
    passed.assign(0);
    weight.assign(0);
    const auto [a_gradient, passed_gradient, weight_gradient, ignored_gradient] =
        tape.gradient({.allow_unused = true}, y, a, passed, weight, ignored);
    CHECK(
        has_values(stack({y, a_gradient, passed_gradient, weight_gradient, ignored_gradient}), {120, 180, 40, 24, 0}));
    CHECK(has_values(weight, {0}));
}

TEST_CASE("checkpoint differentiates a Variable that another thread created") {
    const Tensor x = tensor(3.0);
    Variable weight;
    std::thread([&] { weight = Variable(tensor(2.0)); }).join();
    Tape tape;
    CHECK(has_values(tape.gradient(checkpoint([&](Arg t) { return t * weight; }, x), weight), {3}));
}

TEST_CASE("a checkpointed function can return its input, a constant or NaN, and can be stateful") {
    const auto differentiate_checkpoint = [](auto f, double point) {
        return grad([&](Arg x) { return checkpoint(f, x); })(point);
    };
    CHECK(has_values(differentiate_checkpoint([](Arg x) { return x; }, 2), {1}));
    CHECK(has_values(differentiate_checkpoint([](Arg) { return tensor(1.0); }, 2), {0}));
    CHECK(has_values(differentiate_checkpoint(log, -2), {-0.5}));
    CHECK(has_values(differentiate_checkpoint([call_count = 0](Arg x) mutable { return x * ++call_count; }, 2), {1}));
}

TEST_CASE("checkpoint supports higher-order derivatives, and grad inside its function") {
    const auto fifth_power = [](Arg x) {
        return checkpoint([](Arg t) { return t * square(checkpoint(square, t)); }, x);
    };
    CHECK(has_values(grad(grad(fifth_power))(2.0), {160}));
    CHECK(has_values(grad(grad(grad(fifth_power)))(2.0), {240}));
    CHECK(has_values(jvp(fifth_power, tensor(2.0), tensor(0.5)).second, {40}));
    CHECK(has_values(grad([&](Arg x) { return checkpoint(grad(fifth_power), x); })(2.0), {160}));

    const Variable weight(tensor(2.0));
    CHECK(has_values(hessian([&] { return checkpoint([&] { return weight * square(weight); }); }, {weight}), {12}));
}

TEST_CASE("gradcheck passes through a checkpoint, for inputs and parameters") {
    manual_seed(1);
    nn::Sequential block = make_dropout_block();
    CHECK(gradcheck({.order = 2}, block, [&](Arg x) { return checkpoint(block, x); }, Sampler().uniform({5, 4}, f32)));
}

TEST_CASE("checkpoint throws if the recomputation differs from the forward pass") {
    nn::Dropout dropout(0.5);
    Tensor captured = ones({4});
    double scalar = 2;
    Index axis = 0;
    const auto throws_after = [&](const std::function<void()>& change) {
        const Tensor x = ones({3, 4});
        Tape tape;
        const Tensor y = sum(checkpoint([&](Arg t) { return sum(dropout(t) * captured + t * scalar, axis); }, x));
        change();
        return throws_error([&] { tape.gradient(y, x); }, "checkpoint", {"behaved differently"});
    };
    CHECK(throws_after([&] { captured = ones({4}); }));
    CHECK(throws_after([&] { std::thread([&] { captured = ones({4}); }).join(); }));
    CHECK(throws_after([&] { captured = ones({4}); }));
    CHECK(throws_after([&] { scalar = 3; }));
    CHECK(throws_after([&] { axis = 1; }));
    CHECK(throws_after([&] { dropout.eval(); }));
    CHECK_FALSE(throws_after([] {}));
}

TEST_CASE("under compile, checkpoint throws for a changed scalar unless the result is the same") {
    double factor = 2;
    double offset = 0;
    double ceiling = 10;
    Index start = 0;
    const auto derivative = compile([&](const std::function<void()>& change) {
        const Tensor x = tensor({1, 2, 3}, f32);
        const auto block = [&](Arg t) { return clamp_max(narrow(t, 0, start, 2), ceiling) * factor + tensor(offset); };
        Tape tape;
        const Tensor y = sum(checkpoint([&](Arg t) { return checkpoint(block, t); }, x));
        change();
        return tape.gradient(y, x);
    });
    for (int call = 0; call < 3; ++call) CHECK(has_values(derivative([] {}), {2, 2, 0}));
    CHECK(derivative.stats().hits + derivative.stats().misses == 3);  // no value was read
    CHECK(has_values(derivative([&] { ceiling = 20; }), {2, 2, 0}));
    CHECK(throws_error([&] { derivative([&] { factor = 3; }); }, "checkpoint", {"behaved differently"}));
    CHECK(throws_error([&] { derivative([&] { offset = 1; }); }, "checkpoint", {"behaved differently"}));
    CHECK(throws_error([&] { derivative([&] { start = 1; }); }, "checkpoint", {"behaved differently"}));
    CHECK(has_values(derivative([] {}), {0, 3, 3}));
}

TEST_CASE("checkpoint reduces the peak memory of 100 layers by a factor of at least 4") {
    constexpr Index width = 16;
    nn::Sequential model;
    // The backward pass of a segment retains the inputs of all earlier segments, so later segments are shorter.
    for (const int layer_count : {14, 14, 13, 12, 11, 10, 8, 7, 6, 5}) {
        nn::Sequential layers;
        for (int layer = 0; layer < layer_count; ++layer) layers.append(nn::Linear(width, width)).append(nn::Tanh());
        model.append(std::move(layers));
    }
    const Tensor x = Sampler().uniform({8192, width}, f32);
    const auto measure_peak_bytes = [&](const SegmentRunner& run_segment) {
        release_memory();
        const std::size_t initial_usage = memory_usage().used;
        Tape tape;
        Tensor hidden = x;
        for (std::size_t segment = 0; segment < model.size(); ++segment) hidden = run_segment(model[segment], hidden);
        CHECK(tape.gradient(sum(hidden), model.parameters()).size() == 200);
        return static_cast<double>(memory_usage().peak - initial_usage);
    };
    const double baseline_peak = measure_peak_bytes([](nn::Layer& layers, Arg hidden) { return layers(hidden); });
    const double checkpointed_peak =
        measure_peak_bytes([](nn::Layer& layers, Arg hidden) { return checkpoint(layers, hidden); });
    CHECK(baseline_peak / checkpointed_peak >= 4);
}

}  // namespace
}  // namespace xg::test
