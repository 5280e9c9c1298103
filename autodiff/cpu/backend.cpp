#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/cpu/eager.hpp>
#include <xgrad/autodiff/cpu/kernels/iteration_space.hpp>
#include <xgrad/autodiff/cpu/lowering/executable.hpp>

#include <cstring>
#include <limits>

namespace xg::detail {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
public:
    constexpr CpuBackend()
        : Backend({.buffer_alignment = block_alignment,
                   .matmul_adds_bias = true,
                   .lowers_on_first_call = false,
                   .allows_auto_fusion = true}) {}

    std::string get_device_name() const override { return "CPU"; }
    void synchronize() const override {}
    bool supports_bf16() const override { return get_kernel_table().bf16_gemm.multiply != nullptr; }

    Ref<Storage> allocate(Index size) const override { return make_host_storage(size); }
    void copy_from_host(std::byte* destination, const std::byte* source, Index size) const override {
        std::memcpy(destination, source, static_cast<std::size_t>(size));
    }
    void copy_to_host(std::byte* destination, const std::byte* source, Index size) const override {
        copy_from_host(destination, source, size);
    }
    MemoryUsage get_memory_usage() const override { return get_pool_usage(); }
    /// Virtual memory sets no limit that can be queried.
    Index get_free_memory() const override { return std::numeric_limits<Index>::max(); }
    void release_memory() const override { release_pool(); }

    /// A primitive without a CPU kernel is a compile error.
    bool supports(Op /*op*/, const PackedParams& /*params*/) const override { return true; }
    void run(const KernelCall& call) const override { run_call(call); }
    void run_all(std::span<const KernelCall> calls) const override { run_elementwise_calls(calls); }
    std::unique_ptr<Executable> lower(Graph& graph, const CompileOptions& options, Plan& plan) const override {
        return lower_graph(graph, options, plan);
    }

    Index choose_reduction_run_length(Index outer_size, Index length, Index inner_size,
                                      bool is_first_pass) const override {
        const Index run_length = get_reduction_run_length(inner_size);
        const bool has_few_rows = !is_first_pass && length <= run_length && outer_size == 1 && inner_size > 1;
        return has_few_rows ? reduce_all_rows : run_length;
    }

    /// A reduction down the columns can be fused into the matmul that computes them.
    bool should_reduce_columns_first(Index row_count, Index column_count) const override {
        return row_count >= 32 && column_count >= 32 && row_count * column_count > get_reduction_run_length(1);
    }

    /// With a split, each thread sums over the rows of B that are in its own cache.
    int choose_split_k_count(const Shape& output_shape, Index inner_size, bool transpose_a) const override {
        // With `transpose_a`, K is the batch of a weight's gradient. Otherwise only few rows times a large weight gain.
        constexpr Index max_row_count = 16;
        constexpr Index min_weight_size = Index{1} << 18;
        const Index row_count = output_shape[0];
        const Index column_count = output_shape[1];
        if (!transpose_a && (row_count > max_row_count || inner_size * column_count < min_weight_size)) return 1;
        constexpr int max_count = 16;
        constexpr Index min_chunk_size = 128;
        // Exchanging the partial sums between cores must cost less than exchanging the operands would.
        const auto is_profitable = [&](int count) {
            return inner_size % count == 0 && inner_size / count >= min_chunk_size &&
                   count * output_shape.numel() <= inner_size * (row_count + column_count) / 2;
        };
        int count = 1;
        while (count < max_count && is_profitable(2 * count) && (count == 1 || inner_size / count > 4 * min_chunk_size))
            count *= 2;
        return output_shape.numel() > 1 ? count : 1;
    }

    /// With several chunks, each thread reads only its own images.
    Index choose_conv_chunk_count(const Shape& output_shape, const Shape& /*weight_shape*/) const override {
        constexpr Index max_count = 8;
        constexpr Index min_inner_size = 1024;
        const Index inner_size = output_shape.numel() / output_shape[1];
        const Index count = std::clamp<Index>(inner_size / min_inner_size, 1, std::min(output_shape[0], max_count));
        return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(count)));
    }
};

constexpr CpuBackend backend;

}  // namespace
}  // namespace cpu

constinit const Backend* const host_backend = &cpu::backend;

}  // namespace xg::detail
