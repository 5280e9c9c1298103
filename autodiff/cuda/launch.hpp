#pragma once

#include <xgrad/autodiff/cuda/arguments.hpp>
#include <xgrad/autodiff/cuda/compiler.hpp>

namespace xg::detail::cuda {

/// One kernel launch with its arguments. It runs several independent jobs, each on its own range of blocks.
class Launch {
public:
    /// Packs independent jobs into as few launches as possible. Nothing is compiled yet.
    static std::vector<Launch> from_jobs(std::span<const Job> jobs, SizeMode size_mode);

    Kernel& kernel() const { return *kernel_; }
    /// Computes the arguments from an address table, and returns whether any has changed.
    bool bind_arguments(std::span<std::byte* const> addresses);
    /// `overlaps_previous` enables programmatic dependent launch, on GPUs that have it.
    void enqueue(cudaStream_t stream, bool overlaps_previous = false);
    /// Sets the arguments of `node`, which is this launch as captured in `graph`.
    void update_graph_node(cudaGraphExec_t graph, cudaGraphNode_t node);

private:
    Launch(std::shared_ptr<Kernel> kernel, Index block_count, const std::vector<ArgumentSource>& argument_sources);

    std::shared_ptr<Kernel> kernel_;
    unsigned block_count_;
    std::vector<ArgumentSource> argument_sources_;
    std::vector<Index> arguments_;
};

}  // namespace xg::detail::cuda
