// Values that depend on a source through code that the tape did not record.
#include "support/checks.hpp"

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

#include <cmath>

namespace xg::test {
namespace {

TEST_CASE("gradient throws for a side output of checkpoint only if it joins a source to the result") {
    const Variable weight(tensor(3.0));
    const Tensor x = tensor(2.0);
    Tensor side_output;
    Tensor mask;
    const auto block = [&](Arg t) {
        side_output = weight * weight;
        mask = (t > 0).to(f64);
        return t * weight;
    };
    for (const bool is_nested : {false, true}) {
        Tape tape({.persistent = true});
        const Tensor y = is_nested ? checkpoint([&](Arg t) { return checkpoint(block, t); }, x) : checkpoint(block, x);
        const Tensor joined = y + side_output;
        const Tensor detached = y + detach(side_output);
        const Tensor masked = y * mask;
        CHECK(throws_error([&] { tape.gradient(joined, x, weight); }, "gradient", {"source 1", "left checkpoint"}));
        CHECK(has_values(tape.gradient(joined, x), {3}));
        CHECK(has_values(tape.gradient(y, weight), {2}));
        CHECK(has_values(tape.gradient(detached, weight), {2}));
        CHECK(has_values(tape.gradient(masked, x), {3}));
    }
}

TEST_CASE("a side output of checkpoint is detected by transforms, inside another checkpoint and under compile") {
    const auto function = [](Arg x) {
        Tensor state;
        const Tensor y = checkpoint([&](Arg t) { return sin(state = t * t); }, 2 * x);
        return y + state;
    };
    const auto nested = [&](Arg x) { return checkpoint(function, x); };
    CHECK(throws_error([&] { grad(function)(1.0); }, "gradient", {"left checkpoint"}));
    CHECK(throws_error([&] { jacobian(function, tensor({1.0, 2.0})); }, "gradient", {"left checkpoint"}));
    CHECK(throws_error([&] { grad(nested)(1.0); }, "gradient", {"left checkpoint"}));
    CHECK(throws_error([&] { compile(grad(function))(1.0); }, "gradient", {"left checkpoint"}));
}

TEST_CASE("under compile, checkpoint throws if a captured array changes") {
    const auto derivative = compile([](double later_factor) {
        std::vector<double> factors{2};
        const Tensor x = tensor(1.0);
        Tape tape;
        const Tensor y = checkpoint([&](Arg t) { return sum(t * tensor(factors)); }, x);
        factors[0] = later_factor;
        return tape.gradient(y, x);
    });
    for (int call = 0; call < 3; ++call) CHECK(has_values(derivative(2), {2}));
    CHECK(derivative.stats().hits + derivative.stats().misses == 3);  // no value was read
    CHECK(throws_error([&] { derivative(5); }, "checkpoint", {"behaved differently"}));
}

TEST_CASE("a tensor that a custom op saved gives the first derivative, and the second throws") {
    using Forward = Tensor (*)(Arg);
    for (const Forward forward : {Forward(exp), +[](Arg x) { return tensor(std::exp(x.item())); }}) {
        Tensor saved;
        const auto op = custom_op(
            "my_exp", [&](Arg x) { return saved = forward(x); },
            [&](Arg upstream, Arg, Arg) { return upstream * saved; });
        CHECK(has_values(grad(op)(1.0), {std::exp(1)}));
        CHECK(has_values(jvp(op, tensor(1.0), tensor(2.0)).second, {2 * std::exp(1)}));
        CHECK(throws_error([&] { grad(grad(op))(1.0); }, "gradient", {"my_exp saved"}));
    }
}

TEST_CASE("a custom op that saves a mask has higher-order derivatives") {
    Tensor mask;
    const auto op = custom_op(
        "squared_relu", [&](Arg x) { return (mask = (x > 0).to(f64)) * x * x; },
        [&](Arg upstream, Arg, Arg x) { return upstream * mask * 2 * x; });
    CHECK(has_values(grad(grad(op))(3.0), {2}));
}

TEST_CASE("gradient throws for a Frozen only if its input depends on a source") {
    const Variable weight(tensor(3.0));
    const Tensor x = tensor(2.0);
    const Frozen frozen = freeze([&](Arg t) { return t * weight; }, x);
    CHECK(throws_error([&] { grad(frozen)(x); }, "gradient", {"Frozen"}));
    CHECK(throws_error([&] { grad([&](Arg t) { return checkpoint(frozen, t); })(x); }, "gradient", {"Frozen"}));
    CHECK(has_values(grad([&](Arg t) { return t * frozen(detach(t)); })(x), {6}));
    CHECK(has_values(grad(custom_gradient(frozen, [](Arg upstream, Arg, Arg) { return 3 * upstream; }))(x), {3}));

    const auto compute_gradient = compile([&](bool feeds_weight) {
        Tape tape;
        return tape.gradient(weight * frozen(feeds_weight ? x * weight : x * 1), weight);
    });
    for (int call = 0; call < 3; ++call) CHECK(has_values(compute_gradient(false), {6}));
    CHECK(throws_error([&] { compute_gradient(true); }, "gradient", {"Frozen"}));
}

}  // namespace
}  // namespace xg::test
