// Interaction with the OpenMP runtime, and with a program that uses OpenMP or fork itself.
#include "support/checks.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/cpu/threading/parallel.hpp>
#include <xgrad/autodiff/support/cpu_limits.hpp>
#include <xgrad/autodiff/support/sanitizers.hpp>
#include <xgrad/xgrad.hpp>

#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace xg;
using namespace xg::test;

namespace {

/// Eager ops and a plan with barriers, all large enough to run on several threads.
Tensor run_parallel_workload() {
    const Tensor x = sin(reshape(cumsum(ones({256 * 256}), 0), {256, 256}));
    const auto layers = compile([](Arg in) { return matmul(transpose(tanh(matmul(in, in))), in); });
    return layers(layers(layers(x)));
}

TEST_CASE("results are bitwise identical when OpenMP grants fewer threads than requested") {
    const Tensor serial = run_with_threads(1, run_parallel_workload);
    const auto run_with_one_granted = [] {
        omp_set_max_active_levels(0);
        return run_parallel_workload();
    };
    const auto run_with_dynamic_threads = [] {
        omp_set_dynamic(1);
        return run_parallel_workload();
    };
    CHECK(is_bitwise_equal(run_with_threads(8, run_with_one_granted), serial));
    CHECK(is_bitwise_equal(run_with_threads(8, run_with_dynamic_threads), serial));
}

TEST_CASE("ops run serially inside a user's parallel region") {
    const Tensor serial = run_with_threads(1, run_parallel_workload);
    const Tensors results = run_with_threads(4, [] {
        omp_set_max_active_levels(2);
        Tensors outputs(3);
#pragma omp parallel for num_threads(3)
        for (std::size_t i = 0; i < 3; ++i) {
            if (omp_in_parallel() == 0 || detail::cpu::choose_thread_count(1e9) == 1)
                outputs[i] = run_parallel_workload();
        }
        return outputs;
    });
    CHECK(is_bitwise_equal(results, Tensors(3, serial)));
}

TEST_CASE("run_parallel rethrows the exception of the lowest-numbered worker") {
    for (const int first : {0, 1, 2}) {
        const auto body = [&](const detail::cpu::Worker& worker) {
            const detail::IndexRange items = worker.partition().get_range(3);
            if (items.end > first) detail::fail("body", "item ", std::max<Index>(items.begin, first));
        };
        CHECK(throws_error([&] { detail::cpu::run_parallel(3, body); }, "body", {text("item ", first)}));
    }
}

/// Whether `predicate` returns true in a child process, before a timeout.
bool is_true_after_fork(const std::function<bool()>& predicate) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(predicate() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

TEST_CASE("ops work in a process that is forked after a parallel region") {
    const bool has_succeeded = run_with_threads(3, [] {
        const Tensor before = run_parallel_workload();
        return is_true_after_fork([&] {
            usleep(300'000);  // longer than any contention back-off
            return static_cast<bool>(is_bitwise_equal(run_parallel_workload(), before));
        });
    });
    CHECK(has_succeeded);
}

TEST_CASE("ops run in parallel in a process that is forked after the program's own parallel region") {
    const auto run_in_child = [] {
        std::atomic<int> worker_count = 0;
        detail::cpu::run_parallel(detail::cpu::choose_thread_count(1e9), [&](detail::cpu::Worker&) { ++worker_count; });
        return worker_count == (detail::has_thread_sanitizer ? 1 : 3) &&
               amin(matmul(ones({512, 512}), ones({512, 512}))).item() == 512;
    };
    const bool has_succeeded = run_with_threads(3, [&] {
        std::atomic<int> thread_count = 0;
#pragma omp parallel num_threads(2)
        ++thread_count;
        return is_true_after_fork([&] { return is_true_after_fork(run_in_child) && run_in_child(); });
    });
    CHECK(has_succeeded);
}

// It needs a process that has not called `set_num_threads`, so CTest runs it by itself.
TEST_CASE("by default OpenMP's settings apply" * doctest::skip()) {
    const auto apply_quota = [](int thread_count) { return detail::limit_to_cpu_quota(thread_count); };
    int nested_thread_count = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    nested_thread_count = get_num_threads();
    CHECK(nested_thread_count == 1);  // OMP_NUM_THREADS=3,1
    CHECK(get_num_threads() == apply_quota(3));
    omp_set_num_threads(8);
    CHECK(get_num_threads() == apply_quota(5));  // OMP_THREAD_LIMIT=5
    set_num_threads(2);
    CHECK(get_num_threads() == 2);
}

}  // namespace
