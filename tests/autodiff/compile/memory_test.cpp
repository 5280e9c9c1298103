#include "autodiff/compile/trainer.hpp"
#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/optim/adam.hpp>

namespace xg::test {
namespace {

/// Under AddressSanitizer the pool recycles nothing.
bool is_pool_recycling() {
    zeros({100'000});
    return memory_usage().idle > 0;
}

const void* get_address(const Variable& weight) { return Elements<float>(weight).data(); }

/// The peak pool usage during `function`, minus the usage before it.
template <class Function>
std::size_t measure_peak_bytes(const Function& function) {
    release_memory();
    const std::size_t initial_usage = memory_usage().used;
    function();
    return memory_usage().peak - initial_usage;
}

TEST_CASE("compiled updates are in place, unless a snapshot references the old weights") {
    Trainer trainer;
    const auto step = compile(std::ref(trainer));
    const Tensor batch = Sampler().uniform({32, Trainer::feature_count}, f32);
    for (int call = 0; call < 5; ++call) {
        for (const Variable& weight : trainer.sgd.parameters()) {
            const void* const address = get_address(weight);
            step(batch);
            CHECK(get_address(weight) == address);

            const Tensor snapshot = call % 2 == 0 ? weight.value() : flatten(weight);
            const Tensor copy = snapshot * 1;
            step(batch);
            CHECK(get_address(weight) != address);
            CHECK(is_bitwise_equal(snapshot, copy));
        }
    }
    CHECK(step.stats().plans == 1);
}

TEST_CASE("a weight that is also read through a view is updated in place") {
    const Variable weight(Sampler().uniform({20, 30}, f32));
    optim::Adam adam({weight});
    const auto step = compile([&](Arg x) {
        Tape tape;
        const Tensor latent = tanh(linear(x, weight));
        adam.step(tape.gradient(nn::mse_loss(linear(latent, transpose(weight)), x), adam.parameters()));
    });
    const Tensor batch = Sampler().uniform({8, 30}, f32);
    for (int call = 0; call < 5; ++call) {
        const void* const address = get_address(weight);
        step(batch);
        CHECK(get_address(weight) == address);
    }
}

TEST_CASE("memory and the plan count stay bounded when shapes keep changing") {
    const auto f = compile([](Arg x) { return sum(tanh(matmul(x, transpose(x)))); });
    const Tensor rows = ones({8, 12'000});
    release_memory();
    const std::size_t initial_usage = memory_usage().used;
    for (Index width = 100; width < 12'000; ++width) {
        // The second call makes each shape eligible for a plan.
        f(narrow(rows, 1, 0, width));
        f(narrow(rows, 1, 0, width));
    }
    CHECK(f.stats().plans > 0);
    CHECK(f.stats().plans <= 64);
    CHECK(memory_usage().peak + memory_usage().idle < initial_usage + 8'000'000);
    CHECK(has_values(f(rows), {64}));
}

TEST_CASE("checkpoint saves memory in a compiled function") {
    const Tensor weight = Sampler().uniform({16, 16}, f32, -0.3, 0.3);
    const auto block = [&](Tensor x) {
        for (int layer = 0; layer < 8; ++layer) x = tanh(matmul(x, weight));
        return x;
    };
    const auto compute_gradient = compile([&](Tensor x, bool use_checkpoints) {
        Tape tape;
        for (int i = 0; i < 8; ++i) x = use_checkpoints ? checkpoint(block, x) : block(x);
        return tape.gradient(sum(x), weight);
    });
    const Tensor x = Sampler().uniform({1024, 16}, f32);
    for (int call = 0; call < 3; ++call) {
        CAPTURE(call);
        const std::size_t baseline_peak = measure_peak_bytes([&] { compute_gradient(x, false); });
        CHECK(2 * measure_peak_bytes([&] { compute_gradient(x, true); }) < baseline_peak);
    }
    CHECK(compute_gradient.stats().hits == 2);
    CHECK(close(compute_gradient(x, true), compute_gradient(x, false), 1e-4));
}

TEST_CASE("count_allocations counts standard library and pool allocations") {
    std::string characters;
    CHECK(count_allocations([&] { characters.resize(1000); }) == 1);
    release_memory();
    CHECK(count_allocations([] { zeros({100'000}); }) > 0);
}

TEST_CASE("a Runner does not allocate, even on its first run") {
    Trainer trainer;
    trainer.model.eval();
    const Frozen frozen =
        freeze([&](Arg row) { return softmax(trainer.model(row), 1); }, zeros({1, Trainer::feature_count}));
    Runner runner = frozen.runner();
    std::array<float, Trainer::feature_count> row{};
    // With the pool empty, a pool allocation would also call operator new.
    release_memory();
    CHECK(count_allocations([&] { runner.run(row, row); }) == 0);
    CHECK(has_values(sum(tensor(std::vector(row.begin(), row.end()))), {1}));
}

TEST_CASE("a steady-state training step does not call operator new, compiled or eager") {
    if (!is_pool_recycling()) return;
    const auto count_steady_state_allocations = [](const auto& step) {
        const Tensor batch = Sampler().uniform({64, Trainer::feature_count}, f32);
        const auto run_steps = [&] {
            for (int call = 0; call < 20; ++call) step(batch);
        };
        // A changing number of threads would change the size of the scratch space.
        return run_with_threads(1, [&] {
            run_steps();
            return count_allocations(run_steps);
        });
    };
    Trainer trainer;
    CHECK(count_steady_state_allocations(std::ref(trainer)) == 0);
    CHECK(count_steady_state_allocations(compile(std::ref(trainer))) == 0);

    nn::Sequential classifier{nn::Linear(Trainer::feature_count, 40), nn::BatchNorm1d(40), nn::Tanh(),
                              nn::Linear(40, 10)};
    optim::AdamW adam(classifier.parameters());
    const Tensor labels = Sampler().uniform({64}, i64, 0, 10);
    const auto classifier_step = [&](Arg batch) {
        Tape tape;
        adam.step(tape.gradient(nn::cross_entropy(classifier(batch), labels), adam.parameters()));
    };
    CHECK(count_steady_state_allocations(classifier_step) == 0);
    CHECK(count_steady_state_allocations(compile(classifier_step)) == 0);
}

}  // namespace
}  // namespace xg::test
