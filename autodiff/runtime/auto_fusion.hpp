#pragma once

#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/trace_scope.hpp>

namespace xg::detail {

/// Calls `ops`, which applies a few ops to about `element_count` elements. If that is large enough to repay a plan,
/// the ops are fused as under `compile`, so that they pass over memory once.
template <class Ops>
auto run_fused(Index element_count, const Ops& ops) {
    constexpr Index min_element_count = 1 << 14;
    if (element_count < min_element_count || get_context().trace != nullptr) return ops();
    static PlanCache& cache = make_static_plan_cache();  // one per call site
    return TraceScope(cache).run(ops);
}

}  // namespace xg::detail
