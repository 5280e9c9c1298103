#include "support/checks.hpp"

#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

#include <pthread.h>

#include <future>

namespace xg::test {
namespace {

TEST_CASE("gradients sum over broadcast axes") {
    const Tensor a = tensor({{1.0F}, {2.0F}});
    const Tensor b = tensor({{10.0F, 20.0F, 30.0F}});
    const auto [value, gradients] = value_and_grad([](Arg p, Arg q) { return sum(p * q); })(a, b);
    CHECK(has_values(value, {180}));
    CHECK(is_bitwise_equal(gradients[0], tensor({{60.0F}, {60.0F}})));
    CHECK(is_bitwise_equal(gradients[1], tensor({{3.0F, 3.0F, 3.0F}})));
}

TEST_CASE("gradients sum over repeated indices") {
    const Tensor x = tensor({0.1F});
    Tape tape;
    CHECK(has_values(tape.gradient({.upstream = tensor({0.2F, 0.3F})}, gather(x, 0, tensor({0, 0})), x), {0.5}));
}

TEST_CASE("nested grad calls have no perturbation confusion") {
    CHECK(has_values(grad([](Arg x) { return x * grad([&](Arg y) { return x + y; })(1); })(1), {1}));
    CHECK(has_values(grad([](Arg x) { return x * grad([&](Arg y) { return x * y; })(x); })(3), {6}));
}

TEST_CASE("grad treats a tensor that is passed twice as two arguments") {
    const Tensor x = tensor(3.0F);
    const auto [da, db] = grad([](Arg a, Arg b) { return a * b * b; })(x, x);
    CHECK(has_values(da, {9}));
    CHECK(has_values(db, {18}));
}

TEST_CASE("sources are matched by tensor id, not by storage") {
    const Tensor x = tensor({1.0, 2.0});
    const Tensors copies{x};
    Tape tape({.persistent = true});
    const Tensor reshaped = reshape(x, {2});
    const Tensor y = sum(3 * x + 4 * reshaped);
    CHECK(has_values(tape.gradient(y, copies[0]), {7, 7}));
    CHECK(has_values(tape.gradient(y, reshaped), {4, 4}));
    CHECK(throws_error([&] { tape.gradient(y, reshape(x, {2})); }, "gradient", {"source 0", "(2)"}));
}

TEST_CASE("a source may be the result, an intermediate value, or listed twice") {
    const Tensor x = tensor(2.0);
    Tape tape;
    const Tensor intermediate = x * x;
    const Tensor y = intermediate * x;
    CHECK(has_values(stack(tape.gradient(y, Tensors{y, intermediate, x, x})), {1, 2, 12, 12}));
}

TEST_CASE("a gradient has its source's dtype") {
    const Tensor f32_source = tensor(2.0F);
    const Tensor f64_source = tensor(3.0);
    Tape tape;
    const auto [f32_gradient, f64_gradient] = tape.gradient(f32_source * f64_source, f32_source, f64_source);
    CHECK(is_bitwise_equal(f32_gradient, tensor(3.0F)));
    CHECK(is_bitwise_equal(f64_gradient, tensor(2.0)));
}

TEST_CASE("gradient throws for an unused source unless allow_unused is set") {
    const Tensor x = tensor({1.0, 2.0});
    const Tensor unused = tensor({1.0F, 2.0F, 3.0F});
    const Tensor unrecorded = sum(x);
    Tape tape({.persistent = true});
    const Tensor y = sum(x);
    const Tensor through_integers = sum(x.to(i64).to(f64));
    const Tensor detached = sum(detach(x));
    CHECK(throws_error([&] { tape.gradient(unrecorded, x); }, "gradient", {"before the tape opened"}));
    CHECK(throws_error([&] { tape.gradient(y, x, unused); }, "gradient", {"source 1", "(3)", "allow_unused"}));
    CHECK(throws_error([&] { tape.gradient(through_integers, x); }, "gradient"));
    CHECK(throws_error([&] { tape.gradient(detached, x); }, "gradient", {"source 0"}));
    CHECK(is_bitwise_equal(tape.gradient({.allow_unused = true}, y, unused), zeros({3})));
    CHECK(is_bitwise_equal(grad([&](Arg) { return sum(x); })(unused), zeros({3})));
}

TEST_CASE("a tape remains usable after gradient rejects its arguments") {
    const Tensor x = tensor({1.0, 2.0});
    Tape tape;
    const Tensor y = x * x;
    CHECK(throws_error([&] { tape.gradient(y, x); }, "gradient", {"(2)", "upstream"}));
    CHECK(throws_error([&] { tape.gradient({.upstream = ones({3})}, y, x); }, "gradient", {"(2)", "(3)"}));
    CHECK(throws_error([&] { tape.gradient(argmax(y), x); }, "gradient", {"i64"}));
    CHECK(throws_error([&] { tape.gradient(sum(y), tensor(1)); }, "gradient", {"source 0", "i64"}));
    CHECK(has_values(tape.gradient(sum(y), x), {2, 4}));
    CHECK(throws_error([&] { tape.gradient(sum(y), x); }, "gradient", {"a new one inside the loop", "persistent"}));
}

TEST_CASE("an outer tape records the backward pass of an inner tape") {
    const Tensor x = tensor(2.0);
    Tape third;
    Tape second;
    Tape first;
    const Tensor derivative = first.gradient(x * x * x * x, x);
    const Tensor second_derivative = second.gradient(derivative, x);
    CHECK(has_values(stack({derivative, second_derivative, third.gradient(second_derivative, x)}), {32, 48, 48}));
}

TEST_CASE("tapes close in any order") {
    const Tensor x = tensor(2.0);
    std::array<std::size_t, 3> order{0, 1, 2};
    do {
        std::array<std::unique_ptr<Tape>, 3> tapes;
        for (auto& tape : tapes) tape = std::make_unique<Tape>();
        Tensor y = x;
        double derivative = 1;
        for (const std::size_t tape_index : order) {
            y *= 3;
            CHECK(has_values(tapes.at(tape_index)->gradient(y, x), {derivative *= 3}));
            tapes.at(tape_index).reset();
        }
    } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("close stops recording and retains the recorded ops") {
    const Tensor x = tensor(2.0);
    Tape tape({.persistent = true});
    const Tensor before = x * x;
    tape.close();
    const Tensor after = x * x;
    CHECK(has_values(tape.gradient(before, x), {4}));
    CHECK(throws_error([&] { tape.gradient(after, x); }, "gradient", {"after it closed"}));
}

TEST_CASE("Pause suspends the open tapes, but not tapes created in its scope") {
    const Tensor x = tensor(2.0);
    Tape outer;
    Tensor constant;
    {
        const Pause pause;
        {
            const Pause nested;
        }
        Tape inner;
        constant = inner.gradient(x * x * x, x);
    }
    CHECK(has_values(constant, {12}));
    CHECK(has_values(outer.gradient(constant * x, x), {12}));
}

TEST_CASE("a tape records only its own thread") {
    const Tensor x = tensor(2.0);
    const Tape tape;
    std::async(std::launch::async, [&] { return x * x; }).get();
    CHECK(text(tape).empty());
}

TEST_CASE("an exception inside grad leaves no tape open") {
    CHECK(throws_error([] { grad([](Arg x) { return reshape(x, {7}); })(1.0); }, "reshape"));
    const std::size_t initial_usage = memory_usage().used;
    exp(ones({1'000'000}));
    CHECK(memory_usage().used < initial_usage + 1'000'000);
}

TEST_CASE("the backward pass visits a value with two consumers once") {
    const auto double_repeatedly = [](Tensor y) {
        for (int i = 0; i < 100; ++i) y = y + y;
        return y;
    };
    CHECK(has_values(grad(double_repeatedly)(1.0), {0x1p100}, 0));
}

void run_on_small_stack(std::function<void()> body) {
    const auto start = [](void* function) -> void* {
        (*static_cast<std::function<void()>*>(function))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, start, &body) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

TEST_CASE("the backward pass of a million chained ops runs on a small stack") {
    const auto chain = [](Tensor y) {
        for (int i = 0; i < 1'000'000; ++i) y = y + 1;
        return y;
    };
    run_on_small_stack([&] {
        const auto [value, derivative] = value_and_grad(chain)(0);
        CHECK(has_values(stack({value, derivative}), {1e6, 1}, 0));
        const Tape unconsumed_tape;
        CHECK(has_values(chain(tensor(0.0F)), {1e6}, 0));
    });
}

TEST_CASE("a tape saves only the values that the backward pass needs, and then frees them") {
    constexpr std::size_t bytes = 4'000'000;
    const Tensor x = ones({bytes / sizeof(float)});
    const std::size_t initial_usage = memory_usage().used;
    Tape tape;
    Tensor y = x;
    for (int i = 0; i < 10; ++i) y = tanh(-y + 1);
    y = sum(y);
    CHECK(memory_usage().used - initial_usage > 9 * bytes);
    CHECK(memory_usage().used - initial_usage < 14 * bytes);
    tape.gradient(y, x);
    CHECK(memory_usage().used < initial_usage + bytes);
}

}  // namespace
}  // namespace xg::test
