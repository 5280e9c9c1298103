#include "support/checks.hpp"

#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/linear.hpp>

#include <cmath>

namespace xg::test {
namespace {

/// Applies `formula` to each element in a C++ loop, which no tape records.
Tensor map_on_host(Arg x, double (*formula)(double)) {
    const Numbers values = to_vector<double>(x);
    return generate<double>(x.shape(),
                            [&](std::span<double> out) { std::ranges::transform(values, out.begin(), formula); });
}

Tensor compute_cube_root(Arg x) {
    return map_on_host(x, [](double value) { return std::cbrt(value); });
}

Tensor return_upstream(Arg upstream, Arg /*result*/, Arg /*x*/) { return upstream; }

TEST_CASE("a custom op whose backward is composed of ops has derivatives of any order") {
    const auto root = custom_op("cbrt", compute_cube_root, [](Arg g, Arg y, Arg) { return g / (3 * y * y); });
    CHECK(has_values(root(tensor(8.0)), {2}, 1e-14));
    CHECK(has_values(grad(root)(8.0), {1.0 / 12}, 1e-14));
    CHECK(has_values(grad(grad(root))(8.0), {-2.0 / 9 / 32}, 1e-14));
    CHECK(has_values(grad(grad(grad(root)))(8.0), {10.0 / 27 / 256}, 1e-14));
    CHECK(has_values(jvp(root, tensor(8.0), tensor(24.0)).second, {2}, 1e-14));
    CHECK(gradcheck({.order = 3}, root, tensor({-2.0, 0.5, 3.0})));
}

TEST_CASE("an opaque backward gives first derivatives, and throws for higher orders") {
    const auto derivative = [](Arg y) { return map_on_host(y, [](double value) { return 1 / (3 * value * value); }); };
    const auto root = custom_op("cbrt", compute_cube_root, [&](Arg g, Arg y, Arg) { return g * derivative(y); });
    const Tensor eight = tensor(8.0);
    CHECK(has_values(grad(root)(eight), {1.0 / 12}));
    CHECK(throws_error([&] { grad(grad(root))(eight); }, "cbrt", {"cannot be differentiated"}));
    CHECK(throws_error([&] { hessian([&](Arg x) { return x * x + root(x); }, eight); }, "cbrt"));
    CHECK(throws_error([&] { jvp(root, eight, eight); }, "cbrt"));
    // A derivative whose path avoids the opaque backward function succeeds.
    CHECK(has_values(grad([&](Arg factor) { return factor * grad(root)(eight); })(1.0), {1.0 / 12}));
}

TEST_CASE("an opaque backward throws for a derivative with respect to a captured Variable") {
    const Variable limit(tensor(2.0));
    const auto clipped = custom_gradient(detach, [&](Arg g, Arg, Arg) { return g.item() > 1 ? limit.value() : g; });
    Tape tape;
    const Tensor derivative = grad([&](Arg x) { return 5 * clipped(x); })(1.0);
    CHECK(throws_error([&] { tape.gradient({.allow_unused = true}, derivative, limit); }, "custom_gradient"));
}

TEST_CASE("a custom op accepts several inputs, including Variables and integer tensors") {
    const auto power = custom_op(
        "scaled_power", [](Arg scale, Arg x, Arg n) { return scale * pow(x, n); },
        [](Arg g, Arg y, Arg scale, Arg x, Arg n) { return std::array{g * y / scale, g * y * n / x, Tensor()}; });
    const Variable scale(tensor(5.0F));
    const Tensor x = tensor(2.0);
    Tape tape;
    const auto [scale_gradient, x_gradient] = tape.gradient(power(scale, x, tensor(3)), scale, x);
    CHECK(is_bitwise_equal(scale_gradient, tensor(8.0F)));
    CHECK(is_bitwise_equal(x_gradient, tensor(60.0)));
    CHECK(has_values(grad([&](Arg t) { return power(t, t, tensor(3)); })(2.0), {32}));
}

TEST_CASE("custom_gradient implements a straight-through estimator") {
    const auto rounded = custom_gradient([](Arg x) { return floor(x + 0.5); }, return_upstream);
    const auto [value, derivative] =
        value_and_grad([&](Arg x) { return sum(square(rounded(x))); })(tensor({0.4, 1.6, -2.7}));
    CHECK(has_values(value, {13}));
    CHECK(has_values(derivative, {0, 4, -6}));
}

TEST_CASE("custom_gradient replaces the gradient of any function, including the identity") {
    const auto reversed = custom_gradient([](Arg x) { return x; }, [](Arg g, Arg, Arg) { return -g; });
    CHECK(has_values(grad([&](Arg x) { return 3 * reversed(x) + x; })(1.0), {-2}));
    const Tensor x = tensor(1.0);
    CHECK(reversed(x).id() != x.id());

    const auto twice_replaced = custom_gradient(reversed, [](Arg g, Arg, Arg) { return 7 * g; });
    CHECK(has_values(grad(twice_replaced)(1.0), {7}));
}

TEST_CASE("an undefined gradient from backward marks the input as unused") {
    const auto blocked = custom_gradient(exp, [](Arg, Arg, Arg) { return Tensor(); });
    const Tensor x = tensor(1.0);
    CHECK(has_values(grad(blocked)(x), {0}));
    Tape tape;
    CHECK(throws_error([&] { tape.gradient(blocked(x), x); }, "gradient", {"does not depend"}));
}

TEST_CASE("a wrong gradient shape or count throws an error that names the custom op") {
    const auto summed = custom_op("summed", sin, [](Arg g, Arg, Arg) { return sum(g); });
    CHECK(throws_error([&] { jacobian(summed, ones({3})); }, "summed", {"input 0", "(3)", "()"}));
    const auto incomplete =
        custom_op("incomplete", [](Arg a, Arg b) { return a + b; }, [](Arg g, Arg, Arg, Arg) { return g; });
    CHECK(throws_error([&] { grad(incomplete)(1.0, 2.0); }, "incomplete", {"1 gradients", "2 inputs"}));
}

TEST_CASE("gradient throws for a source that a custom op captures") {
    nn::Linear layer(1, 1);
    const auto wrapped = custom_gradient(layer, return_upstream);
    const Tensor x = ones({1});
    Tape tape({.persistent = true});
    const Tensor y = wrapped(x);
    const Tensor twice = custom_op("twice", [&](Arg t) { return t + x; }, return_upstream)(x);
    CHECK(has_values(tape.gradient(y, x), {1}));
    CHECK(throws_error([&] { tape.gradient(y, layer.parameters()); }, "custom_gradient", {"not one of its inputs"}));
    CHECK(throws_error([&] { tape.gradient(twice, x); }, "twice", {"not one of its inputs"}));
}

TEST_CASE("a tape remains usable after a custom op is destroyed or its forward throws") {
    const Tensor x = tensor(2.0);
    Tape tape;
    const auto failing = custom_gradient([](Arg) -> Tensor { throw std::domain_error("no"); }, return_upstream);
    CHECK_THROWS_AS(failing(x), std::domain_error);
    const Tensor y = custom_gradient(sin, [factors = Numbers{4}](Arg g, Arg, Arg) { return g * factors[0]; })(x * x);
    CHECK(has_values(tape.gradient(y, x), {16}));
}

}  // namespace
}  // namespace xg::test
