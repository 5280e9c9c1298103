// Parallel regions, and the choice of their thread count.
#pragma once

#include <xgrad/autodiff/support/index_math.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

namespace xg::detail::cpu {

/// One thread of a parallel region.
class Worker {
public:
    struct alignas(64) SpinBarrier {
        std::atomic<int> arrival_count = 0;
    };

    Worker() = default;
    Worker(WorkPartition partition, SpinBarrier& barrier) : partition_(partition), barrier_(&barrier) {}

    WorkPartition partition() const { return partition_; }
    /// A barrier: returns once every worker of the region has called it as many times.
    void arrive_and_wait();
    std::chrono::nanoseconds stall_time() const { return stall_time_; }

private:
    WorkPartition partition_;
    SpinBarrier* barrier_ = nullptr;
    int expected_arrival_count_ = 0;
    std::chrono::nanoseconds stall_time_{};
};

/// The largest profitable thread count for work that takes one thread `nanoseconds`.
int get_max_thread_count(double nanoseconds);
/// `get_max_thread_count`, or 1 inside a parallel region, during a contention back-off, and for short work after a
/// fork.
int choose_thread_count(double nanoseconds);

/// Chooses between serial and parallel execution of a short recurring workload by periodically timing both. The faster
/// mode depends on the latency between cores, which can change at run time.
class ThreadCountTuner {
public:
    /// Calls `work(thread_count)` with either `max_thread_count` or 1.
    template <class Work>
    void run(int max_thread_count, const Work& work) {
        const std::unique_lock lock(mutex_, std::try_to_lock);
        if (!lock.owns_lock()) return work(max_thread_count);
        if (--remaining_run_count_ >= 2 * runs_per_trial) return work(is_serial_ ? 1 : max_thread_count);
        const bool is_serial =
            is_serial_ == (remaining_run_count_ >= runs_per_trial);  // the current mode is timed first
        const auto start = std::chrono::steady_clock::now();
        work(is_serial ? 1 : max_thread_count);
        record_run(is_serial, std::chrono::steady_clock::now() - start);
    }

private:
    static constexpr int runs_per_trial = 4;

    void record_run(bool is_serial, std::chrono::duration<double> elapsed);

    std::mutex mutex_;
    bool is_serial_ = false;
    int remaining_run_count_ = 2 * runs_per_trial;
    double best_serial_seconds_ = 0;
    double best_parallel_seconds_ = 0;
};

/// Calls `body(context, worker)` on up to `thread_count` threads, in the caller's floating-point mode. OpenMP may grant
/// fewer threads, so `body` must divide its work by `worker.partition()`. `body` may throw only if it uses no barrier.
void run_parallel_region(int thread_count, void (*body)(const void*, Worker&), const void* context);

template <class Body>
void run_parallel(int thread_count, const Body& body) {
    if (thread_count == 1) {
        Worker worker;
        return body(worker);
    }
    run_parallel_region(
        thread_count, [](const void* context, Worker& worker) { (*static_cast<const Body*>(context))(worker); }, &body);
}

}  // namespace xg::detail::cpu
