// The hook for running a group of ops through a plan. compile/ defines it.
#pragma once

#include <cstdint>
#include <new>
#include <type_traits>

namespace xg::detail {

class PlanCache;
class Trace;

/// Defers this thread's ops to a trace that runs through `cache`. It does nothing inside another such scope.
class TraceScope {
public:
    explicit TraceScope(PlanCache& cache);
    TraceScope(const TraceScope&) = delete;
    TraceScope& operator=(const TraceScope&) = delete;
    /// After an exception other than `std::bad_alloc`, the pending ops still run.
    ~TraceScope();

    /// Calls `function`, and then runs the ops that it deferred. If memory runs out, they are rolled back instead.
    template <class Function>
    std::invoke_result_t<const Function&> run(const Function& function) try {
        if constexpr (std::is_void_v<std::invoke_result_t<const Function&>>) {
            function();
            flush();
        } else {
            decltype(auto) result = function();
            flush();
            return result;
        }
    } catch (const std::bad_alloc&) {
        rollback();
        throw;
    }

private:
    void flush();
    void rollback();

    PlanCache* cache_ = nullptr;  // null unless this scope started the trace and has yet to end it
    std::uint64_t first_tensor_id_ = 0;
};

/// Prevents `trace` from being split for its size, so that the ops in this scope are rolled back together.
class UnsplitTraceScope {
public:
    explicit UnsplitTraceScope(Trace& trace);
    UnsplitTraceScope(const UnsplitTraceScope&) = delete;
    UnsplitTraceScope& operator=(const UnsplitTraceScope&) = delete;
    ~UnsplitTraceScope();

private:
    Trace& trace_;
};

/// A cache that is never destroyed, and admits every program that it sees twice.
PlanCache& make_static_plan_cache();

}  // namespace xg::detail
