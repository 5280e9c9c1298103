// A compiled function replays cached backward passes. These calls record the same ops, but need different passes.
#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>

namespace xg::test {
namespace {

TEST_CASE("the backward cache distinguishes sources, detached values, slice offsets and upstream gradients") {
    const auto gradient = [](const Tensor& a, const Tensor& b, const Tensor& upstream, int variant) {
        Tape tape;
        const Tensor factor = variant == 2 ? detach(a) : a;
        const Tensor y = narrow(sin(a * b) * factor, 0, variant == 3 ? 2 : 1, 4);
        return tape.gradient({.upstream = upstream}, y, variant == 1 ? b : a);
    };
    const auto compiled = compile(gradient);
    const Generator generator(1);
    for (int call = 0; call < 24; ++call) {
        const Tensor a = randn({7}, generator);
        const Tensor b = randn({7}, generator);
        const Tensor upstream = randn({4}, generator);
        CHECK(is_bitwise_equal(compiled(a, b, upstream, call % 4), gradient(a, b, upstream, call % 4)));
    }
    CHECK(compiled.stats().hits >= 16);
}

TEST_CASE("an op may duplicate an instruction of a cached backward pass") {
    const auto gradient_and_cosine = [](const Tensor& x) {
        Tape tape;
        const Tensor gradient = tape.gradient(mean(sin(x)), x);
        return std::vector{gradient, cos(x)};
    };
    const auto compiled = compile(gradient_and_cosine);
    const Generator generator(2);
    for (int call = 0; call < 5; ++call) {
        const Tensor x = randn({9}, generator);
        CHECK(is_bitwise_equal(compiled(x), gradient_and_cosine(x)));
    }
}

}  // namespace
}  // namespace xg::test
