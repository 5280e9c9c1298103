// The CPU backend's own compiler passes, in the order in which they run.
#pragma once

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/compile/passes/buffers.hpp>
#include <xgrad/autodiff/compile/passes/fusion_group.hpp>
#include <xgrad/autodiff/cpu/lowering/jobs.hpp>

namespace xg::detail::cpu {

/// Fuses operations into loops, and returns the groups in execution order.
IndexedVector<FusionGroup> fuse_loops(const Graph& graph, const CompileOptions& options);

/// Lets temporaries be computed in place within the output of a `cat`, and removes a `cat` that has nothing left to
/// copy.
void elide_concats(Graph& graph, IndexedVector<FusionGroup>& groups);

/// Marks the jobs, one per group, that need a barrier before them.
void insert_barriers(const Graph& graph, const IndexedVector<FusionGroup>& groups, const BufferAssignment& buffers,
                     double parallel_nanoseconds, std::span<Job> jobs);

}  // namespace xg::detail::cpu
