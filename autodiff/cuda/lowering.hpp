// Lowers a graph to stages. Operations are fused into jobs, and each job runs in the earliest possible stage.
#pragma once

#include <xgrad/autodiff/compile/plan.hpp>
#include <xgrad/autodiff/cuda/stage.hpp>

namespace xg::detail::cuda {

/// Sets the temporaries, arena size and job descriptions of `plan`. It compiles nothing, and needs no GPU.
/// Scratch buffers use address slot `graph.values.count()`, which must hold the arena's address.
std::vector<Stage> lower_to_stages(const Graph& graph, const CompileOptions& options, Plan& plan);

/// The same, compiled into a CUDA graph.
std::unique_ptr<Executable> lower_graph(const Graph& graph, const CompileOptions& options, Plan& plan);

}  // namespace xg::detail::cuda
