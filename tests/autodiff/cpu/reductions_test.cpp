// Reductions and scans against reference loops.
#include "support/broadcast_indices.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

namespace xg::test {
namespace {

const std::vector<Shape>& get_test_shapes() {
    static const std::vector<Shape> all{
        {1},          {15},         {17},         {100'003},    {3, 1},       {5000, 2},     {17, 4099},
        {17, 5001},   {4099, 3},    {1031, 17},   {17, 1031},   {257, 65},    {64, 64},      {3, 9001, 2},
        {70, 3, 130}, {300, 5, 16}, {2, 600, 33}, {7, 1, 9, 1}, {1, 5, 1, 6}, {5, 4, 3, 19}, {2, 3, 2, 3, 2},
    };
    return all;
}

template <class Combine>
Tensor compute_reference_reduction(Arg x, const std::vector<int>& axes, double identity, Combine combine) {
    Shape output_shape = x.shape();
    for (const int axis : axes) output_shape[axis] = 1;
    const Numbers values = to_vector<double>(x);
    const std::vector<std::size_t> targets = compute_broadcast_indices(output_shape, x.shape());
    Numbers results(static_cast<std::size_t>(output_shape.numel()), identity);
    for (std::size_t i = 0; i < values.size(); ++i) results[targets[i]] = combine(results[targets[i]], values[i]);
    return make_tensor_from_values(results, output_shape);
}

/// Every nonempty set of axes.
std::vector<std::vector<int>> list_axis_sets(int rank) {
    std::vector<std::vector<int>> sets;
    for (unsigned axis_mask = 1; axis_mask < 1U << rank; ++axis_mask) {
        sets.emplace_back();
        for (int axis = 0; axis < rank; ++axis) {
            if (detail::has_axis(axis_mask, axis)) sets.back().push_back(axis);
        }
    }
    return sets;
}

TEST_CASE("sum, amax and amin are exact over every set of axes") {
    for (const Shape& shape : get_test_shapes()) {
        // Integers sum exactly. All values have the same sign, so a zero from padding would change the extreme.
        const Tensor x = Sampler().uniform(shape, i64, 1, 150);
        for (const std::vector<int>& axes : list_axis_sets(shape.size())) {
            const Tensor sums = compute_reference_reduction(x, axes, 0, std::plus());
            const Tensor minima =
                compute_reference_reduction(x, axes, inf, [](double a, double b) { return std::min(a, b); });
            for (const DType dtype : {f32, f64, i64}) {
                for (const MemoryLayout storage : memory_layouts) {
                    INFO(text(shape, " over ", Shape(axes), " in ", dtype, ", ", storage));
                    const Tensor input = with_memory_layout(x.to(dtype), storage);
                    CHECK(close(sum(input, axes, true), sums, 0));
                    CHECK(close(amin(input, axes, true), minima, 0));
                    CHECK(close(-amax(with_memory_layout(-input, storage), axes, true), minima, 0));
                }
            }
        }
    }
}

TEST_CASE("sum accepts a broadcast view") {
    for (const Shape& base_shape : {Shape{}, Shape{33}, Shape{600, 1}, Shape{5, 1, 1}, Shape{5, 1, 33}}) {
        const Tensor x = broadcast_to(Sampler().uniform(base_shape, i64, -9, 9).to(f32), {5, 600, 33});
        for (const std::vector<int>& axes : list_axis_sets(3)) {
            INFO(base_shape, " over ", Shape(axes));
            CHECK(close(sum(x, axes, true), compute_reference_reduction(x, axes, 0, std::plus()), 0));
        }
    }
}

TEST_CASE("sum is bitwise identical on 1, 2 and 3 threads") {
    for (const Shape& shape : {Shape{200'003, 3}, Shape{3, 200'003}, Shape{5, 3001, 41}}) {
        const Tensor x = Sampler().uniform(shape, f32, 0, 1);
        for (const std::vector<int>& axes : list_axis_sets(shape.size())) {
            INFO(shape, " over ", Shape(axes));
            const auto total = [&] { return sum(x, axes, true); };
            const Tensor serial = run_with_threads(1, total);
            CHECK(close(serial, compute_reference_reduction(x, axes, 0, std::plus()), 2e-6));
            for (const int thread_count : {2, 3})
                CHECK(is_bitwise_equal(run_with_threads(thread_count, total), serial));
        }
    }
}

TEST_CASE("cumsum, argmax and argmin match reference loops along every axis") {
    for (const Shape& shape : get_test_shapes()) {
        const Tensor x = Sampler().uniform(shape, i64, -50, 50);
        const Numbers values = to_vector<double>(x);
        for (int axis = 0; axis < shape.size(); ++axis) {
            const auto length = static_cast<std::size_t>(shape[axis]);
            const auto inner_size = static_cast<std::size_t>(shape.numel(axis + 1, shape.size()));
            Numbers prefix_sums = values;
            Numbers maxima(values.size() / length, -inf);
            Numbers expected_indices(maxima.size());
            for (std::size_t i = 0; i < values.size(); ++i) {
                const std::size_t axis_index = i / inner_size % length;
                const std::size_t line = i / (inner_size * length) * inner_size + i % inner_size;
                if (axis_index > 0) prefix_sums[i] += prefix_sums[i - inner_size];
                if (values[i] > maxima[line]) expected_indices[line] = static_cast<double>(axis_index);
                maxima[line] = std::max(maxima[line], values[i]);
            }
            for (const DType dtype : {f32, f64, i64}) {
                INFO(text(shape, " along ", axis, " in ", dtype));
                CHECK(has_values(cumsum(x.to(dtype), axis), prefix_sums, 0));
                CHECK(has_values(argmax(x.to(dtype), axis), expected_indices, 0));
                CHECK(has_values(argmin(-x.to(dtype), axis), expected_indices, 0));
            }
        }
    }
}

TEST_CASE("argmax and argmin find the first NaN") {
    for (const Index length : {5, 40, 3000}) {
        Numbers values = to_vector<double>(Sampler().uniform({3, length}));
        for (const Index index : {Index{0}, Index{2}, length + length / 2, 2 * length - 1, 3 * length - 1})
            values.data()[index] = nan;
        const Numbers expected_indices{0, static_cast<double>(length >> 1), static_cast<double>(length - 1)};
        for (const DType dtype : float_dtypes) {
            const Tensor x = make_tensor_from_values(values, {3, length}, dtype);
            CHECK(has_values(argmax(x, 1), expected_indices, 0));
            CHECK(has_values(argmin(contiguous(transpose(x)), 0), expected_indices, 0));
        }
    }
}

TEST_CASE("reductions of i64 use all 64 bits") {
    constexpr Index big = (Index{1} << 62) + 1;
    constexpr Index lowest = std::numeric_limits<Index>::min();
    constexpr Index highest = std::numeric_limits<Index>::max();
    CHECK(sum(tensor({big, 1, -3})).item<Index>() == big - 2);
    CHECK(amax(tensor({big - 1, big, lowest})).item<Index>() == big);
    CHECK(amax(tensor({lowest, lowest})).item<Index>() == lowest);
    CHECK(amin(tensor({highest, highest})).item<Index>() == highest);
    CHECK(argmax(tensor({big - 1, big})).item<Index>() == 1);
}

TEST_CASE("any and all detect one element in a million") {
    const Tensor one_true = arange(1'000'003) == 765'432;
    CHECK(any(one_true).item<bool>());
    CHECK_FALSE(all(~one_true).item<bool>());
    CHECK(sum(~one_true).item<Index>() == 1'000'002);
}

}  // namespace
}  // namespace xg::test
