#include <xgrad/autodiff/cpu/threading/fork_detection.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/cpu_limits.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/support/sanitizers.hpp>

#include <omp.h>

#include <cfenv>
#include <cmath>
#include <exception>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace xg {
namespace detail::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// The rounding mode and the handling of subnormals.
#if defined(__x86_64__)
using FloatMode = unsigned;
FloatMode get_float_mode() { return _mm_getcsr(); }
void set_float_mode(FloatMode mode) { _mm_setcsr(mode); }
void spin_pause() { _mm_pause(); }
#else
using FloatMode = std::fenv_t;
FloatMode get_float_mode() {
    FloatMode mode;
    std::fegetenv(&mode);
    return mode;
}
void set_float_mode(const FloatMode& mode) { std::fesetenv(&mode); }
void spin_pause() {}
#endif

constexpr int thread_count_limit = 1024;
/// Zero until `set_num_threads` is called.
constinit std::atomic<int> configured_thread_count = 0;

/// Not cached: OpenMP's settings differ per thread and nesting level, and the program may change them.
int get_default_thread_count() {
    static const int quota = limit_to_cpu_quota(thread_count_limit);
    return std::min({omp_get_max_threads(), omp_get_thread_limit(), quota});
}

/// When other processes occupy the cores, a parallel region stalls for entire time slices and one thread is much
/// faster. After a stall of 1 ms or more that takes at least half of a region's time, run serially for
/// `backoff_factor_` times the stall, at most 250 ms. Repeated stalls double `backoff_factor_`, up to 32.
class ContentionBackoff {
public:
    bool is_active() {
        is_active_ = is_active_ && Clock::now() < deadline_;
        return is_active_;
    }

    void record_region(Clock::time_point start, Clock::time_point end, Clock::duration stall_time) {
        if (detail::has_thread_sanitizer) return;  // serial execution would hide data races
        if (stall_time < 1ms || 2 * stall_time < end - start) return;
        constexpr int max_backoff_factor = 32;
        backoff_factor_ = start - deadline_ < 4 * stall_time ? std::min(2 * backoff_factor_, max_backoff_factor) : 1;
        deadline_ = end + std::min<Clock::duration>(backoff_factor_ * stall_time, 250ms);
        is_active_ = true;
    }

private:
    bool is_active_ = false;
    int backoff_factor_ = 1;
    Clock::time_point deadline_{};
};

constinit thread_local ContentionBackoff contention_backoff;

/// Calls `work` on each thread of an OpenMP team.
void run_on_team(int thread_count, const auto& work) {
    const auto run_region = [&] {
#pragma omp parallel num_threads(thread_count)
        work();
    };
    if (!may_have_lost_thread_pool()) return run_region();
    // libgomp uses its pool neither for a region of one thread, nor for a nested region, which gets new threads.
#pragma omp parallel num_threads(1)
    run_region();
}

/// Carries the exception of the lowest-numbered worker out of a parallel region, which an exception must not escape.
class FirstException {
public:
    void capture(int worker_index) {
        const std::lock_guard lock(mutex_);
        if (worker_index > worker_index_) return;
        worker_index_ = worker_index;
        exception_ = std::current_exception();
    }
    void rethrow() const {
        if (exception_) std::rethrow_exception(exception_);
    }

private:
    std::mutex mutex_;
    int worker_index_ = thread_count_limit;
    std::exception_ptr exception_;
};

}  // namespace

void Worker::arrive_and_wait() {
    if (partition_.count == 1) return;
    expected_arrival_count_ += partition_.count;
    barrier_->arrival_count.fetch_add(1, std::memory_order_acq_rel);
    const auto have_all_arrived = [&] {
        return barrier_->arrival_count.load(std::memory_order_acquire) >= expected_arrival_count_;
    };
    constexpr int spins_before_yielding = 2000;
    for (int spin = 0; spin < spins_before_yielding; ++spin) {
        if (have_all_arrived()) return;
        spin_pause();
    }
    const Clock::time_point start = Clock::now();
    while (!have_all_arrived()) std::this_thread::yield();
    stall_time_ += Clock::now() - start;
}

void ThreadCountTuner::record_run(bool is_serial, std::chrono::duration<double> elapsed) {
    double& best = is_serial ? best_serial_seconds_ : best_parallel_seconds_;
    best = best == 0 ? elapsed.count() : std::min(best, elapsed.count());
    if (remaining_run_count_ > 0) return;
    is_serial_ = best_serial_seconds_ < best_parallel_seconds_;
    // Space the trials so that runs in the slower mode cost about 0.5% of the total time.
    const double relative_slowdown = std::abs(best_serial_seconds_ - best_parallel_seconds_) /
                                     (std::min(best_serial_seconds_, best_parallel_seconds_) + 1e-9);
    remaining_run_count_ = static_cast<int>(200 * runs_per_trial * std::clamp(relative_slowdown, 0.25, 20.0));
    best_serial_seconds_ = best_parallel_seconds_ = 0;
}

int get_max_thread_count(double nanoseconds) {
    constexpr double min_nanoseconds_per_thread = 3000;
    if (nanoseconds < 2 * min_nanoseconds_per_thread) return 1;
    return static_cast<int>(std::min<double>(get_num_threads(), nanoseconds / min_nanoseconds_per_thread));
}

int choose_thread_count(double nanoseconds) {
    const int max_count = get_max_thread_count(nanoseconds);
    if (max_count == 1 || omp_in_parallel() != 0 || contention_backoff.is_active()) return 1;
    if (!may_have_lost_thread_pool()) return max_count;
    // Each region then creates its threads, which ThreadSanitizer does not support after a fork.
    constexpr double min_nanoseconds_per_new_thread = 100'000;
    return nanoseconds < min_nanoseconds_per_new_thread * max_count || detail::has_thread_sanitizer ? 1 : max_count;
}

void run_parallel_region(int thread_count, void (*body)(const void*, Worker&), const void* context) {
    Worker::SpinBarrier barrier;
    FirstException first_exception;
    const FloatMode mode = get_float_mode();
    Clock::duration work_time{};
    const Clock::time_point start = Clock::now();
    run_on_team(thread_count, [&] {
        Worker worker({omp_get_thread_num(), omp_get_num_threads()}, barrier);
        const bool is_caller = worker.partition().index == 0;
        const FloatMode saved_mode = get_float_mode();
        if (!is_caller) set_float_mode(mode);
        const Clock::time_point work_start = is_caller ? Clock::now() : start;
        try {
            body(context, worker);
        } catch (...) {
            first_exception.capture(worker.partition().index);
        }
        worker.arrive_and_wait();  // unlike OpenMP's barrier, this one yields the core
        if (is_caller) work_time = Clock::now() - work_start - worker.stall_time();
        if (!is_caller) set_float_mode(saved_mode);
    });
    const Clock::time_point end = Clock::now();
    contention_backoff.record_region(start, end, end - start - work_time);
    first_exception.rethrow();
}

}  // namespace detail::cpu

void set_num_threads(int count) {
    if (count < 1 || count > detail::cpu::thread_count_limit)
        detail::fail("set_num_threads", "count must be in [1, ", detail::cpu::thread_count_limit, "], not ", count);
    detail::cpu::configured_thread_count = count;
}

int get_num_threads() {
    const int configured = detail::cpu::configured_thread_count.load(std::memory_order_relaxed);
    return configured != 0 ? configured : detail::cpu::get_default_thread_count();
}

}  // namespace xg
