// Unrolled recurrences: deferred gradient sums, concat elision and barrier elimination.
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>

namespace xg::test {
namespace {

Index count_occurrences(const std::string& plan, std::string_view substring) {
    Index count = 0;
    for (std::size_t offset = plan.find(substring); offset != plan.npos; offset = plan.find(substring, offset + 1))
        ++count;
    return count;
}

TEST_CASE("slice gradients accumulate correctly for overlapping and disjoint slices") {
    Sampler sampler(3);
    for (int trial = 0; trial < 200; ++trial) {
        const std::array<Index, 2> sizes{1 + sampler.sample_index(12), 1 + sampler.sample_index(12)};
        const Tensor x = sampler.uniform(sizes);
        Numbers expected(static_cast<std::size_t>(x.numel()));
        Tape tape;
        Tensor total = zeros({}, f64);
        for (Index weight = 1 + sampler.sample_index(12); weight > 0; --weight) {
            const Index axis = sampler.sample_index(8) == 0 ? 1 : 0;
            const Index start = sampler.sample_index(x.size(axis));
            const Index length = sampler.sample_index(std::min<Index>(x.size(axis) - start, 3) + 1);
            total = total + weight * sum(narrow(x, axis, start, length));
            for (Index i = 0; i < x.numel(); ++i) {
                const Index index = axis == 0 ? i / sizes[1] : i % sizes[1];
                if (index >= start && index < start + length)
                    expected[static_cast<std::size_t>(i)] += static_cast<double>(weight);
            }
        }
        CHECK(has_values(tape.gradient(total, x), expected));
    }
}

TEST_CASE("a weight that several kinds of matmul use passes gradcheck") {
    const auto f = [](Tensor h, Arg weight, Arg bias) {
        for (int step = 0; step < 9; ++step) {
            h = tanh(step < 6 ? linear(h, weight, bias) : matmul(h, weight)) + mean(weight);
            if (step == 2) h = narrow(h, 0, 1, 2);
        }
        return h;
    };
    Sampler sampler;
    CHECK(gradcheck({.order = 2}, f, sampler.uniform({3, 2}), sampler.uniform({2, 2}), sampler.uniform({2})));
}

TEST_CASE("a recurrence computes its weight gradient in one matmul, with no cat or barrier per step") {
    constexpr Index step_count = 20;
    const Variable weight(Sampler().uniform({128, 128}, f32, -0.1, 0.1));
    const auto eager = [&](Arg x) {
        Tape tape;
        Tensor h = zeros({48, 128});
        for (const Tensor& input : split(x * 2, 128, 1)) h = tanh(linear(h, weight) + input);
        const Gradients gradients = tape.gradient(sum(h), std::vector{weight});
        return gradients[weight];
    };
    const auto compiled = compile(eager);
    Sampler sampler(1);
    for (const int thread_count : {1, 2, 2, 3, 4, 5}) {
        const Tensor x = sampler.uniform({48, step_count * 128}, f32);
        CHECK(is_bitwise_equal(run_with_threads(thread_count, [&] { return compiled(x); }), eager(x)));
    }
    const std::string plan = compiled.plan();
    INFO(plan);
    CHECK(count_occurrences(plan, "matmul") == 2 * step_count);
    CHECK(count_occurrences(plan, "cat") <= 2);
    CHECK(count_occurrences(plan, "wait") < step_count / 2);
}

TEST_CASE("a split-K matmul of few rows matches the same rows of a larger matmul") {
    Sampler sampler;
    const Tensor weight = sampler.uniform({2048, 130});
    for (const Tensor& x : {sampler.uniform({20, 2048}), transpose(sampler.uniform({2048, 20}))})
        CHECK(close(matmul(narrow(x, 0, 0, 7), weight), narrow(matmul(x, weight), 0, 0, 7)));
}

TEST_CASE("large-batch gradients are bitwise identical to eager for any planned thread count") {
    Sampler sampler;
    const Tensor first_weight = sampler.uniform({20, 32}, f32, -0.3, 0.3);
    const Tensor second_weight = sampler.uniform({32, 32}, f32, -0.3, 0.3);
    const auto eager = [&](Arg x) {
        Tape tape;
        const Tensor hidden = tanh(matmul(tanh(matmul(x, first_weight)), second_weight));
        const auto gradients = tape.gradient(sum(square(hidden - mean(hidden, 0))), first_weight, second_weight);
        return Tensors(gradients.begin(), gradients.end());
    };
    for (const int row_count : {512, 4096}) {
        for (const int planned_thread_count : {2, 4}) {
            const auto compiled = compile(eager);
            for (const int thread_count : {planned_thread_count, planned_thread_count, 2, 3, 4}) {
                const Tensor x = sampler.uniform({row_count, 20}, f32);
                CHECK(is_bitwise_equal(run_with_threads(thread_count, [&] { return compiled(x); }), eager(x)));
            }
        }
    }
}

TEST_CASE("random chains of cat, narrow and matmul are bitwise identical to eager on any thread count") {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        const Index row_count = std::array<Index, 4>{1, 7, 48, 96}[seed % 4];
        const Index column_count = std::array<Index, 3>{16, 37, 96}[seed % 3];
        const Tensor weight = Sampler(seed).uniform({column_count, column_count}, f32, -0.2, 0.2);
        const auto eager = [&](Arg x) {
            Sampler choices(seed);
            Tensors values{x};
            const auto pick_value = [&] {
                return values[static_cast<std::size_t>(choices.sample_index(std::ssize(values)))];
            };
            const auto apply_random_op = [&](Arg a, Arg b) -> Tensor {
                switch (choices.sample_index(7)) {
                    case 0:
                        return narrow(cat({cat({sin(a), b}, 1), a * b}, 1), 1, choices.sample_index(2 * column_count),
                                      column_count) +
                               1;
                    case 1:
                        return tanh(
                            narrow(cat({a, exp(-abs(b))}, 0), 0, choices.sample_index(row_count + 1), row_count));
                    case 2:
                        return tanh(linear(cat({a, b}, 1), cat({weight, -weight}, 1)));
                    case 3:
                        return sigmoid(a - mean(b, choices.sample_index(2), true));
                    case 4:
                        return sin(flip(a, 0) + b);
                    default:
                        return tanh(linear(a, weight) + b);
                }
            };
            for (int step = 0; step < 16; ++step) values.push_back(apply_random_op(values.back(), pick_value()));
            return values.back();
        };
        const auto compiled = compile(eager);
        Sampler sampler(seed);
        for (const int thread_count : {1, 2, 3, 2}) {
            INFO(text("seed ", seed, " on ", thread_count, " threads"));
            const Tensor x = sampler.uniform({row_count, column_count}, f32);
            CHECK(is_bitwise_equal(run_with_threads(thread_count, [&] { return compiled(x); }), eager(x)));
        }
    }
}

}  // namespace
}  // namespace xg::test
