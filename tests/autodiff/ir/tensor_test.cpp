// Tensor construction, type promotion and argument validation.
#include "support/checks.hpp"

#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>

namespace xg::test {
namespace {

template <class Axis>
concept CanSumOver = requires(Tensor x, Axis axis) { sum(x, axis); };
template <class Axis>
concept CanSumOverList = requires(Tensor x, Axis axis) { sum(x, {axis}); };

static_assert(CanSumOver<int> && CanSumOver<std::size_t> && CanSumOver<std::vector<int>> && CanSumOverList<int>);
static_assert(!CanSumOver<bool> && !CanSumOver<double> && !CanSumOverList<bool>);
static_assert(!std::is_convertible_v<Tensor, bool> && !std::is_convertible_v<double, Tensor>);

TEST_CASE("tensor infers the shape and dtype from nested initializer lists") {
    CHECK(tensor(1.0).shape() == Shape{});
    CHECK(tensor({1.0}).shape() == Shape{1});
    CHECK(tensor({{1.0}}).shape() == Shape{1, 1});
    CHECK(tensor({{1.0}, {2.0}}).shape() == Shape{2, 1});
    CHECK(tensor({{{1, 2, 3}}, {{4, 5, 6}}}).shape() == Shape{2, 1, 3});
    CHECK(tensor({true, false}).dtype() == boolean);
    CHECK(tensor({1, 2U}).dtype() == i64);
    CHECK(tensor({1, 2.0F}).dtype() == f32);
    CHECK(tensor({1.0F, 2.0}).dtype() == f64);
    CHECK(is_bitwise_equal(tensor({1.9, -1.9}, i64), tensor({1, -1})));
    CHECK(throws_error([] { tensor({{1.0, 2.0}, {3.0}}); }, "tensor", {"ragged"}));
}

TEST_CASE("Shape accepts negative axes") {
    Shape shape{2, 3, 4};
    shape[-2] = 5;
    const Tensor x = zeros(shape);
    CHECK(x.shape() == Shape{2, 5, 4});
    CHECK(x.shape()[-1] == 4);
    CHECK(x.shape()[-3] == 2);
}

TEST_CASE("Shape accepts any integer type, and empty Dims select all axes") {
    const std::vector<int> three_values(3);
    const Tensor x = ones({three_values.size(), 2});
    CHECK(x.shape() == Shape{3, 2});
    CHECK(x.dtype() == f32);
    CHECK(is_bitwise_equal(sum(x, {}), tensor(6.0F)));
    CHECK(sum(x, 0).shape() == Shape{2});
    CHECK(sum(x, {0}).shape() == Shape{2});
}

TEST_CASE("binary ops promote dtypes, and a scalar takes the tensor's dtype") {
    CHECK(is_bitwise_equal(tensor(1.0F) * 0.1, tensor(0.1F)));
    CHECK(is_bitwise_equal(tensor(1.0) * 0.1, tensor(0.1)));
    CHECK(is_bitwise_equal(tensor(1.0F) * tensor(0.1), tensor(0.1)));
    CHECK(is_bitwise_equal(tensor(3) * 2, tensor(6)));
    CHECK(is_bitwise_equal(tensor(3) * 0.5, tensor(1.5F)));
    CHECK(is_bitwise_equal(tensor(3) / 2, tensor(1.5F)));
    CHECK(is_bitwise_equal(cat({tensor({1}), tensor({0.5})}), tensor({1.0, 0.5})));
    CHECK(is_bitwise_equal(linear(ones({2}), ones({1, 2}), ones({1}, f64)), tensor({3.0})));
}

TEST_CASE("compound assignment does not modify copies of a Tensor") {
    Tensor x = tensor({1.0, 2.0});
    const Tensor original = x;
    ((x += 3) *= 4) -= original;
    x /= 3;
    CHECK(has_values(x, {5, 6}));
    CHECK(has_values(original, {1, 2}));
}

TEST_CASE("an expression of local tensors can be returned as auto") {
    const auto compute = [] {
        const Tensor local = tensor({1.0, 2.0});
        const Variable weight(tensor(3.0));
        return flip(local * weight + 1, 0);
    };
    CHECK(has_values(compute(), {7, 4}));
}

TEST_CASE("equal and allclose handle dtypes, shapes, infinities and NaNs") {
    const Tensor x = tensor({1.0, inf});
    CHECK(equal(x, x.to(f32)));
    CHECK_FALSE(equal(x, unsqueeze(x, 0)));
    CHECK(allclose(x, x + 1e-6));
    CHECK_FALSE(allclose(x, x + 1e-4));
    CHECK_FALSE(allclose(tensor(1.0), tensor(inf)));
    CHECK_FALSE(allclose(tensor(nan), tensor(nan)));
    CHECK(allclose(tensor(nan), tensor(nan), {.equal_nan = true}));
}

TEST_CASE("an out-of-range index error reports the index and the range") {
    const Tensor x = ones({3});
    CHECK(throws_error([&] { gather(x, 0, tensor({0, 3})); }, "gather", {"index 3", "[0, 3)"}));
    CHECK(throws_error([&] { index_select(x, 0, tensor({-1})); }, "index_select", {"index -1", "[0, 3)"}));
    CHECK(throws_error([&] { scatter_add(x, 0, tensor({7}), x); }, "scatter_add", {"index 7", "[0, 3)"}));
    CHECK(throws_error([] { one_hot(tensor({1, 10}), 10); }, "one_hot", {"label 10", "[0, 10)"}));
    CHECK(throws_error([&] { select(x, 0, -4); }, "select", {"-4", "(3)"}));
    CHECK(throws_error([&] { gather(x, 0, tensor({0.0})); }, "gather", {"i64", "f64"}));
}

TEST_CASE("indices from arange and argmax are checked against the indexed size") {
    const Tensor x = tensor({5, 6, 7});
    CHECK(throws_error([&] { gather(x, 0, arange(4)); }, "gather", {"index 3"}));
    CHECK(throws_error([&] { gather(x, 0, arange(3) + 1); }, "gather", {"index 3"}));
    CHECK(throws_error([&] { index_select(x, 0, argmax(arange(9))); }, "index_select", {"index 8"}));
    CHECK(has_values(gather(x, 0, narrow(arange(9), 0, 1, 2)), {6, 7}));
}

TEST_CASE("invalid axes, sizes and dtypes throw") {
    const Tensor x = ones({2, 3});
    CHECK(throws_error([&] { x.item(); }, "item", {"(2, 3)"}));
    CHECK(throws_error([&] { x.size(2); }, "size", {"axis 2", "(2, 3)"}));
    CHECK(throws_error([&] { sum(x, {1, -1}); }, "sum", {"twice", "(2, 3)"}));
    CHECK(throws_error([&] { permute(x, {0, 0}); }, "permute", {"(2, 3)"}));
    CHECK(throws_error([&] { reshape(x, {-1, -1}); }, "reshape", {"(2, 3)", "(-1, -1)"}));
    CHECK(throws_error([&] { where(x, 1, 0); }, "where", {"boolean", "f32", "(2, 3)"}));
    CHECK(throws_error([&] { matmul(x.to(i64), ones({3}, i64)); }, "matmul", {"i64"}));
    CHECK(throws_error([] { full({2, -3}, 1); }, "full", {"(2, -3)"}));
    CHECK(throws_error([] { full({Index{1} << 40, Index{1} << 40}, 1); }, "full", {"elements"}));
    CHECK(throws_error([] { arange(0, 1, 0); }, "arange"));
    CHECK(throws_error([] { unsqueeze(ones({1, 1, 1, 1, 1, 1, 1, 1}), 0); }, "shape", {"at most 8"}));
    CHECK(throws_error([] { set_num_threads(0); }, "set_num_threads", {"0"}));
}

TEST_CASE("extreme offsets do not overflow") {
    constexpr Index lowest = std::numeric_limits<Index>::min();
    constexpr Index highest = std::numeric_limits<Index>::max();
    const Tensor x = ones({2, 3});
    for (const Index offset : {lowest, highest}) {
        CHECK(diag(x, offset).shape() == Shape{0});
        CHECK(throws_error([&] { diag(ones({2}), offset); }, "diag"));
        CHECK(throws_error([&] { pad(x, {offset, offset}); }, "pad"));
        CHECK(throws_error([&] { narrow(x, 0, offset, 1); }, "narrow"));
    }
    CHECK(throws_error([&] { one_hot(tensor({highest})); }, "one_hot"));
    CHECK(throws_error([&] { one_hot(tensor({1}), highest); }, "one_hot"));
}

TEST_CASE("arange is exact for large integers") {
    constexpr Index start = (Index{1} << 60) + 1;
    CHECK(is_bitwise_equal(arange(start, start + 5, 2), tensor({start, start + 2, start + 4})));
    CHECK(is_bitwise_equal(arange(5, 0, -2), tensor({5, 3, 1})));
    CHECK(arange(3, 3).shape() == Shape{0});
    CHECK(throws_error([] { arange(1, 0, 2); }, "arange"));
}

}  // namespace
}  // namespace xg::test
