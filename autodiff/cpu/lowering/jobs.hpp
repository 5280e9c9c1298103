// A plan's jobs, and running them in one parallel region.
#pragma once

#include <xgrad/autodiff/cpu/kernels/standalone.hpp>
#include <xgrad/autodiff/cpu/loop/loop.hpp>

#include <variant>

namespace xg::detail::cpu {

/// A standalone kernel with its operands. `slots` are indices into the address table.
struct StandaloneJob {
    StandaloneJob(const KernelCall& call, std::vector<int> operand_slots);

    StandaloneKernel kernel;
    Op op;
    PackedParams params;
    std::size_t input_count;
    std::vector<Layout> layouts;
    std::vector<int> slots;
};

struct Job {
    explicit Job(Loop loop);
    explicit Job(StandaloneJob standalone);

    std::variant<Loop, StandaloneJob> work;
    double nanoseconds;
    Index scratch_bytes;
    /// A job with a maximum of 1 runs on the calling thread.
    int max_thread_count;
    /// Whether all threads must finish the earlier jobs first.
    bool needs_barrier = true;
    /// Replaces `needs_barrier` if the team evenly partitions the rows of every job that `is_row_partitioned`. A thread
    /// that reads only rows that it wrote need not wait, so a recurrent loop runs without barriers.
    bool needs_barrier_by_rows = true;
    bool is_row_partitioned = false;
};

/// Whether each of `thread_count` threads gets an equal number of the job's full rows.
bool partitions_rows_evenly(const Job& job, int thread_count);

/// Makes matmuls with the same B pack it once, in scratch memory after the jobs' own `scratch_bytes`. Returns the new
/// scratch size per thread. The jobs must run in one call of `run_jobs`.
Index cache_packed_weights(std::span<Job> jobs, Index scratch_bytes);

/// For jobs that always run on one thread: packs each B that has an address in `constants`, which is null for other
/// slots. The packed panels are appended to `constants` as new slots, and the result owns them.
std::vector<Ref<Storage>> pack_constants(std::span<Job> jobs, std::vector<std::byte*>& constants);

/// `scratch` has `scratch_bytes` for each thread.
void run_jobs(std::span<const Job> jobs, std::byte* const* addresses, std::byte* scratch, Index scratch_bytes,
              int thread_count);

}  // namespace xg::detail::cpu
