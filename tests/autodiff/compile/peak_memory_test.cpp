// The peak memory of compiled and frozen functions, against that of eager execution.
#include "autodiff/compile/long_program.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/nn/attention.hpp>
#include <xgrad/nn/embedding.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

struct MeasuredCall {
    Tensors results;
    std::size_t peak_bytes;  ///< above `baseline_bytes`
};

MeasuredCall measure_call(const std::function<Tensors()>& function, std::size_t baseline_bytes) {
    release_memory();
    Tensors results = run_with_threads(1, function);
    return {std::move(results), memory_usage().peak - baseline_bytes};
}

std::size_t get_used_bytes() {
    release_memory();
    return memory_usage().used;
}

/// Checks a call without a plan, one that builds it, and a cache hit. `input_bytes` is the size of the tensors that
/// `function` captures, which counts toward both peaks.
void check_compiled_peak(const std::function<Tensors()>& function, std::size_t input_bytes = 0) {
    const MeasuredCall eager = measure_call(function, get_used_bytes() - input_bytes);
    const auto compiled = compile(function);
    for (int call = 0; call < 3; ++call) {
        CAPTURE(call);
        const MeasuredCall actual = measure_call(compiled, get_used_bytes() - input_bytes);
        CHECK(actual.peak_bytes <= eager.peak_bytes * 3 / 2);
        CHECK(is_bitwise_equal(actual.results, eager.results));
    }
    for (const int thread_count : {2, 3})
        CHECK(is_bitwise_equal(run_with_threads(thread_count, compiled), eager.results));
}

TEST_CASE("random long programs stay within 1.5 times the eager peak memory") {
    for (std::uint64_t seed = 0; seed < 16; ++seed) {
        CAPTURE(seed);
        const std::size_t initial_bytes = get_used_bytes();
        const LongProgram program(seed, 8192, 16, 16);
        check_compiled_peak(std::cref(program), get_used_bytes() - initial_bytes);
    }
}

TEST_CASE("a compiled running sum frees its terms") {
    const Tensor table = Sampler().uniform({8000, 32}, f32);
    const Tensor tokens = Sampler().uniform({30, 4}, i64, 0, 8000);
    check_compiled_peak([&] {
        Tape tape;
        Tensor state = zeros({4, 32});
        for (Index step = 0; step < 30; ++step) state = tanh(state + nn::embedding(select(tokens, 0, step), table));
        return Tensors{tape.gradient(sum(state), table)};
    });
}

TEST_CASE("causal attention takes linear memory under compile and freeze") {
    const Tensor query = Sampler().uniform({2, 2048, 4}, f32);
    const auto attend = [](Arg x) { return nn::scaled_dot_product_attention(x, x, x, {.is_causal = true}); };
    const auto attend_eagerly = [&] { return Tensors{attend(query)}; };
    check_compiled_peak(attend_eagerly);

    const MeasuredCall eager = measure_call(attend_eagerly, get_used_bytes());
    const Frozen frozen = freeze(attend, query);
    const MeasuredCall actual = measure_call([&] { return frozen.call({query}); }, get_used_bytes());
    CHECK(actual.peak_bytes <= eager.peak_bytes * 3 / 2);
    CHECK(is_bitwise_equal(actual.results, eager.results));
}

TEST_CASE("a trace frees the host inputs that nothing else references") {
    constexpr std::size_t chunk_size = 250'000;
    const std::vector<float> chunk(chunk_size, 1);
    for (const bool uses_views : {false, true}) {
        const auto add_chunks = compile([&] {
            Tensor total = zeros({});
            for (int i = 0; i < 20; ++i) {
                const Tensor x = tensor(chunk);
                total += uses_views ? sum(narrow(x, 0, 0, 10)) + sum(narrow(x, 0, 10, 10)) : sum(x);
            }
            return Tensors{total};
        });
        for (int call = 0; call < 3; ++call) {
            const MeasuredCall actual = measure_call(add_chunks, get_used_bytes());
            CHECK(actual.peak_bytes < 3 * chunk_size * sizeof(float));
            CHECK(has_values(actual.results[0], {20.0 * (uses_views ? 20 : chunk_size)}));
        }
    }
}

TEST_CASE("inputs that the caller references don't split a trace") {
    const Tensor rows = Sampler().uniform({20, 100'000}, f32);
    Tensors weights;
    for (int i = 0; i < 20; ++i) weights.push_back(select(rows, 0, i) + 1);
    const auto compute_total = compile([&] {
        Tensor total = zeros({});
        for (int i = 0; i < 20; ++i) total += sum(select(rows, 0, i) * weights[static_cast<std::size_t>(i)]);
        return total;
    });
    compute_total();
    CHECK(compute_total.stats().hits + compute_total.stats().misses == 1);
}

TEST_CASE("common subexpression elimination doesn't keep a whole loop's values alive") {
    const Tensor x = Sampler().uniform({1 << 18}, f32);
    const Tensors scales = split(Sampler().uniform({16}, f32), 1);
    check_compiled_peak([&] {
        Tensor total = zeros({});
        for (int pass = 0; pass < 2; ++pass) {
            for (const Tensor& scale : scales) total = sum(cumsum(x * scale, 0) - total) * 1e-6;
        }
        return Tensors{total};
    });
}

TEST_CASE("temporaries of growing sizes share memory") {
    const Tensor x = Sampler().uniform({4096, 64}, f32);
    const auto function = [&] {
        Tensor total = zeros({64});
        for (Index row_count = 256; row_count <= 4096; row_count += 256)
            total += sum(cumsum(sin(narrow(x, 0, 0, row_count) + total), 1), 0);
        return Tensors{total};
    };
    check_compiled_peak(function);
}

TEST_CASE("outputs and temporaries that eager execution holds at different times don't add up") {
    const Tensor x = Sampler().uniform({1024}, f32);
    check_compiled_peak([&] {
        const Tensor scale = mean(cumsum(unsqueeze(x, 1) * x, 0));
        return Tensors{unsqueeze(x * scale, 1) * cat({x, x})};
    });
}

TEST_CASE("long calls of small ops are bitwise identical to eager, regular or not") {
    for (const bool is_regular : {true, false}) {
        CAPTURE(is_regular);
        const auto train = [&](const Variable& weight, int step_count) {
            Sampler choices;
            Tape tape;
            Tensor y = weight;
            for (int step = 0; step < step_count; ++step)
                y = is_regular || choices.sample_index(2) == 0 ? y * 1.00001 : y + 1e-4;
            optim::SGD({weight}, {.lr = 0.01}).step(tape.gradient(sum(y), std::vector{weight}));
            return y;
        };
        const Variable expected(tensor({0.5, 1.5}));
        const Variable actual(tensor({0.5, 1.5}));
        const auto compiled = compile(train);
        for (const int step_count : {40'000, 40'000, 10})
            CHECK(is_bitwise_equal(compiled(actual, step_count), train(expected, step_count)));
        CHECK(is_bitwise_equal(actual.value(), expected.value()));

        // A short call has restored the usual trace length.
        const CompileStats before = compiled.stats();
        compiled(actual, 2000);
        CHECK(compiled.stats().hits + compiled.stats().misses == before.hits + before.misses + 1);
    }
}

}  // namespace
}  // namespace xg::test
