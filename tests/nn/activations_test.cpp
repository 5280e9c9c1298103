// Beyond the comparison with PyTorch in layers_test.cpp.
#include "support/checks.hpp"

#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/maxout.hpp>

namespace xg::test {
namespace {

TEST_CASE("silu, gelu and their gradients are finite at large magnitudes") {
    const std::vector<Tensor (*)(Arg)> gated{silu, [](Arg x) { return gelu(x); },
                                             [](Arg x) { return nn::gelu(x, {.approximate = Approximate::tanh}); }};
    const Tensor x = tensor({-1e30, -200.0, 0.0, 200.0, 1e30}, f32);
    for (const auto activation : gated) {
        CHECK(has_values(activation(x), {0, 0, 0, 200, 1e30}));
        CHECK(has_values(grad([&](Arg t) { return sum(activation(t)); })(x), {0, 0, 0.5, 1, 1}));
        CHECK(has_values(activation(tensor({nan})), {nan}));
    }
    CHECK(has_values(gelu(tensor(-10.0)) / -7.61985302416e-23, {1}));
}

TEST_CASE("leaky_relu's gradient at zero is negative_slope, as in PyTorch") {
    const Tensor x = tensor({-2.0, 0.0, 3.0});
    CHECK(has_values(grad([](Arg t) { return sum(leaky_relu(t, 0.25)); })(x), {0.25, 0.25, 1}));
    CHECK(has_values(leaky_relu(tensor({-inf, nan, inf})), {-inf, nan, inf}));
}

TEST_CASE("maxout returns the maximum of each group of adjacent elements") {
    CHECK(has_values(maxout(tensor({1, 5, 2, -3, -1, -2}), 3), {5, -1}));
    CHECK(maxout(zeros({0, 6}), 2).shape() == Shape{0, 3});
    CHECK(throws_error([] { maxout(ones({2, 5}), 2); }, "maxout", {"(2, 5)", "pieces = 2"}));
    CHECK(throws_error([] { maxout(ones({2, 4}), 0); }, "maxout", {"pieces = 0"}));
    CHECK(throws_error([] { return nn::Maxout(3, -2, -2); }, "Maxout", {"positive"}));
}

}  // namespace
}  // namespace xg::test
