#include <xgrad/autodiff/cpu/lowering/jobs.hpp>

namespace xg::detail::cpu {
namespace {

/// Inside an open parallel region, a thread is profitable for much less work than it takes to open a region.
int get_region_thread_count(double nanoseconds) {
    constexpr double min_nanoseconds_per_thread = 700;
    return static_cast<int>(std::clamp(nanoseconds / min_nanoseconds_per_thread, 1.0, 1024.0));
}

/// A fast job over many elements is parallelized too, since its data is already distributed among the threads' caches.
int get_region_thread_count(double nanoseconds, Index element_count) {
    constexpr Index elements_per_thread = 4096;
    return std::max(get_region_thread_count(nanoseconds),
                    static_cast<int>(std::min<Index>(element_count / elements_per_thread, 1024)));
}

int get_region_thread_count(const StandaloneJob& job) {
    const double nanoseconds = job.kernel.nanoseconds;
    return nanoseconds == 0 ? 1 : get_region_thread_count(nanoseconds, job.layouts[job.input_count].element_count);
}

int get_region_thread_count(const Loop& loop) {
    const Index inner_size = loop.matmul ? loop.matmul->inner_size : 0;
    const Index element_count =
        loop.planes.numel() *
        std::max({loop.row_count * loop.column_count, loop.row_count * inner_size, inner_size * loop.column_count});
    return get_region_thread_count(loop.nanoseconds, element_count);
}

/// A standalone job's scratch memory starts with its table of operands.
Index get_operand_table_size(const StandaloneJob& job) {
    return round_up(std::ssize(job.slots) * Index{sizeof(ArrayView)}, 64);
}

void run_job(const Job& job, std::byte* const* addresses, std::byte* scratch, WorkPartition partition) {
    if (const Loop* loop = std::get_if<Loop>(&job.work)) return run_loop(*loop, addresses, scratch, partition);
    const StandaloneJob& standalone = *std::get_if<StandaloneJob>(&job.work);
    const std::span operands(reinterpret_cast<ArrayView*>(scratch), standalone.slots.size());
    for (std::size_t i = 0; i < operands.size(); ++i)
        operands[i] = {&standalone.layouts[i], addresses[standalone.slots[i]]};
    standalone.kernel.run({standalone.op, standalone.params, operands, standalone.input_count}, partition,
                          scratch + get_operand_table_size(standalone));
}

}  // namespace

StandaloneJob::StandaloneJob(const KernelCall& call, std::vector<int> operand_slots)
    : kernel(select_standalone_kernel(call)),
      op(call.op),
      params(call.params),
      input_count(call.input_count),
      slots(std::move(operand_slots)) {
    for (const ArrayView& operand : call.operands) layouts.push_back(*operand.layout);
}

Job::Job(Loop loop)
    : nanoseconds(loop.nanoseconds),
      scratch_bytes(loop.scratch_bytes),
      max_thread_count(get_region_thread_count(loop)) {
    work = std::move(loop);
}

Job::Job(StandaloneJob standalone)
    : nanoseconds(standalone.kernel.nanoseconds),
      scratch_bytes(get_operand_table_size(standalone) + standalone.kernel.scratch_bytes),
      max_thread_count(get_region_thread_count(standalone)) {
    work = std::move(standalone);
}

bool partitions_rows_evenly(const Job& job, int thread_count) {
    const Loop* const loop = std::get_if<Loop>(&job.work);
    return loop != nullptr && job.max_thread_count >= thread_count && partitions_rows_evenly(*loop, thread_count);
}

void run_jobs(std::span<const Job> jobs, std::byte* const* addresses, std::byte* scratch, Index scratch_bytes,
              int thread_count) {
    if (thread_count == 1) {
        for (const Job& job : jobs) run_job(job, addresses, scratch, {});
        return;
    }
    const bool all_partition_evenly = std::ranges::all_of(
        jobs, [&](const Job& job) { return !job.is_row_partitioned || partitions_rows_evenly(job, thread_count); });
    run_parallel(thread_count, [&](Worker& worker) {
        const auto [index, team_size] = worker.partition();
        for (const Job& job : jobs) {
            const bool needs_barrier =
                all_partition_evenly && team_size == thread_count ? job.needs_barrier_by_rows : job.needs_barrier;
            if (needs_barrier && &job != jobs.data()) worker.arrive_and_wait();
            const int count = std::min(team_size, job.max_thread_count);
            if (index < count) run_job(job, addresses, scratch + index * scratch_bytes, {index, count});
        }
    });
}

}  // namespace xg::detail::cpu
