// Broadcasting, copies, casts and integer arithmetic against reference loops.
#include "support/broadcast_indices.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/shape.hpp>

namespace xg::test {
namespace {

constexpr std::array all_dtypes{boolean, i64, f32, f64};

/// `full_shape` with some leading axes dropped and some sizes set to 1.
Shape make_broadcastable_shape(Sampler& sampler, const Shape& full_shape) {
    const Index dropped_axis_count = sampler.sample_index(3) == 0 ? sampler.sample_index(full_shape.size() + 1) : 0;
    Shape shape = full_shape.part(static_cast<int>(dropped_axis_count), full_shape.size());
    for (Index& size : shape) size = sampler.sample_index(3) == 0 ? 1 : size;
    return shape;
}

/// Short axes, and one that may be long.
Shape make_random_shape(Sampler& sampler, int rank) {
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(1 + sampler.sample_index(3));
    shape[sampler.sample_index(rank)] = 1 + sampler.sample_index(Index{1} << sampler.sample_index(15 - rank));
    return shape;
}

Tensor with_random_layout(Sampler& sampler, Arg x) {
    return with_memory_layout(x, memory_layouts.at(sampler.next_word() % memory_layouts.size()));
}

Numbers broadcast_values(Arg x, const Shape& full_shape) {
    const Numbers input_values = to_vector<double>(x);
    Numbers values;
    for (const std::size_t index : compute_broadcast_indices(x.shape(), full_shape))
        values.push_back(input_values[index]);
    return values;
}

TEST_CASE("binary ops broadcast random shapes up to rank 8") {
    Sampler sampler;
    for (int trial = 0; trial < 1200; ++trial) {
        const Shape full_shape = make_random_shape(sampler, 1 + trial % max_rank);
        const DType dtype = std::array{f32, f64, i64}.at(static_cast<std::size_t>(trial % 3));
        const Tensor a = sampler.uniform(make_broadcastable_shape(sampler, full_shape), i64, -99, 99).to(dtype);
        const Tensor b = sampler.uniform(make_broadcastable_shape(sampler, full_shape), i64, -99, 99).to(dtype);
        const Tensor mask = sampler.uniform(make_broadcastable_shape(sampler, full_shape), i64).to(boolean);
        INFO(text(a.shape(), ", ", b.shape(), " and ", mask.shape(), " in ", dtype));

        const Numbers left = broadcast_values(a, full_shape);
        const Numbers right = broadcast_values(b, full_shape);
        const Numbers conditions = broadcast_values(mask, full_shape);
        Numbers differences(left.size());
        Numbers is_less(left.size());
        Numbers selected(left.size());
        for (std::size_t i = 0; i < left.size(); ++i) {
            differences[i] = left[i] - right[i];
            is_less[i] = left[i] < right[i] ? 1 : 0;
            selected[i] = conditions[i] != 0 ? left[i] : right[i];
        }
        const Tensor x = with_random_layout(sampler, a);
        const Tensor y = with_random_layout(sampler, b);
        CHECK(has_values(broadcast_to(x - y, full_shape), differences, 0));
        CHECK(has_values(broadcast_to(x < y, full_shape), is_less, 0));
        CHECK(has_values(broadcast_to(where(with_random_layout(sampler, mask), x, y), full_shape), selected, 0));
    }
}

TEST_CASE("gradients are summed over the broadcast axes of random shapes") {
    Sampler sampler;
    for (int trial = 0; trial < 400; ++trial) {
        const Shape full_shape = make_random_shape(sampler, 1 + trial % max_rank);
        const Tensor input = sampler.uniform(make_broadcastable_shape(sampler, full_shape), f32);
        const Tensor factors = sampler.uniform(full_shape, i64, -9, 9).to(f32);
        const Numbers values = to_vector<double>(factors);
        Numbers expected(static_cast<std::size_t>(input.numel()));
        auto factor = values.begin();
        for (const std::size_t index : compute_broadcast_indices(input.shape(), full_shape))
            expected[index] += *factor++;

        Tape tape;
        const Tensor gradient = tape.gradient({.upstream = factors}, input + factors, input);
        INFO(input.shape(), " in ", full_shape);
        CHECK(gradient.shape() == input.shape());
        CHECK(has_values(gradient, expected, 0));
    }
}

TEST_CASE("casts between all dtypes follow C++, at every length and stride") {
    for (const DType source_dtype : all_dtypes) {
        for (const DType target_dtype : all_dtypes) {
            for (const Index length : {1, 2, 3, 7, 8, 9, 16, 17, 33, 67, 1001}) {
                const Tensor x = Sampler()
                                     .uniform({3, length}, source_dtype == boolean ? i64 : source_dtype, -2.5, 2.5)
                                     .to(source_dtype);
                const Tensor expected = make_tensor_from_values(to_vector<double>(x), x.shape(), target_dtype);
                for (const MemoryLayout storage : memory_layouts) {
                    INFO(text(source_dtype, " to ", target_dtype, ", length ", length, ", ", storage));
                    CHECK(is_bitwise_equal(with_memory_layout(x, storage).to(target_dtype), expected));
                }
            }
        }
    }
}

TEST_CASE("casts handle large, tiny and non-finite values") {
    constexpr Index big = (Index{1} << 60) + (Index{1} << 36) + 1;  // double rounding would lose the last term
    CHECK(tensor(big).to(f32).item<float>() == static_cast<float>(big));
    CHECK(tensor(0x1p62).to(i64).item<Index>() == Index{1} << 62);
    CHECK(has_values(tensor({nan, inf, -0.0, 1e-320}).to(boolean), {1, 1, 0, 1}));
    CHECK(has_values(tensor({Index{1} << 32, Index{256}}).to(boolean), {1, 1}));
    CHECK(has_values(tensor({1e300, -1e300, 1e-300, nan}).to(f32), {inf, -inf, 0, nan}, 0));
    for (const double out_of_range : {nan, inf, -inf, 1e30}) {
        CHECK(tensor(out_of_range).to(i64).item<Index>() == std::numeric_limits<Index>::min());
    }
}

TEST_CASE("copying a transposed matrix preserves its values") {
    for (const DType dtype : all_dtypes) {
        for (const Index row_count : {1, 4, 15, 16, 17, 130}) {
            for (const Index column_count : {2, 8, 16, 31, 259}) {
                const Tensor x = Sampler().uniform({row_count, column_count}, i64, -3, 3).to(dtype);
                const Elements<double> values(x.to(f64));
                Numbers expected;
                for (Index i = 0; i < row_count * column_count; ++i)
                    expected.push_back(values[i % row_count * column_count + i / row_count]);
                CHECK_MESSAGE(has_values(transpose(x), expected, 0), x.shape(), " in ", dtype);
            }
        }
    }
}

TEST_CASE("integer ops use all 64 bits and wrap on overflow") {
    Sampler sampler;
    std::vector<Index> left(501);
    std::vector<Index> right(left.size());
    for (std::size_t i = 0; i < left.size(); ++i) {
        left[i] = static_cast<Index>(sampler.next_word()) >> sampler.sample_index(64);
        // Pairs that differ only in their low bits detect comparisons that are built from 32-bit halves.
        right[i] = (i % 2 == 0 ? left[i] : 0) ^ (static_cast<Index>(sampler.next_word()) >> sampler.sample_index(64));
    }
    const auto check = [&](const char* name, Arg actual, auto scalar) {
        std::vector<Index> expected(left.size());
        std::ranges::transform(left, right, expected.begin(), scalar);
        CHECK_MESSAGE(is_bitwise_equal(actual.to(i64), tensor(expected)), std::string(name));
    };
    const Tensor a = tensor(left);
    const Tensor b = tensor(right);
    check("add", a + b, std::plus<std::uint64_t>());
    check("sub", a - b, std::minus<std::uint64_t>());
    check("mul", a * b, std::multiplies<std::uint64_t>());
    check("eq", a == b, std::equal_to());
    check("lt", a < b, std::less());
    check("ge", a >= b, std::greater_equal());
    check("maximum", maximum(a, b), [](Index x, Index y) { return std::max(x, y); });
    check("minimum", minimum(a, b), [](Index x, Index y) { return std::min(x, y); });
    check("abs", abs(a), [](Index x, Index) { return std::abs(x); });
    check("sign", sign(a), [](Index x, Index) { return std::clamp<Index>(x, -1, 1); });
    check("relu", relu(a), [](Index x, Index) { return std::max<Index>(x, 0); });
    check("pow", pow(a, 3), [](std::uint64_t x, Index) { return x * x * x; });
}

}  // namespace
}  // namespace xg::test
