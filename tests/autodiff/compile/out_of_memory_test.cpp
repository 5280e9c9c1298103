#include "autodiff/compile/trainer.hpp"
#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/sanitizers.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/clipping.hpp>
#include <xgrad/optim/lbfgs.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace xg::test {
namespace {

/// Deep copies, since a reference to a weight would prevent its in-place update.
Tensors copy_state(const State& state) {
    Tensors copies;
    for (const auto& [name, value] : state) copies.push_back(value * 1);
    return copies;
}

Tensors copy_state(const optim::Optimizer& optimizer) {
    Tensors copies = copy_state(optimizer.state());
    for (const Variable& weight : optimizer.parameters()) copies.push_back(weight * 1);
    return copies;
}

/// A model with every kind of state: weights, statistics, a generator, buffers and step counts.
struct TrainingFixture {
    explicit TrainingFixture(Index width = 5, Index row_count = 6)
        : model([&] {
              manual_seed(0);
              return nn::Sequential{nn::Linear(4, width), nn::BatchNorm1d(width), nn::Tanh(), nn::Dropout(0.2),
                                    nn::Linear(width, 3)};
          }()),
          batch(Sampler().uniform({row_count, 4}, f32)),
          labels(Sampler().uniform({row_count}, i64, 0, 3)) {}

    void operator()() {
        Tape tape;
        adam.step(tape.gradient(nn::cross_entropy(model(batch), labels), adam.parameters()));
    }

    Tensors copy_all_state() const {
        Tensors copies = copy_state(adam);
        for (const Tensor& copy : copy_state(model.state())) copies.push_back(copy);
        copies.push_back(default_generator().get_state());
        return copies;
    }

    nn::Sequential model;
    optim::Adam adam{model.parameters(), {.lr = 0.1}};
    Tensor batch;
    Tensor labels;
};

/// Injects allocation failures into call number `failing_call` of a compiled `train(fixture)`, and then retries it.
void check_compiled_call(int failing_call, const std::function<void(TrainingFixture&)>& train, std::size_t stride = 1) {
    TrainingFixture reference;
    for (int call = 0; call < failing_call; ++call) train(reference);
    const Tensors before = reference.copy_all_state();
    train(reference);
    const Tensors after = reference.copy_all_state();

    int failure_count = 0;
    const auto test_body = [&](const auto& run_with_failure) {
        TrainingFixture fixture;
        const auto step = compile([&] { train(fixture); });
        for (int call = 0; call < failing_call; ++call) step();
        if (run_with_failure(step)) {
            ++failure_count;
            REQUIRE(is_bitwise_equal(fixture.copy_all_state(), before));
            step();
        }
        REQUIRE(is_bitwise_equal(fixture.copy_all_state(), after));
    };
    for_each_allocation_failure(test_body, AllocationFailureScope::unlimited, stride);
    CHECK(failure_count > 10);
}

TEST_CASE("a compiled call rolls back on bad_alloc before, during and after planning") {
    check_compiled_call(0, &TrainingFixture::operator());
    check_compiled_call(1, &TrainingFixture::operator(), 5);  // planning allocates thousands of times
    check_compiled_call(2, &TrainingFixture::operator());
}

TEST_CASE("a compiled call with several updates of the same weights rolls back on bad_alloc") {
    const auto train = [](TrainingFixture& fixture) {
        fixture();
        optim::apply_max_norm(fixture.adam.parameters(), 0.5);
        fixture();
    };
    check_compiled_call(0, train, 7);
    check_compiled_call(2, train, 7);
}

TEST_CASE("an eager step leaves the weights and the optimizer unchanged on bad_alloc") {
    // The larger size exercises auto-fusion, fused loops and threads.
    for (const auto& [width, row_count, stride] : {std::array{5, 6, 1}, {130, 128, 13}}) {
        TrainingFixture reference(width, row_count);
        const Tensors before = copy_state(reference.adam);
        const Tensors statistics_before = copy_state(reference.model[1].state());
        TrainingFixture forward_only(width, row_count);
        forward_only.model(forward_only.batch);
        const Tensors statistics_after = copy_state(forward_only.model[1].state());
        manual_seed(1);
        reference();

        const auto test_body = [&, hidden_size = width, batch_size = row_count](const auto& run_with_failure) {
            TrainingFixture fixture(hidden_size, batch_size);
            manual_seed(1);
            if (run_with_failure(std::ref(fixture))) {
                REQUIRE(is_bitwise_equal(copy_state(fixture.adam), before));
                const Tensors statistics = copy_state(fixture.model[1].state());
                REQUIRE((is_bitwise_equal(statistics, statistics_before) ||
                         is_bitwise_equal(statistics, statistics_after)));
                manual_seed(1);
                fixture();
            }
            REQUIRE(is_bitwise_equal(copy_state(fixture.adam), copy_state(reference.adam)));
        };
        for_each_allocation_failure(test_body, AllocationFailureScope::unlimited, static_cast<std::size_t>(stride));
    }
}

TEST_CASE("updates that allocate scratch memory or new buffers are atomic on bad_alloc") {
    const Tensor gradient = transpose(Sampler().uniform({40, 40}, f32));
    for (const bool compiled : {false, true}) {
        for_each_allocation_failure([&](const auto& run_with_failure) {
            const std::vector weights{Variable(ones({40, 40})), Variable(ones({40, 40})), Variable(ones({40, 40}))};
            optim::SGD sgd(weights, {.lr = 1, .momentum = 0.5});
            const Tensor snapshot = weights[2];
            Gradients gradients;
            for (const Variable& weight : weights) gradients.set(weight, gradient);
            const auto eager = [&] { sgd.step(gradients); };
            const auto deferred = compile(eager);
            if (run_with_failure([&] { compiled ? deferred() : eager(); })) eager();
            for (const Variable& weight : weights) REQUIRE(is_bitwise_equal(weight, 1 - gradient));
            REQUIRE(has_values(sgd.state().at("state.0.step"), {1}));
        });
    }
}

TEST_CASE("a compiled function can catch bad_alloc and retry") {
    const auto train = [](const auto& run_with_failure) {
        const Variable weight(tensor({1, 2, 3}, f32));
        optim::Adam adam({weight, Variable(ones({1}))}, {.lr = 0.5});
        const auto step = [&] {
            Tape tape;
            const Tensor loss = checkpoint([](Arg w) { return sum(square(narrow(w * 2, 0, 1, 2))); }, weight);
            adam.step(tape.gradient(loss * adam.parameters()[1], adam.parameters()));
        };
        compile([&] {
            if (run_with_failure(step)) step();
        })();
        return copy_state(adam);
    };
    const Tensors expected = train([](const auto& /*step*/) { return true; });
    // A new thread has an empty trace, so growing the trace allocates too.
    const auto test_body = [&](const auto& run_with_failure) {
        REQUIRE(is_bitwise_equal(run_with_threads(1, [&] { return train(run_with_failure); }), expected));
    };
    for_each_allocation_failure(test_body, 1);
}

TEST_CASE("load_state, add_param_group and freeze change nothing on bad_alloc") {
    TrainingFixture trained;
    trained();
    const State weights = trained.model.state();
    const State optimizer_state = trained.adam.state();
    const std::vector extra{Variable(ones({2})), Variable(ones({3}))};
    const std::vector<std::function<void(TrainingFixture&)>> changes{
        [&](TrainingFixture& fixture) { fixture.model.load_state(weights); },
        [&](TrainingFixture& fixture) { fixture.adam.load_state(optimizer_state); },
        [&](TrainingFixture& fixture) { fixture.adam.add_param_group(extra); },
        [&](TrainingFixture& fixture) { freeze(fixture.model[0], fixture.batch).runner(); }};
    for (const auto& change : changes) {
        TrainingFixture fixture;
        const Tensors before = fixture.copy_all_state();
        for_each_allocation_failure([&](const auto& run_with_failure) {
            if (run_with_failure([&] { change(fixture); })) REQUIRE(is_bitwise_equal(fixture.copy_all_state(), before));
        });
        CHECK_NOTHROW(fixture());
    }
}

TEST_CASE("set_param_group enables momentum only if allocating its buffers succeeds") {
    for_each_allocation_failure([](const auto& run_with_failure) {
        const Variable weight(ones({2}));
        optim::SGD sgd({weight}, {.lr = 0.25});
        const bool failed = run_with_failure([&] { sgd.set_param_group(0, {.momentum = 0.5}); });
        Gradients gradients;
        gradients.set(weight, ones({2}));
        sgd.step(gradients);
        sgd.step(gradients);
        REQUIRE(has_values(weight, Numbers(2, failed ? 0.5 : 0.375)));
    });
}

TEST_CASE("LBFGS converges after bad_alloc") {
    for_each_allocation_failure([](const auto& run_with_failure) {
        const Variable a(tensor(3.0));
        const Variable b(tensor(3.0));
        optim::LBFGS lbfgs({a, b});
        const auto loss = [&] { return square(a - 1) + square(b - 1); };
        run_with_failure([&] { lbfgs.step(loss); });
        REQUIRE(is_bitwise_equal(a, b));
        lbfgs.step(loss);
        REQUIRE(has_values(a, {1}));
    });
}

/// The message of the `std::bad_alloc` that `function` throws. Empty if it does not throw.
std::string get_bad_alloc_message(const std::function<void()>& function) try {
    function();
    return "";
} catch (const std::bad_alloc& error) {
    return error.what();
}

/// A sanitizer's allocator aborts instead of throwing.
constexpr bool allocations_can_fail = !detail::has_address_sanitizer && !detail::has_thread_sanitizer;

TEST_CASE("the bad_alloc message reports the requested size" * doctest::skip(!allocations_can_fail)) {
    const Variable weight(ones({2}));
    const auto eager = [&] {
        weight.assign(weight * 2);
        return broadcast_to(ones({}, f64), {1 << 24, 1 << 23}) + 1;
    };
    const std::string message = get_bad_alloc_message(compile(eager));
    CHECK(has_values(weight, {1, 1}));
    constexpr std::string_view prefix = "out of memory: cannot allocate ";
    REQUIRE(message.starts_with(prefix));
    CHECK(std::stod(message.substr(prefix.size())) == doctest::Approx(0x1p50).epsilon(0.2));
    CHECK(get_bad_alloc_message(eager).starts_with(prefix));
    CHECK(has_values(weight, {2, 2}));
}

/// Limits the process's address space to its current size plus `bytes`.
class AddressSpaceLimit {
public:
    explicit AddressSpaceLimit(std::size_t bytes) {
        std::size_t page_count = 0;
        std::ifstream("/proc/self/statm") >> page_count;
        getrlimit(RLIMIT_AS, &previous_limit_);
        const rlimit lowered{page_count * static_cast<std::size_t>(getpagesize()) + bytes, previous_limit_.rlim_max};
        setrlimit(RLIMIT_AS, &lowered);
    }
    AddressSpaceLimit(const AddressSpaceLimit&) = delete;
    AddressSpaceLimit& operator=(const AddressSpaceLimit&) = delete;
    ~AddressSpaceLimit() { setrlimit(RLIMIT_AS, &previous_limit_); }

private:
    rlimit previous_limit_{};
};

TEST_CASE("training resumes with a smaller batch after exceeding RLIMIT_AS" * doctest::skip(!allocations_can_fail)) {
    TrainingFixture reference;
    reference();
    const Tensors expected = reference.copy_all_state();

    TrainingFixture fixture;
    const auto step = compile(std::ref(fixture));
    constexpr Index row_count = 1 << 25;
    const Tensor batch = std::exchange(fixture.batch, broadcast_to(ones({1, 4}), {row_count, 4}));
    const Tensor labels = std::exchange(fixture.labels, broadcast_to(zeros({1}, i64), {row_count}));
    release_memory();
    const AddressSpaceLimit limit(1 << 24);
    if (get_bad_alloc_message([] { detail::make_uninitialized({1 << 28}, f32); }).empty())
        return;  // an emulator ignores the limit
    CHECK(get_bad_alloc_message(step).starts_with("out of memory"));
    fixture.batch = batch;
    fixture.labels = labels;
    step();
    CHECK(is_bitwise_equal(fixture.copy_all_state(), expected));
}

TEST_CASE("the pool frees idle buffers before an allocation fails" * doctest::skip(!allocations_can_fail)) {
    release_memory();
    const AddressSpaceLimit limit(300 << 20);
    detail::make_uninitialized({200 << 20}, boolean);
    CHECK(get_bad_alloc_message([] { detail::make_uninitialized({150 << 20}, boolean); }).empty());
}

}  // namespace
}  // namespace xg::test
