// Running a loop, or one thread's partition of it.
#pragma once

#include <xgrad/autodiff/cpu/kernels/loop_types.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>

namespace xg::detail::cpu {

/// Runs one thread's partition of `loop`. `addresses` holds the address of each slot.
void run_loop(const Loop& loop, std::byte* const* addresses, std::byte* scratch, WorkPartition partition);

/// Whether `run_loop` gives each of `thread_count` threads an equal number of full rows, or of full planes.
bool partitions_rows_evenly(const Loop& loop, int thread_count);

}  // namespace xg::detail::cpu
