#include <xgrad/autodiff/cuda/kernel_registry.hpp>
#include <xgrad/autodiff/cuda/standalone.hpp>
#include <xgrad/autodiff/primitives/all.hpp>

#include <algorithm>

namespace xg::detail::cuda {
namespace {

using namespace primitives;

constexpr KernelInfo registered_kernels[]{
    {op_id<Polygamma>, "polygamma.cuh"},
    {op_id<Matmul>, "matmul.cuh"},
    {op_id<Cat>},  // make_unfused_jobs turns it into copies
    {.op = op_id<Iota>, .emit_element = emit_iota_element},
    {.op = op_id<Gather>, .emit_element = emit_gather_element},
    {.op = op_id<Random>, .header = "random.cuh", .emit_element = emit_random_element},
    {.op = op_id<SliceBackward>, .header = "scatter.cuh", .emit_element = emit_slice_backward_element},
    {op_id<ScatterAdd>, "scatter.cuh", {}, emit_scatter_add_element, emit_scatter_add_block},
    {.op = op_id<Cumsum>, .header = "scan.cuh", .emit_block = emit_cumsum_block},
    {.op = op_id<ArgExtreme>, .header = "scan.cuh", .emit_block = emit_arg_extreme_block},
    {op_id<Cholesky>, "linalg.cuh", "cholesky", nullptr, emit_linalg_block},
    {op_id<SolveTriangular>, "linalg.cuh", "solve_triangular", nullptr, emit_linalg_block},
    {op_id<Solve>, "linalg.cuh", "solve", nullptr, emit_linalg_block},
    {op_id<Logdet>, "linalg.cuh", "logdet", nullptr, emit_linalg_block},
    {op_id<Conv>, "windows.cuh", "conv", emit_window_element},
    {op_id<ConvBackwardInput>, "windows.cuh", "conv_backward_input", emit_window_element},
    {op_id<ConvBackwardWeight>, "windows.cuh", "conv_backward_weight", emit_window_element},
    {op_id<MaxPool>, "windows.cuh", "max_pool", emit_window_element},
    {op_id<MaxPoolBackward>, "windows.cuh", "max_pool_backward", emit_window_element},
    {op_id<SumPool>, "windows.cuh", "sum_pool", emit_window_element},
    {op_id<SumPoolBackward>, "windows.cuh", "sum_pool_backward", emit_window_element},
};

/// The primitives that deliberately have no CUDA kernel. Running one on the GPU throws.
constexpr std::initializer_list<Op> unsupported_ops{};

template <class P>
consteval KernelInfo find_kernel_info() {
    constexpr const KernelInfo* entry = std::ranges::find(registered_kernels, op_id<P>, &KernelInfo::op);
    constexpr bool is_registered = entry != std::end(registered_kernels);
    static_assert(
        P::kind != PrimitiveKind::standalone || is_registered || std::ranges::contains(unsupported_ops, op_id<P>),
        "add the primitive to registered_kernels or to unsupported_ops");
    return is_registered ? *entry : KernelInfo{op_id<P>};
}

template <class... Primitives>
consteval auto make_kernel_table(TypeList<Primitives...> /*list*/) {
    return std::array{find_kernel_info<Primitives>()...};
}

constexpr auto kernel_info_table = make_kernel_table(List());

}  // namespace

const KernelInfo& get_kernel_info(Op op) { return kernel_info_table[std::to_underlying(op)]; }

bool has_kernel(Op op, const PackedParams& params) {
    if (op == op_id<Random>) return params.as<RandomParams>().distribution != Distribution::permutation;
    return !std::ranges::contains(unsupported_ops, op);
}

bool is_computed_per_element(const Step& step) {
    if (!step.is<ScatterAdd>()) return get_kernel_info(step.op).emit_element != nullptr;
    // Per element, each output element reads all indices of its sequence.
    constexpr Index max_index_count = 8;
    return step.get_layout(1).shape[step.params.as<AxisParams>().axis] <= max_index_count;
}

}  // namespace xg::detail::cuda
