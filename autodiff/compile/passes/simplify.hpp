// The backend-independent passes, in the order in which they run.
#pragma once

#include <xgrad/autodiff/compile/graph.hpp>

namespace xg::detail {

/// Turns the output of an operation that repeats an earlier one into a view of the earlier output, unless keeping
/// that alive would take too much memory. `eager_usage` is the result of `compute_eager_usage`.
void eliminate_common_subexpressions(Graph& graph, const IndexedVector<Index>& eager_usage);
/// Removes the operations on which no live value depends.
void eliminate_dead_code(Graph& graph);
/// Removes the operations whose outputs have no elements.
void eliminate_empty_operations(Graph& graph);
/// Lets an update overwrite its old state if it is the last reader of that state.
void mark_in_place_updates(Graph& graph);

}  // namespace xg::detail
