// Computes the inputs of a `cat` directly into its output, which saves the copy.
#include <xgrad/autodiff/cpu/lowering/passes.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>

namespace xg::detail::cpu {
namespace {

constexpr Op cat_op = op_id<primitives::Cat>;

/// Whether `operation` can read or write the matrix `layout` with a row stride larger than its width.
bool supports_row_stride(const Graph& graph, const FusionGroup& group, const Graph::Operation& operation,
                         const Layout& layout, bool is_output) {
    const PrimitiveInfo& primitive = get_primitive(operation.op);
    if (operation.op == cat_op) return true;
    if (primitive.kind == PrimitiveKind::matmul) return !is_output;
    if (primitive.kind != PrimitiveKind::elementwise || primitive.has_coefficients) return false;
    if (group.operations.size() == 1) return true;
    return graph.values[operation.outputs().front()].layout.shape == layout.shape &&
           layout.shape == Shape{group.row_count, group.column_count};
}

/// For each slot, whether it is a temporary matrix that all its users can access as a slice of a wider matrix.
IndexedVector<char> find_movable_values(const Graph& graph, const IndexedVector<FusionGroup>& groups) {
    constexpr Index min_column_count = 16;  // narrower rows are faster when contiguous
    IndexedVector<char> movable = graph.find_live_bases();
    for (int slot = 0; slot < graph.values.count(); ++slot) {
        const Graph::Value& value = graph.values[slot];
        const Shape& shape = value.layout.shape;
        movable[slot] = static_cast<char>(movable[slot] == 0 && value.role == Graph::Role::computed &&
                                          shape.size() == 2 && shape[0] > 0 && shape[1] >= min_column_count);
    }
    for (const FusionGroup& group : groups) {
        for (const int index : group.operations) {
            const Graph::Operation& operation = graph.operations[index];
            for (std::size_t i = 0; i < operation.operands.size(); ++i) {
                const Graph::Value& operand = graph.values[operation.operands[i]];
                char& can_move = movable[operand.base_slot];
                can_move = static_cast<char>(
                    can_move != 0 && operand.role != Graph::Role::slice &&
                    operand.layout == graph.values[operand.base_slot].layout &&
                    supports_row_stride(graph, group, operation, operand.layout, i >= operation.input_count));
            }
        }
    }
    return movable;
}

/// Makes each movable input of `cat` a slice of the output. Returns whether all inputs were moved.
bool move_inputs_into_output(Graph& graph, const Graph::Operation& cat, IndexedVector<char>& movable) {
    const int output_slot = cat.outputs().front();
    const Graph::Value& output = graph.values[output_slot];
    const Index axis = cat.params.as<AxisParams>().axis;
    Index offset = output.offset;
    bool moved_all = true;
    for (const int slot : cat.inputs()) {
        if (std::exchange(movable[graph.get_base_slot(slot)], 0) != 0) {
            Graph::Value& input = graph.values[graph.get_base_slot(slot)];
            input.layout = Layout(input.layout.shape, output.layout.strides, input.layout.dtype);
            input.parent_slot = graph.get_storage_slot(output_slot);
            input.offset = offset;
        } else {
            moved_all = false;
        }
        offset +=
            graph.values[slot].layout.shape[axis] * output.layout.strides[axis] * get_dtype_size(output.layout.dtype);
    }
    return moved_all;
}

}  // namespace

void elide_concats(Graph& graph, IndexedVector<FusionGroup>& groups) {
    const IndexedVector<char> is_live = graph.find_live_bases();
    IndexedVector<char> movable = find_movable_values(graph, groups);
    // In reverse order, so that a nested `cat` has its final location before its inputs are moved into it.
    for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
        const Graph::Operation& operation = graph.operations[group->operations.front()];
        if (operation.op != cat_op || is_live[operation.outputs().front()] != 0) continue;
        if (move_inputs_into_output(graph, operation, movable)) group->operations.clear();
    }
    std::erase_if(groups, [](const FusionGroup& group) { return group.operations.empty(); });
    for (Graph::Value& value : graph.values) {
        const Graph::Value& base = graph.values[value.base_slot];
        if (value.role == Graph::Role::view && base.parent_slot != no_slot) value.layout = base.layout;
    }
}

}  // namespace xg::detail::cpu
