// Host-side parallel loops, on the threads that the CPU backend uses.
#pragma once

#include <xgrad/autodiff/support/index_math.hpp>

#include <functional>

namespace xg::detail {

/// The number of threads worth using now for work that takes one thread `nanoseconds`.
int choose_thread_count(double nanoseconds);

/// Splits [0, count) at multiples of `grain_size` among at most `thread_count` threads, and calls
/// `body(range, thread_index)` once on each. A range may be empty. An exception from `body` reaches the caller.
void parallel_for(int thread_count, Index count, Index grain_size, const std::function<void(IndexRange, int)>& body);

}  // namespace xg::detail
