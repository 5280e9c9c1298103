// The `Backend` for NVIDIA GPUs.
#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/cuda/eager.hpp>
#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/cuda/lowering.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>

#include <algorithm>

namespace xg::detail {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
public:
    /// Lowering runs NVRTC, which is too slow for auto-fusion. A first call would otherwise compile each eager kernel.
    constexpr CudaBackend()
        : Backend({.buffer_alignment = device_alignment,
                   .matmul_adds_bias = false,
                   .lowers_on_first_call = true,
                   .allows_auto_fusion = false}) {}

    std::string get_device_name() const override { return get_cuda_context().device_name; }
    void synchronize() const override { synchronize_stream(); }
    bool supports_bf16() const override { return true; }

    Ref<Storage> allocate(Index size) const override { return allocate_device_storage(size); }
    void copy_from_host(std::byte* destination, const std::byte* source, Index size) const override {
        upload(destination, source, size);
    }
    void copy_to_host(std::byte* destination, const std::byte* source, Index size) const override {
        download(destination, source, size);
    }
    MemoryUsage get_memory_usage() const override { return get_device_pool_usage(); }
    Index get_free_memory() const override { return get_allocatable_size(); }
    void release_memory() const override { release_idle_memory(); }

    bool supports(Op op, const PackedParams& params) const override { return has_kernel(op, params); }
    void run(const KernelCall& call) const override { run_eagerly({&call, 1}); }
    void run_all(std::span<const KernelCall> calls) const override { run_eagerly(calls); }
    std::unique_ptr<Executable> lower(Graph& graph, const CompileOptions& options, Plan& plan) const override {
        return lower_graph(graph, options, plan);
    }

    /// The entire axis if a block can hold it in registers, and otherwise runs short enough to occupy the GPU.
    Index choose_reduction_run_length(Index /*outer_size*/, Index length, Index inner_size,
                                      bool /*is_first_pass*/) const override {
        if (length <= (inner_size == 1 ? 4096 : 1024)) return length;
        return inner_size == 1 ? 2048 : 64;
    }

    bool should_reduce_columns_first(Index /*row_count*/, Index /*column_count*/) const override { return false; }

    /// The matmul kernel splits K within each block.
    int choose_split_k_count(const Shape& /*output_shape*/, Index /*inner_size*/, bool /*transpose_a*/) const override {
        return 1;
    }

    /// A thread computes one weight's gradient for one chunk, so this aims at 2^20 threads.
    Index choose_conv_chunk_count(const Shape& output_shape, const Shape& weight_shape) const override {
        return std::clamp<Index>((1 << 20) / weight_shape.numel(), 1, output_shape[0]);
    }
};

constexpr CudaBackend cuda_backend;

}  // namespace
}  // namespace cuda

constinit const Backend* const accelerator_backend = &cuda::cuda_backend;

}  // namespace xg::detail
