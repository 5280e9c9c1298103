#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/runtime/trace_scope.hpp>

#include <functional>
#include <string>

namespace xg {

/// The compiler's passes. None changes a result, so switch one off only to test or to measure it.
struct CompileOptions {
    /// Dead code elimination.
    bool remove_dead = true;
    /// Common subexpression elimination.
    bool merge_duplicates = true;
    /// Elementwise fusion: runs chains of elementwise ops, with their broadcasts and reductions, tile by tile.
    bool fuse_chains = true;
    /// Matmul epilogue fusion: runs such a chain on each finished tile of a matmul.
    bool fuse_products = true;
    /// Lets temporaries with disjoint lifetimes share memory.
    bool reuse_buffers = true;
    /// Starts one parallel region per plan, instead of one per large job.
    bool one_parallel_region = true;
};

/// The plan cache is consulted at the end of each call, and at each read of a value during a call.
struct CompileStats {
    std::size_t hits = 0;    ///< lookups that found a plan
    std::size_t misses = 0;  ///< lookups that found none
    std::size_t plans = 0;   ///< the number of plans in the cache
};

namespace detail {
std::shared_ptr<PlanCache> make_plan_cache(const CompileOptions& options);
CompileStats get_stats(const PlanCache& cache);
std::string describe_latest_plan(const PlanCache& cache);
}  // namespace detail

/// The result of `compile`. Copies share their plans. It is as thread-safe as the function that it wraps.
template <class Function>
class Compiled {
public:
    Compiled(Function function, const CompileOptions& options)
        : function_(std::move(function)), cache_(detail::make_plan_cache(options)) {}

    template <class... Arguments>
    std::invoke_result_t<Function&, Arguments...> operator()(Arguments&&... arguments) const {
        return detail::TraceScope(*cache_).run(
            [&]() -> decltype(auto) { return std::invoke(function_, std::forward<Arguments>(arguments)...); });
    }

    /// The plan cache's hits and misses so far.
    CompileStats stats() const { return detail::get_stats(*cache_); }
    /// The plan that ran last, one job per line. A list of instructions gets a plan when it occurs a second time.
    std::string plan() const { return detail::describe_latest_plan(*cache_); }

    /// Prints `plan()`.
    friend std::ostream& operator<<(std::ostream& out, const Compiled& compiled) { return out << compiled.plan(); }

private:
    mutable Function function_;
    std::shared_ptr<detail::PlanCache> cache_;
};

/// A faster version of `function`, with bitwise identical results.
///
/// Each call runs the C++ code as written, but ops are only appended to a trace. The trace runs, through a cached
/// plan, at the end of the call or when a value is read. So branches, constants and shapes may change between calls.
/// If memory runs out, Variables are rolled back to their values at the start of the call, or at its latest read.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {}) {
    return {std::move(function), options};
}

}  // namespace xg
