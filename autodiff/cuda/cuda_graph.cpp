#include <xgrad/autodiff/cuda/cuda_graph.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>

#include <future>

namespace xg::detail::cuda {
namespace {

using GraphNodes = std::vector<cudaGraphNode_t>;

std::atomic<Index> capture_count = 0;

/// Captures the work of `enqueue(stream)` with exactly these `dependencies`, and returns its final nodes.
GraphNodes capture_after(GraphNodes dependencies, const auto& enqueue) {
    auto* const stream = get_cuda_context().capture_stream;
    check_status(cudaStreamUpdateCaptureDependencies(stream, dependencies.data(), nullptr, dependencies.size(),
                                                     cudaStreamSetCaptureDependencies),
                 "capture a graph");
    enqueue(stream);
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* final_nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t node_count = 0;
    check_status(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &final_nodes, &edges, &node_count),
                 "capture a graph");
    return {final_nodes, final_nodes + node_count};
}

std::size_t count_captured_nodes() {
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    check_status(cudaStreamGetCaptureInfo(get_cuda_context().capture_stream, &status, nullptr, &graph),
                 "capture a graph");
    std::size_t node_count = 0;
    check_status(cudaGraphGetNodes(graph, nullptr, &node_count), "capture a graph");
    return node_count;
}

}  // namespace

Index get_capture_count() { return capture_count; }

void CudaGraph::HandleDeleter::operator()(cudaGraph_t graph) const {
    if (!is_process_exiting()) cudaGraphDestroy(graph);
}

void CudaGraph::HandleDeleter::operator()(cudaGraphExec_t graph) const {
    if (!is_process_exiting()) cudaGraphExecDestroy(graph);
}

CudaGraph::CudaGraph(std::vector<Stage> stages, InputStaging input_staging)
    : stages_(std::move(stages)), input_staging_(std::move(input_staging)) {
    std::vector<Kernel*> kernels;
    for (const Stage& stage : stages_) {
        for (const Launch& launch : stage.launches) kernels.push_back(&launch.kernel());
    }
    std::atomic<std::size_t> next_index = 0;
    const auto compile_kernels = [&] {
        for (std::size_t i = next_index++; i < kernels.size(); i = next_index++) kernels[i]->load_function();
    };
    std::vector<std::future<void>> workers(std::min(kernels.size(), static_cast<std::size_t>(get_num_threads())));
    for (std::future<void>& worker : workers) worker = std::async(std::launch::async, compile_kernels);

    const std::lock_guard lock(get_cuda_context().mutex);
    const DeviceGuard guard;
    for (Stage& stage : stages_) {
        for (std::size_t i = 0; i < stage.matmuls.size(); ++i)
            stage.matmuls[i].assign_workspace(i % CublasMatmul::workspace_count);
    }
    for (std::future<void>& worker : workers) worker.get();
}

void CudaGraph::record_stages(Capture& capture) {
    GraphNodes previous_stage;
    bool follows_single_kernel = false;
    for (Stage& stage : stages_) {
        // The final nodes of each parallel branch. Matmuls that share a workspace are chained in one branch.
        std::vector<GraphNodes> branches(std::min(stage.matmuls.size(), CublasMatmul::workspace_count), previous_stage);
        for (std::size_t i = 0; i < stage.matmuls.size(); ++i) {
            const CublasMatmul& matmul = stage.matmuls[i];
            GraphNodes& branch = branches[i % branches.size()];
            const std::size_t previous_node_count = count_captured_nodes();
            branch = capture_after(branch, [&](cudaStream_t stream) { matmul.enqueue(stream); });
            capture.matmul_signatures.push_back(
                {count_captured_nodes() - previous_node_count, matmul.get_alignments()});
        }
        for (Launch& launch : stage.launches) {
            branches.push_back(capture_after(
                previous_stage, [&](cudaStream_t stream) { launch.enqueue(stream, follows_single_kernel); }));
            capture.launch_nodes.push_back(branches.back().at(0));
        }
        previous_stage.clear();
        for (const GraphNodes& branch : branches) previous_stage.append_range(branch);
        follows_single_kernel = stage.matmuls.empty() && stage.launches.size() == 1;
    }
}

CudaGraph::Capture CudaGraph::capture_graph() {
    ++capture_count;
    auto* const stream = get_cuda_context().capture_stream;
    Capture capture;
    const auto end_capture = [&] {
        cudaGraph_t graph = nullptr;
        const cudaError_t status = cudaStreamEndCapture(stream, &graph);
        capture.graph.reset(graph);
        return status;
    };
    check_status(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "capture a graph");
    try {
        record_stages(capture);
    } catch (...) {
        end_capture();
        throw;
    }
    check_status(end_capture(), "capture a graph");
    return capture;
}

void CudaGraph::recapture_graph() {
    Capture capture = capture_graph();
    // cudaGraphExecUpdate pairs nodes by topology alone. If cuBLAS has selected other kernels, it can succeed and yet
    // pair one of `launch_nodes` with a cuBLAS node, which the next argument update would overwrite.
    if (executable_graph_ && capture.matmul_signatures == instantiated_capture_.matmul_signatures) {
        cudaGraphExecUpdateResultInfo result{};
        const cudaError_t status = cudaGraphExecUpdate(executable_graph_.get(), capture.graph.get(), &result);
        if (status != cudaErrorGraphExecUpdateFailure) return check_status(status, "update a graph");
        cudaGetLastError();
    }
    cudaGraphExec_t executable_graph = nullptr;
    check_status(cudaGraphInstantiate(&executable_graph, capture.graph.get()), "instantiate a graph");
    executable_graph_.reset(executable_graph);
    instantiated_capture_ = std::move(capture);
}

void CudaGraph::launch(std::span<std::byte* const> addresses) {
    if (stages_.empty()) return;
    const std::lock_guard lock(get_cuda_context().mutex);
    const DeviceGuard guard;
    const std::span matmul_addresses = input_staging_.stage_inputs(addresses);
    bool can_update_nodes = std::exchange(is_up_to_date_, false);
    for (Stage& stage : stages_) {
        for (CublasMatmul& matmul : stage.matmuls) can_update_nodes &= !matmul.bind_arguments(matmul_addresses);
    }
    std::size_t launch_index = 0;
    for (Stage& stage : stages_) {
        for (Launch& kernel_launch : stage.launches) {
            if (kernel_launch.bind_arguments(addresses) && can_update_nodes)
                kernel_launch.update_graph_node(executable_graph_.get(),
                                                instantiated_capture_.launch_nodes[launch_index]);
            ++launch_index;
        }
    }
    if (!can_update_nodes) recapture_graph();
    is_up_to_date_ = true;
    check_status(cudaGraphLaunch(executable_graph_.get(), get_cuda_context().stream), "launch a graph");
}

}  // namespace xg::detail::cuda
