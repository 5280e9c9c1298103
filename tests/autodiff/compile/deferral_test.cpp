// Deferred execution: how a compiled function interacts with captured state, exceptions and other threads.
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/ops/xtensor.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>

#include <cmath>
#include <future>

namespace xg::test {
namespace {

/// One call without a plan, one that builds the plan, and two cache hits.
constexpr int call_count = 4;

TEST_CASE("compiled dropout draws the same masks as eager dropout") {
    const auto apply_dropout = [](Arg x) { return nn::dropout(x, 0.5); };
    const auto draw_masks = [](const auto& function) {
        manual_seed(3);
        return Tensors{function(ones({200})), function(ones({200})), function(ones({200}))};
    };
    const Tensors compiled_masks = draw_masks(compile(apply_dropout));
    CHECK(is_bitwise_equal(compiled_masks, draw_masks(apply_dropout)));
    CHECK_FALSE(is_bitwise_equal(compiled_masks[0], compiled_masks[1]));
    CHECK_FALSE(is_bitwise_equal(compiled_masks[1], compiled_masks[2]));
}

TEST_CASE("a compiled optimizer step uses the current learning rate and step count") {
    const Variable w(tensor(1.0F));
    const auto step = compile([&](optim::Optimizer& optimizer) {
        Tape tape;
        optimizer.step(tape.gradient(w.value(), optimizer.parameters()));
    });
    optim::SGD sgd({w});
    for (const auto& [lr, expected] : {std::pair{0.1, 0.9}, {0.01, 0.89}, {0.5, 0.39}}) {
        sgd.set_lr(lr);
        step(sgd);
        CHECK(has_values(w, {expected}));
    }
    w.assign(1);
    optim::Adam adam({w}, {.lr = 0.1});
    for (const double expected : {0.9, 0.8, 0.7, 0.6}) {
        step(adam);
        CHECK(has_values(w, {expected}, 1e-5));
    }
    CHECK(step.stats().hits >= 2);
}

TEST_CASE("captured scalars and tensors can change without a new plan") {
    double scale = 0;
    Tensor shift;
    const auto f = compile([&](Arg x) { return pow(x, scale) * scale + shift; });
    for (scale = 5; scale < 5 + call_count; ++scale) {
        shift = full({1}, -scale);
        CHECK(has_values(f(full({1}, 2)), {std::pow(2, scale) * scale - scale}));
    }
    CHECK(f.stats().plans == 1);
    CHECK(f.stats().hits == 2);
}

TEST_CASE("a compiled function respects a module's training mode") {
    nn::Dropout layer(1);
    const auto f = compile([&](Arg x) { return layer(x) + 1; });
    for (int call = 0; call < 2 * call_count; ++call) {
        layer.train(call % 2 == 0);
        CHECK(has_values(f(ones({2})), layer.is_training() ? Numbers{1, 1} : Numbers{2, 2}));
    }
}

TEST_CASE("a compiled function supports data-dependent branches") {
    const auto f = compile([](Arg x) { return sum(x).item() > 0 ? x * 2 : x - 10; });
    for (int call = 0; call < call_count; ++call) {
        CHECK(has_values(f(tensor({1.0, 2.0})), {2, 4}));
        CHECK(has_values(f(tensor({1.0, -2.0})), {-9, -12}));
    }
    CHECK(f.stats().plans == 3);
}

TEST_CASE("a compiled call does not overwrite returned or captured results of earlier calls") {
    Tensors captured;
    const auto f = compile([&](Arg x) { return captured.emplace_back(x + 1) * 2; });
    Tensors returned;
    for (int call = 0; call < call_count; ++call) returned.push_back(f(tensor(call)));
    CHECK(has_values(stack(captured), {1, 2, 3, 4}));
    CHECK(has_values(stack(returned), {2, 4, 6, 8}));
}

TEST_CASE("ops before an exception take effect, and the next compiled call succeeds") {
    const Variable count(tensor(0));
    const auto f = compile([&](Arg index) {
        count.assign(count + 1);
        return index_select(tensor({10, 20}), 0, index) + count;
    });
    for (int call = 1; call <= call_count; ++call) {
        CHECK(throws_error([&] { f(tensor({2})); }, "index_select", {"index 2"}));
        CHECK(has_values(f(tensor({1})), {20.0 + 2 * call}));
    }
}

TEST_CASE("xg::tensor copies its argument immediately in a compiled function") {
    const auto f = compile([](double value) {
        xt::xarray<double> array{value, value};
        std::vector<double> values{1, 2};
        Tensor total = tensor(array) + tensor(values);
        array.fill(-1);
        values.assign(2, -1);
        return total;
    });
    for (int call = 0; call < call_count; ++call) CHECK(has_values(f(call), {call + 1.0, call + 2.0}));
}

TEST_CASE("a pending tensor throws on another thread until the compiled call returns") {
    const auto run_on_other_thread = [](const auto& function) {
        return std::async(std::launch::async, function).get();
    };
    const auto f = compile([&](Arg x) {
        Tensor y = x * 2;
        const std::vector<std::function<void()>> uses{[&] { y.item(); }, [&] { y + 1; }, [&] { flatten(y); },
                                                      compile([&] { x + y; })};
        for (const auto& use : uses)
            CHECK(run_on_other_thread([&] { return throws_error(use, "Tensor", {"another thread"}); }));
        return y;
    });
    const Tensor y = f(tensor(4.0));
    CHECK(has_values(run_on_other_thread([&] { return y + 1; }), {9}));
}

TEST_CASE("threads can call one compiled function concurrently") {
    const Tensor weight = Sampler().uniform({30, 30}, f32);
    const auto layer = [&](Arg x) { return softmax(matmul(x, weight), 1) + x; };
    const auto compiled = compile(layer);
    const auto iterate = [](const auto& function, int row_count) {
        Tensor x = Sampler().uniform({row_count, 30}, f32);
        for (int call = 0; call < 200; ++call) x = function(x);
        return x;
    };
    std::vector<std::future<Tensor>> futures;
    for (const int row_count : {5, 5, 9, 9})
        futures.push_back(std::async(std::launch::async, iterate, compiled, row_count));
    for (auto& result : futures) {
        const Tensor x = result.get();
        CHECK(is_bitwise_equal(x, iterate(layer, static_cast<int>(x.size(0)))));
    }
    CHECK(compiled.stats().plans == 2);
    CHECK(compiled.stats().hits == 796);
}

TEST_CASE("a nested compiled function appends to the outer trace") {
    const auto inner = compile([](Arg x) { return x * 3; });
    const auto outer = compile([&](Arg x) { return inner(x + 1) - 1; });
    for (int call = 0; call < call_count; ++call) CHECK(has_values(outer(tensor(call)), {3.0 * call + 2}));
    CHECK(inner.stats().misses == 0);
    CHECK(outer.stats().hits == 2);
}

TEST_CASE("a tape can record in one compiled call and run its backward pass in another") {
    std::optional<Tape> tape;
    const auto forward = compile([&](Arg x) {
        tape.emplace();
        return square(square(x));
    });
    const auto backward = compile([&](Arg y, Arg x) { return tape->gradient(y, x); });
    for (const double value : {1, 2, 3, 4}) {
        const Tensor x = tensor(value);
        CHECK(has_values(backward(forward(x), x), {4 * value * value * value}));
    }
}

TEST_CASE("DetectAnomaly works around and inside a compiled function") {
    const auto logarithm = compile([](Arg x) { return log(x - 1); });
    const auto with_inner_detector = compile([](Arg x) {
        const Tensor shifted = x - 1;
        const DetectAnomaly detector;
        return log(shifted);
    });
    for (int call = 0; call < call_count; ++call) {
        CHECK(has_values(logarithm(tensor(2.0)) + with_inner_detector(tensor(2.0)), {0}));
        CHECK_THROWS_WITH(with_inner_detector(tensor(0.0)), doctest::Contains("log"));
        const DetectAnomaly detector;
        CHECK_THROWS_WITH(logarithm(tensor(0.0)), doctest::Contains("log"));
    }
}

TEST_CASE("a compiled call can exceed the maximum trace length") {
    constexpr int step_count = 50'000;
    const auto derivative = compile([](Arg x) {
        Tape tape;
        Tensor y = x;
        for (int step = 0; step < step_count; ++step) y = y + x;
        return tape.gradient(y, x);
    });
    for (int call = 0; call < 3; ++call) CHECK(has_values(derivative(tensor(1.0)), {step_count + 1}));
    CHECK(derivative.stats().hits > 0);
}

}  // namespace
}  // namespace xg::test
