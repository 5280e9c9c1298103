#pragma once

#include <xgrad/autodiff/backend/executable.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/compile/graph.hpp>

namespace xg::detail {

/// How to run a program: a backend's executable, and where the address of each slot comes from.
/// It holds no values and no working memory, so threads can share it.
struct Plan {
    struct Temporary {
        int slot;
        Index offset;  ///< in the arena
    };
    struct Output {
        int slot;
        /// The input whose memory it reuses if only the trace refers to that memory, or `no_slot`.
        int overwritten_slot;
        std::vector<int> aliases;  ///< all the inputs in that memory
    };
    struct View {
        int slot;
        int base_slot;
    };

    std::unique_ptr<Executable> executable;
    int slot_count = 0;
    std::vector<int> inputs;
    std::vector<Temporary> temporaries;
    std::vector<Output> outputs;  ///< the computed values that outlive the run
    std::vector<View> slices;     ///< views whose offset is read on each run
    std::vector<View> live_views;
    Index arena_size = 0;  ///< in bytes
    /// Estimates of the peak memory of a run, and of the same ops without a plan. Both omit inputs with other owners.
    Index peak_bytes = 0;
    Index eager_peak_bytes = 0;
    std::vector<std::string> job_descriptions;
};

/// Runs the passes that `options` enables, and has the backend of the graph's device lower the result.
Plan make_plan(Graph graph, const CompileOptions& options);

/// Computes the live values of `trace`, whose program must be the one that `plan` was made from.
void run_plan(const Plan& plan, Trace& trace);

/// A summary line, and then one line per job.
std::string describe_plan(const Plan& plan);

}  // namespace xg::detail
