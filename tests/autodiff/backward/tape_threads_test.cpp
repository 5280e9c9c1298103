// Tapes, and the values on them, that cross threads.
#include "support/checks.hpp"

#include <xgrad/autodiff/backward/thread_log.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

#include <future>

namespace xg::test {
namespace {

auto call_on_new_thread(const auto& function) { return std::async(std::launch::async, function).get(); }

TEST_CASE("gradient throws for a term that another thread computed from a source") {
    const Variable weight(tensor(3.0));
    const auto check_term = [&](const std::function<Tensor(Arg)>& compute_term) {
        Tape tape;
        const Tensor hidden = weight * 2;
        const Tensor loss = hidden + call_on_new_thread([&] { return compute_term(hidden); });
        return throws_error([&] { tape.gradient(loss, weight); }, "gradient", {"source 0", "another thread"});
    };
    CHECK(check_term([&](Arg) { return weight * 5; }));
    CHECK(check_term([&](Arg) { return weight.value(); }));
    CHECK(check_term([](Arg hidden) { return sum(softmax(sin(hidden), 0)); }));
    CHECK(check_term([](Arg hidden) { return checkpoint(sin, hidden); }));
    CHECK(check_term(custom_gradient(floor, [](Arg upstream, Arg, Arg) { return upstream; })));
    CHECK(check_term([](Arg hidden) { return 2 * call_on_new_thread([&] { return hidden + 1; }); }));
    const auto compiled_derivative = compile(grad(sin));
    for (int call = 0; call < 4; ++call) CHECK(check_term(compiled_derivative));
    CHECK(throws_error([] { grad([](Arg x) { return call_on_new_thread([&] { return x * x; }); })(1.0); }, "gradient",
                       {"another thread"}));
}

TEST_CASE("constants from other threads don't make gradient throw") {
    const Variable weight(tensor(3.0));
    const Tensor data = tensor(5.0);
    const auto compute_term = [&] { return weight + 2; };
    const Tape outer_tape;  // so that the earlier term is logged too
    const Tensor earlier_term = call_on_new_thread(compute_term);
    const auto compute_gradient = [&](const std::function<Tensor()>& get_factor) {
        Tape tape;
        return tape.gradient(weight * get_factor(), weight);
    };
    const auto compute_paused = [](const auto& function) {
        const Pause pause;
        return function();
    };
    const std::vector<std::function<Tensor()>> factors{
        [&] { return call_on_new_thread([&] { return data * 1; }); },
        [&] { return call_on_new_thread([&] { return earlier_term * 1; }); },
        [&] { return call_on_new_thread([&] { return detach(compute_term()); }); },
        [&] { return call_on_new_thread([&] { return (weight > 0).to(f64) * 5; }); },
        [&] { return call_on_new_thread([&] { return compute_paused(compute_term); }); },
        [&] { return compute_paused([&] { return call_on_new_thread(compute_term); }); },
        [&] { return detach(call_on_new_thread(compute_term)); },
        [&] { return call_on_new_thread(compute_term), data; },
    };
    for (const auto& get_factor : factors) CHECK(has_values(compute_gradient(get_factor), {5}));

    Tape tape;
    const Tensor batch = call_on_new_thread([&] { return data * 2; });
    CHECK(has_values(tape.gradient(batch * call_on_new_thread(compute_term), batch), {5}));
}

TEST_CASE("threads with their own tapes share a Variable") {
    const Variable weight(tensor(3.0));
    const auto sum_gradients = [&] {
        double total = 0;
        for (int step = 0; step < 200; ++step) {
            Tape tape;
            total += tape.gradient(weight * weight, weight).item();
        }
        return total;
    };
    auto other_total = std::async(std::launch::async, sum_gradients);
    CHECK(sum_gradients() == 1200);
    CHECK(other_total.get() == 1200);
}

TEST_CASE("a long tape beside another thread's open tape has no false cut path") {
    const Variable weight(tensor(3.0));
    const Tape other_tape;
    const Tensor gradient = call_on_new_thread([&] {
        Tape tape;
        Tensor total = checkpoint([&] { return weight * 1; });
        for (int term = 0; term < 45'000; ++term) total = total + weight * 1;
        return tape.gradient(total, weight);
    });
    CHECK(has_values(gradient, {45'001}, 0));
}

TEST_CASE("a thread's log has a bounded size, and summarizes the ops that it evicts") {
    constexpr detail::TensorId source_id = 1;
    constexpr detail::TensorId first_id = 100;
    constexpr detail::TensorId last_id = 500'000;
    detail::ThreadLog log;
    for (detail::TensorId id = first_id; id <= last_id; ++id)
        log.add(id, std::array{id == first_id ? source_id : id - 1}, /*epoch=*/7);
    CHECK(log.get_size() < 300'000);
    CHECK(log.find(last_id, 7).value().input_ids == std::vector{last_id - 1});
    CHECK(std::ranges::contains(log.find(first_id + 1, 7).value().input_ids, source_id));
    CHECK_FALSE(log.find(first_id + 1, 8));
    CHECK_FALSE(log.find(last_id + 1, 7));
}

TEST_CASE("another thread can call gradient once the tape is closed") {
    const Variable weight(tensor(3.0));
    Tape tape;
    const Tensor loss = weight * weight;
    const auto compute_gradient = [&] { return tape.gradient(loss, weight); };
    CHECK(throws_error([&] { call_on_new_thread(compute_gradient); }, "gradient", {"close()"}));
    CHECK(throws_error([&] { call_on_new_thread([&] { tape.close(); }); }, "close", {"still open"}));
    tape.close();
    CHECK(has_values(call_on_new_thread(compute_gradient), {6}));
    CHECK(detail::get_context().newest_tape == nullptr);
}

TEST_CASE("a tape can be destroyed on another thread, and can outlive its own") {
    const Variable weight(tensor(3.0));
    Tape outer_tape;
    auto inner_tape = std::make_unique<Tape>();
    const Tensor squared = weight * weight;
    call_on_new_thread([&] { inner_tape.reset(); });
    CHECK(has_values(outer_tape.gradient(squared * weight, weight), {27}));
    CHECK(detail::get_context().newest_tape == nullptr);

    std::optional<Tape> tape;
    const Tensor loss = call_on_new_thread([&] { return tape.emplace(), weight * weight; });
    CHECK(has_values(tape.value().gradient(loss, weight), {6}));
    CHECK(detail::tape_clock.get_thread_count() == 0);
}

}  // namespace
}  // namespace xg::test
