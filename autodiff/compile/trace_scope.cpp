#include <xgrad/autodiff/compile/plan_cache.hpp>
#include <xgrad/autodiff/runtime/trace_scope.hpp>

namespace xg::detail {
namespace {

/// Returns this thread to eager mode, and returns the trace that was active. Null if a long call has already done so.
Trace* end_tracing() {
    get_context().mode = ExecutionMode::eager;
    return std::exchange(get_context().trace, nullptr);
}

}  // namespace

TraceScope::TraceScope(PlanCache& cache) {
    if (get_context().trace != nullptr || get_context().observer != nullptr) return;
    thread_local Trace trace;  // retains its capacity between calls
    trace.start_call(cache);
    cache_ = &cache;
    first_tensor_id_ = thread_state.next_tensor_id;
    get_context().trace = &trace;
    get_context().mode = ExecutionMode::deferred;
}

void TraceScope::flush() {
    PlanCache* const cache = std::exchange(cache_, nullptr);
    if (cache == nullptr) return;
    // Tensor ids measure the length of a call whether or not it was traced.
    if (cache->has_long_calls() && thread_state.next_tensor_id - first_tensor_id_ < SplitPolicy::max_value_count / 2)
        cache->set_has_long_calls(false);
    if (Trace* const trace = end_tracing()) trace->flush();
}

void TraceScope::rollback() {
    if (std::exchange(cache_, nullptr) == nullptr) return;
    if (Trace* const trace = end_tracing()) trace->rollback();
}

TraceScope::~TraceScope() {
    try {
        flush();
    } catch (...) {
        // Another exception is propagating, and the trace has rolled itself back.
    }
}

}  // namespace xg::detail
