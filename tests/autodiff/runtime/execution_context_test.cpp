// The execution mode in and after compile, freeze and Profile, on normal and exceptional exits.
#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>

#include <future>

namespace xg::test {
namespace {

using detail::ExecutionMode;

struct UserException {};

ExecutionMode get_mode() { return detail::get_context().mode; }

/// Whether the op that produces `x` has been traced, but has not run.
bool is_unevaluated(const Tensor& x) { return x.node().pending.load() != nullptr; }

/// Checks that no scope is active, and that an op runs immediately.
void check_default_context() {
    const detail::ExecutionContext& context = detail::get_context();
    CHECK(context.mode == ExecutionMode::eager);
    CHECK(context.device == Device::cpu);
    CHECK(context.trace == nullptr);
    CHECK(context.observer == nullptr);
    CHECK(context.newest_tape == nullptr);
    CHECK(context.paused_tape_id == 0);
    CHECK_FALSE(is_unevaluated(tensor(1.0) + 1));
}

/// Checks that the mode is `expected_mode`, and that an op on `x` is traced instead of run.
void check_tracing(ExecutionMode expected_mode, const Tensor& x) {
    CHECK(get_mode() == expected_mode);
    CHECK(is_unevaluated(x + 1));
}

TEST_CASE("the mode is deferred during a compiled call, on the calling thread only") {
    const auto inner = compile([](Arg x) { return x * 2; });
    const auto outer = compile([&](Arg x) {
        check_tracing(ExecutionMode::deferred, x);
        const Tensor doubled = inner(x);
        CHECK(is_unevaluated(doubled));
        CHECK(has_values(doubled, {6}));
        check_tracing(ExecutionMode::deferred, x);
        CHECK(std::async(std::launch::async, get_mode).get() == ExecutionMode::eager);
        return doubled + 1;
    });
    for (int call = 0; call < 3; ++call) {
        check_default_context();
        CHECK(has_values(outer(tensor(3.0)), {7}));
    }
    check_default_context();
}

TEST_CASE("an exception from a compiled call restores the caller's mode") {
    const auto throwing = compile([](Arg x) {
        exp(x);
        throw UserException();
    });
    CHECK_THROWS_AS(throwing(tensor(1.0)), UserException);
    check_default_context();
    CHECK_THROWS_AS(compile([] { throw std::bad_alloc(); })(), std::bad_alloc);
    check_default_context();

    compile([&](Arg x) {
        CHECK_THROWS_AS(throwing(x), UserException);
        check_tracing(ExecutionMode::deferred, x);
    })(tensor(1.0));
    check_default_context();
}

TEST_CASE("the mode is freezing during freeze, even inside a nested compiled call or Profile") {
    const auto function = [](Arg x) {
        check_tracing(ExecutionMode::freezing, x);
        compile([&] { check_tracing(ExecutionMode::freezing, x); })();
        {
            const Profile profile;
            check_tracing(ExecutionMode::freezing, x);
        }
        check_tracing(ExecutionMode::freezing, x);
        return x * 2;
    };
    const Frozen frozen = freeze(function, tensor(0.0));
    check_default_context();
    CHECK(has_values(frozen(tensor(3.0)), {6}));
}

TEST_CASE("freeze restores the caller's mode, device and open tape, also after an exception") {
    const auto freeze_and_throw = [] { freeze([](Arg /*x*/) -> Tensor { throw UserException(); }, tensor(0.0)); };
    CHECK_THROWS_AS(freeze_and_throw(), UserException);
    check_default_context();

    const auto compute_derivative = compile([&](Arg x) {
        Tape tape;
        const Tensor squared = x * x;
        freeze(exp, x);
        check_tracing(ExecutionMode::deferred, x);
        CHECK_THROWS_AS(freeze_and_throw(), UserException);
        check_tracing(ExecutionMode::deferred, x);
        return tape.gradient(squared * x, x);
    });
    CHECK(has_values(compute_derivative(tensor(2.0)), {12}));
    check_default_context();

    const Tensor example = tensor(0.0);
    const DeviceScope device_scope(Device::cuda);
    freeze([](Arg x) { return x + ones({}); }, example);
    CHECK(default_device() == Device::cuda);
}

TEST_CASE("a Profile inside a compiled call suspends deferral until the last Profile is destroyed") {
    const auto function = compile([](Arg x) {
        Tensor y = x * 2;
        {
            const Profile profile;
            CHECK_FALSE(is_unevaluated(y));
            {
                const Profile nested_profile;
            }
            CHECK(get_mode() == ExecutionMode::eager);
            y = square(y);
            CHECK_FALSE(is_unevaluated(y));
            REQUIRE(profile.rows().size() == 1);
            CHECK(profile.rows()[0].op == "square");
        }
        check_tracing(ExecutionMode::deferred, y);
        return y - 1;
    });
    for (int call = 0; call < 3; ++call) CHECK(has_values(function(tensor(3.0)), {35}));
    check_default_context();
}

TEST_CASE("an exception from the scope of a Profile restores the enclosing mode") {
    const auto throw_while_profiling = [] {
        const Profile profile;
        throw UserException();
    };
    compile([&](Arg x) {
        CHECK_THROWS_AS(throw_while_profiling(), UserException);
        check_tracing(ExecutionMode::deferred, x);
    })(tensor(1.0));
    check_default_context();
    CHECK_THROWS_AS(compile(throw_while_profiling)(), UserException);
    check_default_context();
}

TEST_CASE("a Profile can be created and destroyed on opposite sides of a compiled call's boundary") {
    std::optional<Profile> profile;
    compile([&] { profile.emplace(); })();
    profile.reset();
    check_default_context();

    profile.emplace();
    compile([&] {
        CHECK(get_mode() == ExecutionMode::eager);
        profile.reset();
    })();
    check_default_context();
}

}  // namespace
}  // namespace xg::test
