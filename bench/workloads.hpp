// xgrad's implementations of the workloads in peers/. They use only the public API.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// The number of batches that a training workload cycles through.
inline constexpr int batch_count = 16;

/// Runs the step with the given index.
using Step = std::function<void(int)>;

struct Workload {
    std::string name;
    std::string mode;
    /// Builds the model and data, which is not timed.
    std::function<Step()> make_step;
    /// Floating-point operations per step, or 0 if they are not counted.
    double flops = 0;
    /// Greater than 1 if one call of the Step is a complete training run.
    int steps_per_call = 1;
};

/// Returns all workloads, starting with the MLPs in the file $WORKLOADS or, by default, in peers/workloads.json.
std::vector<Workload> make_workloads();

/// Returns the workloads that run `xg::train::fit` on table-ae and image-ae.
std::vector<Workload> make_fit_workloads();

/// Returns a loop of only fused multiply-adds on every thread, which is an upper bound on matmul throughput.
Workload make_fma_peak_workload();

}  // namespace bench
