// Decides which operations can be fused into one CPU loop.
#include <xgrad/autodiff/compile/passes/fusion.hpp>
#include <xgrad/autodiff/cpu/kernels/iteration_space.hpp>
#include <xgrad/autodiff/cpu/lowering/passes.hpp>

namespace xg::detail::cpu {
namespace {

/// The requirements that a group of operations places on its loop.
struct FusionConstraints {
    /// Empty for an operation that cannot be fused.
    static std::optional<FusionConstraints> from_call(const KernelCall& call, const IterationSpace& space);

    /// The constraints of one loop for both groups, or empty if they are incompatible.
    std::optional<FusionConstraints> merge(const FusionConstraints& other) const;
    /// Groups with rows merge first, because they determine how a flat group is reshaped.
    int get_priority() const { return is_flat ? 0 : 1; }

    Index row_count;
    Index column_count;
    /// Whether the space is one row of `column_count` elements, which can be reshaped to match another group.
    bool is_flat = false;
    int matmul_count = 0;
    int operation_count = 1;
    bool reduces_rows = false;
    bool reduces_columns = false;
    bool has_per_row_steps = false;
};

PrimitiveKind get_kind(const KernelCall& call) { return get_primitive(call.op).kind; }

/// Whether tiles of an efficient size can satisfy all of `constraints`.
bool is_feasible(const FusionConstraints& constraints) {
    constexpr int max_operation_count = 2048;
    if (constraints.operation_count > max_operation_count || constraints.matmul_count > 1) return false;
    if (constraints.matmul_count == 1)
        return !constraints.reduces_rows && !constraints.has_per_row_steps;  // matmul tiles are narrow
    const Index max_row_length = get_reduction_run_length(1);
    if (constraints.reduces_columns && (constraints.reduces_rows || constraints.has_per_row_steps))
        return constraints.column_count <= max_row_length / 4;
    return !constraints.has_per_row_steps || constraints.column_count <= max_row_length;
}

std::optional<FusionConstraints> FusionConstraints::from_call(const KernelCall& call, const IterationSpace& space) {
    if (!space.planes.empty()) return std::nullopt;
    const PrimitiveKind kind = get_kind(call);
    return FusionConstraints{
        .row_count = space.row_count,
        .column_count = space.column_count,
        .is_flat = kind == PrimitiveKind::elementwise && space.is_flat(),
        .matmul_count = kind == PrimitiveKind::matmul ? 1 : 0,
        .reduces_rows = kind == PrimitiveKind::reduce && is_row_reduction(call),
        .reduces_columns = kind == PrimitiveKind::reduce && !is_row_reduction(call) && !reduces_all_rows(call)};
}

std::optional<FusionConstraints> FusionConstraints::merge(const FusionConstraints& other) const {
    if (is_flat && !other.is_flat) return other.merge(*this);
    FusionConstraints merged = *this;
    if (other.is_flat && other.column_count != row_count * column_count) {
        if (other.column_count != row_count || row_count == 1) return std::nullopt;
        merged.has_per_row_steps = true;
    }
    if (!other.is_flat && (other.row_count != row_count || other.column_count != column_count)) return std::nullopt;
    merged.matmul_count += other.matmul_count;
    merged.operation_count += other.operation_count;
    merged.reduces_rows |= other.reduces_rows;
    merged.reduces_columns |= other.reduces_columns;
    merged.has_per_row_steps |= other.has_per_row_steps;
    return is_feasible(merged) ? std::optional(merged) : std::nullopt;
}

bool completes_tiles(const KernelCall& call, const IterationSpace& space) {
    if (get_kind(call) != PrimitiveKind::reduce || reduces_all_rows(call)) return true;
    return is_row_reduction(call) && call.output().layout->element_count == space.row_count && space.row_count > 1;
}

/// Whether each tile of the operation reads only the same tile of input `index`, which views all of a row-major value
/// of `element_count` elements.
bool reads_own_tile(const KernelCall& call, const IterationSpace& space, std::size_t index, Index element_count) {
    if (get_kind(call) == PrimitiveKind::matmul) return false;
    const OperandStrides& strides = space.operand_strides[index];
    const bool is_same_element = strides.column_stride == 1 &&
                                 (space.row_count == 1 || strides.row_stride == space.column_count) &&
                                 element_count == space.numel();
    const bool is_one_per_row =
        strides.column_stride == 0 && strides.row_stride == 1 && element_count == space.row_count;
    return is_same_element || is_one_per_row;
}

struct LoopRules {
    using Constraints = FusionConstraints;

    FusionInfo<FusionConstraints> analyze(int index, std::span<const int> producers) const {
        const Graph::Operation& operation = graph.operations[index];
        const UnboundCall call(graph, operation);
        if (get_kind(call) == PrimitiveKind::standalone || call.output().layout->element_count == 0) return {};
        const IterationSpace space = make_iteration_space(call);
        FusionInfo<FusionConstraints> info{FusionConstraints::from_call(call, space)};
        info.completes_tiles = info.constraints && completes_tiles(call, space) &&
                               (get_kind(call) == PrimitiveKind::matmul ? options.fuse_products : options.fuse_chains);
        for (std::size_t i = 0; i < producers.size(); ++i) {
            const Index element_count = graph.values[graph.get_base_slot(operation.operands[i])].layout.element_count;
            if (producers[i] != no_slot && reads_own_tile(call, space, i, element_count))
                info.same_tile_inputs |= 1U << i;
        }
        return info;
    }

    const Graph& graph;
    const CompileOptions& options;
};

}  // namespace

IndexedVector<FusionGroup> fuse_loops(const Graph& graph, const CompileOptions& options) {
    IndexedVector<FusionGroup> groups;
    for (auto& [operations, constraints, depth] : FusionPass(graph, LoopRules{graph, options}).schedule())
        groups.emplace_back(std::move(operations), constraints ? constraints->row_count : 1,
                            constraints ? constraints->column_count : 1);
    return groups;
}

}  // namespace xg::detail::cpu
