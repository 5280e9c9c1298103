#pragma once

#include <xgrad/autodiff/cuda/input_staging.hpp>
#include <xgrad/autodiff/cuda/stage.hpp>

namespace xg::detail::cuda {

/// A plan's stages as one CUDA graph. Before each launch, the kernel nodes whose arguments have changed are updated.
/// cuBLAS's nodes cannot be, so a new address of a cuBLAS operand causes a new capture.
class CudaGraph {
public:
    /// Compiles the kernels in parallel.
    CudaGraph(std::vector<Stage> stages, InputStaging input_staging);

    /// Enqueues the graph with the operands in an address table. It is thread-safe.
    void launch(std::span<std::byte* const> addresses);

private:
    /// It ignores errors, which a destructor cannot report.
    struct HandleDeleter {
        void operator()(cudaGraph_t graph) const;
        void operator()(cudaGraphExec_t graph) const;
    };
    template <class Handle>
    using UniqueHandle = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter>;

    /// What identifies the nodes that cuBLAS adds for one matmul.
    struct MatmulSignature {
        bool operator==(const MatmulSignature&) const = default;

        std::size_t node_count;
        std::array<int, 3> alignments;
    };

    struct Capture {
        UniqueHandle<cudaGraph_t> graph;
        std::vector<cudaGraphNode_t> launch_nodes;  ///< one per `Launch`, in order
        std::vector<MatmulSignature> matmul_signatures;
    };

    Capture capture_graph();
    void record_stages(Capture& capture);
    void recapture_graph();

    std::vector<Stage> stages_;
    InputStaging input_staging_;
    Capture instantiated_capture_;  // its node handles identify the nodes of `executable_graph_`
    UniqueHandle<cudaGraphExec_t> executable_graph_;
    bool is_up_to_date_ = false;  // whether `executable_graph_` has the arguments that `stages_` were last bound to
};

/// The number of graph captures in this process so far, for tests.
Index get_capture_count();

}  // namespace xg::detail::cuda
