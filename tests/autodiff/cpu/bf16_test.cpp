// bfloat16 matmuls and convolutions against f64 results on explicitly rounded operands.
#include <xgrad/xgrad.hpp>

#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <doctest/doctest.h>

#include <bit>

namespace xg::test {
namespace {

/// `x` in f64, rounded to the nearest even bfloat16 if the processor supports bfloat16.
Tensor round_operand(const Tensor& x) {
    const PrecisionScope scope(Precision::bf16);
    Numbers values;
    for (const float value : to_vector<float>(x)) {
        const auto bits = std::bit_cast<std::uint32_t>(value);
        const std::uint32_t rounded = (bits + 0x7FFFU + (bits >> 16U & 1U)) & 0xFFFF0000U;
        values.push_back(product_precision() == Precision::bf16 ? std::bit_cast<float>(rounded) : value);
    }
    return make_tensor_from_values(values, x.shape());
}

/// The result of `f` and its gradients. The precision scope ends before the backward pass.
Tensors run_with_gradients(const auto& f, Precision precision, const Tensor& a, const Tensor& b,
                           const Tensor& upstream) {
    Tape tape;
    const Tensor result = [&] {
        const PrecisionScope scope(precision);
        return f(a, b);
    }();
    const auto [da, db] = tape.gradient({.upstream = upstream}, result, a, b);
    return {result, da, db};
}

/// `f` must be linear in each operand.
void check_bf16_op(const auto& f, const Tensor& a, const Tensor& b, Sampler& sampler) {
    INFO(text(a.shape(), " and ", b.shape()));
    const Tensor upstream = sampler.uniform(f(a, b).shape(), f32);
    const auto run = [&] { return run_with_gradients(f, Precision::bf16, a, b, upstream); };
    const Tensors actual = run_with_threads(1, run);
    // f64 is never rounded.
    const Tensors expected =
        run_with_gradients(f, Precision::bf16, round_operand(a), round_operand(b), round_operand(upstream));
    for (std::size_t i = 0; i < actual.size(); ++i) CHECK(close(actual[i], expected[i], 4e-4));
    CHECK(is_bitwise_equal(run_with_threads(3, run), actual));

    Precision precision = Precision::f32;
    auto compiled = compile([&] { return run_with_gradients(f, precision, a, b, upstream); });
    for (int call = 0; call < 3; ++call) compiled();
    precision = Precision::bf16;
    for (int call = 0; call < 3; ++call) CHECK(is_bitwise_equal(compiled(), actual));
}

TEST_CASE("a bf16 matmul equals the matmul of the rounded operands in every layout") {
    Sampler sampler(3);
    const auto multiply = [](Arg a, Arg b) { return matmul(a, b); };
    for (const MemoryLayout a_storage : memory_layouts) {
        for (const MemoryLayout b_storage : memory_layouts) {
            const Index row_count = 16 + sampler.sample_index(90), inner_size = 16 + sampler.sample_index(90),
                        column_count = 16 + sampler.sample_index(90);
            check_bf16_op(multiply, with_memory_layout(sampler.uniform({row_count, inner_size}, f32), a_storage),
                          with_memory_layout(sampler.uniform({inner_size, column_count}, f32), b_storage), sampler);
        }
    }
    check_bf16_op(multiply, sampler.uniform({20, 1101}, f32), sampler.uniform({1101, 70}, f32), sampler);
    check_bf16_op(multiply, sampler.uniform({1280, 17}, f32), sampler.uniform({17, 81}, f32), sampler);
    check_bf16_op(multiply, sampler.uniform({3, 19, 33}, f32), sampler.uniform({3, 33, 21}, f32), sampler);
    const auto recomputed = [](Arg a, Arg b) { return checkpoint([=] { return matmul(a, b); }); };
    check_bf16_op(recomputed, sampler.uniform({19, 33}, f32), sampler.uniform({33, 21}, f32), sampler);
    // A weight that is reused at every time step.
    const auto run_time_steps = [](Arg x, Arg w) {
        Tensors steps;
        for (const Tensor& step : split(x, 16)) steps.push_back(linear(step, w));
        return cat(steps);
    };
    check_bf16_op(run_time_steps, sampler.uniform({128, 37}, f32), sampler.uniform({70, 37}, f32), sampler);
}

TEST_CASE("a bf16 convolution equals the convolution of the rounded operands") {
    Sampler sampler(4);
    for (const auto& [in_channels, out_channels, groups, image_size] :
         {std::array<Index, 4>{3, 17, 1, 13}, {41, 33, 1, 5}, {5, 16, 2, 19}, {2, 531, 1, 3}}) {
        const auto convolve = [groups = groups](Arg x, Arg w) {
            return conv2d(x, w, {}, {.padding = 1, .groups = groups});
        };
        check_bf16_op(convolve, sampler.uniform({3, in_channels * groups, image_size, image_size}, f32),
                      sampler.uniform({out_channels * groups, in_channels, 3, 3}, f32), sampler);
    }
}

TEST_CASE("precision defaults to f32, and PrecisionScope affects only its own thread") {
    const Tensor a = Sampler().uniform({32, 32}, f32);
    const Tensor exact = matmul(a, a);
    {
        const PrecisionScope outer(Precision::bf16);
        CHECK(equal(matmul(a, a), exact) == (product_precision() == Precision::f32));
        CHECK(is_bitwise_equal(run_with_threads(1, [&] { return matmul(a, a); }), exact));
        const PrecisionScope inner(Precision::f32);
        CHECK(is_bitwise_equal(matmul(a, a), exact));
    }
    CHECK(product_precision() == Precision::f32);
}

}  // namespace
}  // namespace xg::test
