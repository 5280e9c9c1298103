// The rounding error of f32 ops that sum over a long axis, against f64.
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

/// A sequential f32 sum of equal terms has a relative error of up to 1e-5 at 512 terms, 1e-3 at 65,536, and 1e-2 at a
/// million.
constexpr double max_long_sum_error = 1e-5;

double compute_relative_error(const Tensor& actual, const Tensor& expected) {
    return (amax(abs(actual.to(f64) - expected)) / amax(abs(expected))).item();
}

using LongSumFunction = std::function<Tensor(const Tensors&)>;

/// The value of `f`, followed by its gradients for the first `source_count` inputs. The upstream gradient is constant.
Tensors run_long_sum(const LongSumFunction& f, const Tensors& inputs, Index source_count) {
    if (source_count == 0) return {f(inputs)};
    Tape tape;
    const Tensor result = f(inputs);
    const Tensor upstream = full(result.shape(), 0.3, f32).to(result.dtype());
    Tensors outputs =
        tape.gradient({.upstream = upstream}, result, Tensors(inputs.begin(), inputs.begin() + source_count));
    outputs.insert(outputs.begin(), result);
    return outputs;
}

/// Checks equal terms, whose rounding errors all have one sign, and random positive terms.
void check_long_sum(const LongSumFunction& f, const std::vector<Shape>& shapes, Index source_count = 0) {
    INFO(text(shapes.front(), " and ", shapes.back()));
    Sampler sampler;
    for (const bool is_random : {false, true}) {
        Tensors inputs;
        Tensors f64_inputs;
        for (const Shape& shape : shapes) {
            inputs.push_back(is_random ? sampler.uniform(shape, f32, 0.5, 1) : full(shape, 0.1, f32));
            f64_inputs.push_back(inputs.back().to(f64));
        }
        const auto run = [&] { return run_long_sum(f, inputs, source_count); };
        const Tensors actual = run_with_threads(1, run);
        const Tensors expected = run_long_sum(f, f64_inputs, source_count);
        for (std::size_t i = 0; i < actual.size(); ++i) {
            INFO("output ", i, std::string(is_random ? " of random terms" : " of equal terms"));
            CHECK(compute_relative_error(actual[i], expected[i]) < max_long_sum_error);
        }
        if (!is_random) continue;
        CHECK(is_bitwise_equal(run_with_threads(3, run), actual));
        const auto compiled = compile(run);
        for (int call = 0; call < 2; ++call) CHECK(is_bitwise_equal(compiled(), actual));
    }
}

Tensor multiply_inputs(const Tensors& x) { return matmul(x[0], x[1]); }
Tensor multiply_transposed_first(const Tensors& x) { return matmul(transpose(x[0]), x[1]); }
Tensor apply_linear_with_bias(const Tensors& x) { return linear(x[0], x[1], x[2]); }

TEST_CASE("a Gram matrix of a million rows matches its closed form") {
    const auto value = static_cast<double>(0.1F);
    for (const Index row_count : {1'000'000, 1'000'003}) {  // with and without split-K
        const Tensor x = full({row_count, 8}, value, f32);
        const Tensor expected = full({8, 8}, value * value * static_cast<double>(row_count), f64);
        CHECK(compute_relative_error(matmul(transpose(x), x), expected) < max_long_sum_error);
    }
}

TEST_CASE("matmul is accurate over a long inner axis") {
    check_long_sum(multiply_inputs, {{13, 40'001}, {40'001, 17}});  // packed
    check_long_sum(multiply_inputs, {{5, 40'001}, {40'001, 16}});   // unpacked
    check_long_sum(multiply_inputs, {{2, 5, 30'001}, {2, 30'001, 6}});
    check_long_sum(multiply_transposed_first, {{1 << 18, 2}, {1 << 18, 3}});  // split-K
}

TEST_CASE("matmul with a vector or a few rows is accurate over a long inner axis") {
    check_long_sum(multiply_inputs, {{600'001}, {600'001}});
    check_long_sum(multiply_inputs, {{9, 100'003}, {100'003}});
    check_long_sum(multiply_inputs, {{100'003}, {100'003, 3}});
    check_long_sum(multiply_transposed_first, {{100'003, 3}, {100'003}});
}

TEST_CASE("linear and its gradients are accurate over long axes") {
    check_long_sum(apply_linear_with_bias, {{5, 40'001}, {6, 40'001}, {6}});
    check_long_sum(apply_linear_with_bias, {{2, 100'003}, {9, 100'003}, {9}});
    check_long_sum(apply_linear_with_bias, {{100'003, 3}, {2, 3}, {2}}, 3);
    check_long_sum(apply_linear_with_bias, {{2, 3}, {100'003, 3}, {100'003}}, 3);
}

TEST_CASE("a large bias does not absorb the terms of linear") {
    const Tensor actual = linear(full({5, 400}, 0.5, f32), ones({6, 400}), full({6}, 0x1p24, f32));
    CHECK(close(actual, full({5, 6}, 0x1p24 + 200, f64), 0));
}

TEST_CASE("a frozen matmul and a bf16 matmul are accurate over a long inner axis") {
    const Tensor x = full({16, 50'001}, 0.1, f32);
    const Tensor weight = full({50'001, 16}, 0.1, f32);
    const Tensor actual = freeze([&](Arg rows) { return matmul(rows, weight); }, x)(x);
    CHECK(is_bitwise_equal(actual, matmul(x, weight)));
    CHECK(compute_relative_error(actual, matmul(x.to(f64), weight.to(f64))) < max_long_sum_error);

    constexpr double bf16_value = 205.0 / 2048;
    const PrecisionScope scope(Precision::bf16);
    CHECK(compute_relative_error(matmul(full_like(x, bf16_value), full_like(weight, bf16_value)),
                                 full({16, 16}, bf16_value * bf16_value * 50'001, f64)) < max_long_sum_error);
}

Tensor convolve_inputs(const Tensors& x) { return conv2d(x[0], x[1], x[2], {.groups = x[0].size(1) / x[1].size(1)}); }

TEST_CASE("conv2d is accurate over many channels and taps") {
    check_long_sum(convolve_inputs, {{1, 3001, 3, 4}, {17, 3001, 3, 3}, {17}});
    check_long_sum(convolve_inputs, {{1, 50'001, 1, 2}, {2, 50'001, 1, 1}, {2}});  // runs as a transposed convolution
    check_long_sum(convolve_inputs, {{1, 2, 1, 2}, {50'001, 2, 1, 1}, {50'001}}, 1);
    check_long_sum(convolve_inputs, {{1, 2, 1, 20'003}, {2, 2, 1, 20'001}, {2}});
    check_long_sum(convolve_inputs, {{1, 2, 150, 151}, {2, 1, 150, 150}, {2}});  // depthwise
}

TEST_CASE("the gradients of conv2d are accurate over large batches and images") {
    check_long_sum(convolve_inputs, {{1, 1, 600, 600}, {2, 1, 2, 2}, {2}}, 3);
    check_long_sum(convolve_inputs, {{30'001, 2, 2, 3}, {3, 2, 1, 1}, {3}}, 3);
    check_long_sum(convolve_inputs, {{1, 2, 300, 300}, {1, 2, 2, 2}, {1}}, 3);
}

TEST_CASE("the gradients of depthwise conv2d are accurate over large batches and images") {
    check_long_sum(convolve_inputs, {{1, 1, 700, 700}, {1, 1, 2, 2}, {1}}, 3);
    check_long_sum(convolve_inputs, {{2, 9, 150, 150}, {9, 1, 2, 2}, {9}}, 3);
    check_long_sum(convolve_inputs, {{30'001, 2, 2, 3}, {2, 1, 1, 1}, {2}}, 3);
}

TEST_CASE("average pooling is accurate over the largest windows") {
    check_long_sum([](const Tensors& x) { return avg_pool2d(x[0], 256); }, {{1, 5, 256, 256}}, 1);
    check_long_sum([](const Tensors& x) { return avg_pool1d(x[0], 50'001); }, {{1, 1, 100'002}}, 1);
}

TEST_CASE("cumsum is accurate over a long axis") {
    for (const Shape& shape : {Shape{500'000}, Shape{100'000, 3}})
        check_long_sum([](const Tensors& x) { return cumsum(x[0], 0); }, {shape}, 1);
}

}  // namespace
}  // namespace xg::test
