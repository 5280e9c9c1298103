// matmul against reference loops.
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

namespace xg::test {
namespace {

struct MatmulSize {
    Index row_count, inner_size, column_count;
};

/// Small integers, whose products sum exactly in any order.
Tensor sample_integers(Sampler& sampler, const Shape& shape, DType dtype) {
    return sampler.uniform(shape, i64, -5, 5).to(dtype);
}

Tensor compute_reference_matmul(Arg a, Arg b, const Tensor& bias = {}) {
    const auto [row_count, inner_size, column_count] = MatmulSize{a.size(0), a.size(1), b.size(1)};
    const Elements<double> left(a.to(f64));
    const Elements<double> right(b.to(f64));
    const Elements<double> bias_values(bias.defined() ? bias.to(f64) : zeros({column_count}, f64));
    return generate<double>({row_count, column_count}, [&](std::span<double> out) {
        const double* const a_data = left.data();
        const double* const b_data = right.data();
        for (Index i = 0; i < row_count; ++i) {
            double* const row = out.data() + i * column_count;
            std::copy_n(bias_values.data(), column_count, row);
            for (Index k = 0; k < inner_size; ++k) {
                for (Index j = 0; j < column_count; ++j)
                    row[j] += a_data[i * inner_size + k] * b_data[k * column_count + j];
            }
        }
    });
}

void check_matmul(MatmulSize size, std::span<const MemoryLayout> layouts) {
    INFO(size.row_count, " by ", size.inner_size, " by ", size.column_count);
    Sampler sampler;
    const Tensor a = sample_integers(sampler, {size.row_count, size.inner_size}, f64);
    const Tensor b = sample_integers(sampler, {size.inner_size, size.column_count}, f64);
    const Tensor bias = sample_integers(sampler, {size.column_count}, f64);
    const Tensor expected = compute_reference_matmul(a, b);
    const Tensor expected_with_bias = compute_reference_matmul(a, b, bias);
    for (const DType dtype : float_dtypes) {
        for (const MemoryLayout first : layouts) {
            for (const MemoryLayout second : layouts) {
                INFO(text(dtype, ", ", first, " times ", second));
                const Tensor left = with_memory_layout(a.to(dtype), first);
                const Tensor right = with_memory_layout(b.to(dtype), second);
                CHECK(close(matmul(left, right), expected, 0));
                CHECK(close(linear(left, transpose(right), with_memory_layout(bias.to(dtype), first)),
                            expected_with_bias, 0));
            }
        }
    }
}

constexpr std::array dense_or_transposed{MemoryLayout::dense, MemoryLayout::transposed};

TEST_CASE("matmul is exact for all small sizes") {
    for (const Index row_count : {0, 1, 2, 3, 4, 5, 6, 7, 11, 13, 25}) {
        for (const Index inner_size : {0, 1, 2, 7, 16, 17, 35}) {
            for (const Index column_count : {0, 1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 33, 48, 63, 64, 65, 130}) {
                check_matmul({row_count, inner_size, column_count}, dense_or_transposed);
            }
        }
    }
}

TEST_CASE("matmul is exact for extreme aspect ratios at any strides") {
    for (const MatmulSize size : std::initializer_list<MatmulSize>{{1, 1031, 1},
                                                                   {1, 70'001, 1},
                                                                   {1, 523, 1027},
                                                                   {2, 1100, 515},
                                                                   {1201, 517, 1},
                                                                   {1201, 517, 3},
                                                                   {3, 20'011, 5},
                                                                   {4099, 2, 67},
                                                                   {700, 1, 701},
                                                                   {700, 0, 301},
                                                                   {7, 512, 64},
                                                                   {13, 513, 65},
                                                                   {37, 1537, 71},
                                                                   {576, 33, 64},
                                                                   {577, 35, 129},
                                                                   {1163, 530, 19},
                                                                   {5, 9, 9001},
                                                                   {131, 257, 197}}) {
        check_matmul(size, memory_layouts);
    }
}

TEST_CASE("matmul is exact around the inner sizes at which its tree of sums gains a level") {
    for (const Index panel_count : {32, 33, 34, 65}) check_matmul({5, 288 * panel_count, 5}, dense_or_transposed);
    check_matmul({2, 288 * 1025, 2}, std::array{MemoryLayout::dense});
}

TEST_CASE("matmul is exact for random sizes") {
    Sampler sampler(1);
    const auto sample_size = [&] { return 1 + sampler.sample_index(Index{2} << sampler.sample_index(10)); };
    for (int trial = 0; trial < 120; ++trial)
        check_matmul({sample_size(), sample_size(), sample_size()}, dense_or_transposed);
}

TEST_CASE("the gradients of linear match reference matmuls") {
    for (const auto [row_count, inner_size, column_count] :
         {MatmulSize{1, 5, 3}, MatmulSize{67, 530, 33}, MatmulSize{600, 19, 70}, MatmulSize{9, 3, 600}}) {
        INFO(row_count, " by ", inner_size, " by ", column_count);
        Sampler sampler;
        const Tensor x = sample_integers(sampler, {row_count, inner_size}, f32);
        const Tensor weight = sample_integers(sampler, {column_count, inner_size}, f32);
        const Tensor bias = sample_integers(sampler, {column_count}, f32);
        const Tensor upstream = sample_integers(sampler, {row_count, column_count}, f32);
        Tape tape;
        const Tensor y = linear(x, weight, bias);
        const auto [dx, dweight, dbias] = tape.gradient({.upstream = upstream}, y, x, weight, bias);
        CHECK(close(dx, compute_reference_matmul(upstream, weight), 0));
        CHECK(close(dweight, compute_reference_matmul(transpose(upstream), x), 0));
        CHECK(close(dbias, flatten(compute_reference_matmul(ones({1, row_count}), upstream)), 0));
    }
}

TEST_CASE("batched matmul broadcasts its batch axes") {
    for (const auto [row_count, inner_size, column_count] :
         {MatmulSize{3, 4, 5}, MatmulSize{1, 33, 1}, MatmulSize{2, 0, 3}, MatmulSize{45, 515, 67}}) {
        for (const MemoryLayout storage : memory_layouts) {
            INFO(text(row_count, " by ", inner_size, " by ", column_count, ", ", storage));
            Sampler sampler;
            const Tensor a = with_memory_layout(sample_integers(sampler, {3, 1, row_count, inner_size}, f32), storage);
            const Tensor b = with_memory_layout(sample_integers(sampler, {2, inner_size, column_count}, f32), storage);
            const Tensor output = matmul(a, b);
            REQUIRE(output.shape() == Shape{3, 2, row_count, column_count});
            for (Index i = 0; i < 6; ++i) {
                const Tensor expected =
                    compute_reference_matmul(select(select(a, 0, i / 2), 0, 0), select(b, 0, i % 2));
                CHECK(close(select(select(output, 0, i / 2), 0, i % 2), expected, 0));
            }
        }
    }
}

TEST_CASE("matmul accepts broadcast views") {
    Sampler sampler;
    for (const Shape& a_shape : {Shape{1, 1}, Shape{1, 70}, Shape{37, 1}}) {
        for (const Shape& b_shape : {Shape{1, 1}, Shape{1, 81}, Shape{70, 1}}) {
            const Tensor a = broadcast_to(sample_integers(sampler, a_shape, f32), {37, 70});
            const Tensor b = broadcast_to(sample_integers(sampler, b_shape, f32), {70, 81});
            CHECK_MESSAGE(close(matmul(a, b), compute_reference_matmul(a, b), 0), a_shape, " and ", b_shape);
        }
    }
}

TEST_CASE("an infinity in A affects only its own row of a matmul") {
    for (const MemoryLayout storage : dense_or_transposed) {
        const Tensor a = tensor({{1.0F, 2.0F, 3.0F}, {static_cast<float>(inf), 0.0F, 0.0F}, {4.0F, 5.0F, 6.0F}});
        const Tensor b = with_memory_layout(tensor({{1.0F, 0.0F}, {1.0F, 1.0F}, {1.0F, 2.0F}}), storage);
        CHECK(has_values(matmul(a, b), {6, 8, inf, nan, 15, 17}));
    }
}

TEST_CASE("matmul is bitwise identical on 1, 2 and 3 threads") {
    for (const auto [row_count, inner_size, column_count] :
         {MatmulSize{1, 2003, 1001}, MatmulSize{1001, 2003, 1}, MatmulSize{4, 50'001, 5}, MatmulSize{601, 530, 70},
          MatmulSize{33, 1100, 515}}) {
        for (const MemoryLayout storage : dense_or_transposed) {
            INFO(text(row_count, " by ", inner_size, " by ", column_count, ", ", storage));
            Sampler sampler;
            const Tensor a = sampler.uniform({row_count, inner_size}, f32);
            const Tensor b = with_memory_layout(sampler.uniform({inner_size, column_count}, f32), storage);
            const auto multiply = [&] { return matmul(a, b); };
            const Tensor serial = run_with_threads(1, multiply);
            CHECK(close(serial, compute_reference_matmul(a, b), 1e-6 * static_cast<double>(inner_size)));
            for (const int thread_count : {2, 3})
                CHECK(is_bitwise_equal(run_with_threads(thread_count, multiply), serial));
        }
    }
}

}  // namespace
}  // namespace xg::test
