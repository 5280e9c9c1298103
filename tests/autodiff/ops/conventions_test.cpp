// Special arguments that follow PyTorch's conventions, and the differences that docs/ops.md lists.
#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

#include <future>

namespace xg::test {
namespace {

TEST_CASE("broadcast_to keeps the size of an axis given as -1") {
    const Tensor x = tensor({{1.0}, {2.0}});
    CHECK(is_bitwise_equal(broadcast_to(x, {-1, 2}), tensor({{1.0, 1.0}, {2.0, 2.0}})));
    CHECK(broadcast_to(x, {3, -1, -1}).shape() == Shape{3, 2, 1});
    CHECK(throws_error([&] { broadcast_to(x, {-1, 2, 1}); }, "broadcast_to", {"(-1, 2, 1)"}));
    CHECK(throws_error([&] { broadcast_to(x, {2, -2}); }, "broadcast_to", {"(2, -2)"}));
}

TEST_CASE("cat accepts a tensor of shape (0) beside tensors of any rank") {
    const Tensor empty = zeros({0});
    const Tensor matrix = tensor({{1, 2}, {3, 4}}, f32);
    CHECK(is_bitwise_equal(cat({empty, matrix}), matrix));
    CHECK(is_bitwise_equal(cat({empty, matrix, empty, matrix}, -1), cat({matrix, matrix}, 1)));
    CHECK(cat({zeros({0}, f64), matrix}, 1).dtype() == f64);
    CHECK(cat({empty, empty}).shape() == Shape{0});
    CHECK(throws_error([&] { cat({zeros({0, 3}), matrix}); }, "cat", {"(0, 3)", "(2, 2)"}));

    Tape tape;
    const auto [empty_gradient, matrix_gradient] = tape.gradient(sum(square(cat({empty, matrix}))), empty, matrix);
    CHECK(empty_gradient.shape() == Shape{0});
    CHECK(has_values(matrix_gradient, {2, 4, 6, 8}));
}

TEST_CASE("where with a dtype does not round two numbers to f32") {
    const Tensor mask = tensor({true, false});
    CHECK(is_bitwise_equal(where(mask, 0.1, 0.2, f64), tensor({0.1, 0.2})));
    CHECK(is_bitwise_equal(where(mask, 0.1, ones({2}), f64), tensor({0.1, 1.0})));
    CHECK(where(mask, 0.1, 0.2).dtype() == f32);
}

TEST_CASE("flip with an empty list reverses every axis") {
    CHECK(has_values(flip(tensor({{1, 2}, {3, 4}}), {}), {4, 3, 2, 1}));
}

TEST_CASE("cholesky throws for a non-finite element in the triangle that it reads") {
    for (const double value : {nan, inf}) {
        CHECK(throws_error([&] { cholesky(tensor({{value, 0.0}, {0.0, 1.0}})); }, "cholesky", {"NaN", "(2, 2)"}));
        const Tensor lower = tensor({{4.0, 0.0}, {value, 9.0}});
        CHECK(throws_error([&] { cholesky(lower); }, "cholesky", {"NaN"}));
        CHECK(has_values(cholesky(lower, {.upper = true}), {2, 0, 0, 3}));
    }
}

TEST_CASE("manual_seed reproduces the numbers of the threads that start after it") {
    const auto draw_on_threads = [] {
        manual_seed(42);
        const auto draw = [] { return rand({4}); };
        return Tensors{draw(), std::async(std::launch::async, draw).get(), std::async(std::launch::async, draw).get()};
    };
    const Tensors first = draw_on_threads();
    CHECK(is_bitwise_equal(draw_on_threads(), first));
    for (std::size_t i = 0; i < 3; ++i) CHECK_FALSE(is_bitwise_equal(first[i], first[(i + 1) % 3]));
}

}  // namespace
}  // namespace xg::test
