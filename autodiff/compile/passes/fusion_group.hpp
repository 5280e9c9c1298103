#pragma once

#include <xgrad/autodiff/compile/graph.hpp>

namespace xg::detail {

/// Operations that run as one fused loop or kernel, or one operation that runs alone.
struct FusionGroup {
    std::vector<int> operations;  ///< any matmul first, and the rest in program order
    /// The iteration space, for a backend that tiles it in two dimensions.
    Index row_count = 1;
    Index column_count = 1;
};

/// The dtype and shape of the group's first output, and the names of its ops.
std::string describe_group(const Graph& graph, const FusionGroup& group);

/// For each slot, whether the value is not live and is read only within the group that computes it.
/// Such a value needs no buffer.
IndexedVector<char> find_local_values(const Graph& graph, const IndexedVector<FusionGroup>& groups);

}  // namespace xg::detail
