#pragma once

#include <xgrad/autodiff/compile/passes/fusion_group.hpp>
#include <xgrad/autodiff/compile/plan.hpp>

namespace xg::detail {

struct BufferAssignment {
    /// An id for each base slot that is not local. Values that share memory have the same id.
    IndexedVector<Index> buffer_ids;
    /// Whether values with the same id may start at different addresses.
    bool has_partial_overlaps = false;
};

/// Assigns arena offsets, by lifetime, to the temporaries that pass between `groups`, and stores them in `plan`.
BufferAssignment assign_buffers(const Graph& graph, const IndexedVector<FusionGroup>& groups,
                                const IndexedVector<char>& is_local, bool reuse_buffers, Plan& plan);

}  // namespace xg::detail
