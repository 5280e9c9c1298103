#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/compile/passes/arena.hpp>
#include <xgrad/autodiff/compile/passes/buffers.hpp>
#include <xgrad/autodiff/compile/passes/live_bytes.hpp>

namespace xg::detail {
namespace {

/// The arena blocks that a plan's temporaries need. An output that overwrites an input continues the input's block.
class BlockFinder {
public:
    BlockFinder(const Graph& graph, const IndexedVector<FusionGroup>& groups, const IndexedVector<char>& is_local,
                bool reuse_buffers)
        : block_indices(graph.values.size(), no_slot),
          graph_(graph),
          last_groups_(graph.values.size(), no_slot),
          last_read_counts_(graph.values.size(), 0) {
        for (int group = 0; group < groups.count(); ++group) {
            for (const int index : groups[group].operations) count_accesses(graph.operations[index], group);
        }
        const IndexedVector<char> is_live_base = graph.find_live_bases();
        const Index alignment = get_backend(graph.device).traits().buffer_alignment;
        for (int group = 0; group < groups.count(); ++group) {
            for (const int index : groups[group].operations) {
                const Graph::Operation& operation = graph.operations[index];
                for (const int output_slot : operation.outputs()) {
                    const int slot = graph.get_storage_slot(output_slot);
                    if (is_local[slot] != 0 || is_live_base[slot] != 0 || block_indices[slot] != no_slot) continue;
                    int block = reuse_buffers && slot == output_slot ? find_reusable_block(operation, group) : no_slot;
                    if (block == no_slot) {
                        block = blocks.count();
                        const Index size = std::max<Index>(graph.values[slot].layout.bytes(), 1);
                        blocks.push_back({round_up(size, alignment), group, group});
                    }
                    block_indices[slot] = block;
                    blocks[block].last_group = reuse_buffers ? last_groups_[slot] : groups.count();
                }
            }
        }
    }

    IndexedVector<ArenaBlock> blocks;
    IndexedVector<int> block_indices;  ///< by storage slot; `no_slot` for a value outside the arena

private:
    void count_accesses(const Graph::Operation& operation, int group) {
        for (std::size_t i = 0; i < operation.operands.size(); ++i) {
            const int slot = graph_.get_storage_slot(operation.operands[i]);
            if (std::exchange(last_groups_[slot], group) != group) last_read_counts_[slot] = 0;
            if (i < operation.input_count) ++last_read_counts_[slot];
        }
    }

    /// The block of an input that the output of `operation` can overwrite element for element, or `no_slot`.
    int find_reusable_block(const Graph::Operation& operation, int group) const {
        if (get_primitive(operation.op).kind != PrimitiveKind::elementwise || operation.outputs().size() != 1)
            return no_slot;
        const Layout& layout = graph_.values[operation.outputs()[0]].layout;
        for (const int slot : operation.inputs()) {
            const Graph::Value& input = graph_.values[slot];
            const int base_slot = input.base_slot;
            const bool has_same_layout = input.layout.contiguous && input.layout.dtype == layout.dtype &&
                                         input.layout.element_count == layout.element_count &&
                                         graph_.values[base_slot].layout.element_count == layout.element_count;
            if (has_same_layout && block_indices[base_slot] != no_slot && last_groups_[base_slot] == group &&
                last_read_counts_[base_slot] == 1)
                return block_indices[base_slot];
        }
        return no_slot;
    }

    const Graph& graph_;
    IndexedVector<int> last_groups_;       // by storage slot
    IndexedVector<int> last_read_counts_;  // the reads in that group
};

}  // namespace

BufferAssignment assign_buffers(const Graph& graph, const IndexedVector<FusionGroup>& groups,
                                const IndexedVector<char>& is_local, bool reuse_buffers, Plan& plan) {
    const BlockFinder finder(graph, groups, is_local, reuse_buffers);
    BufferAssignment assignment{IndexedVector<Index>(graph.values.size(), no_slot)};
    ArenaLayout arena = lay_out_by_size(finder.blocks);
    constexpr int max_percent = 130;
    if (arena.size > std::max(compute_arena_budget(graph, max_percent), negligible_bytes)) {
        ArenaLayout compact_arena = lay_out_compactly(finder.blocks);
        assignment.has_partial_overlaps = compact_arena.size < arena.size - arena.size / 16;
        if (assignment.has_partial_overlaps) arena = std::move(compact_arena);
    }
    plan.arena_size = arena.size;

    // The id of a buffer is its value's slot or, in the arena, the slot count plus the block's offset.
    for (int slot = 0; slot < graph.values.count(); ++slot) {
        const Graph::Value& value = graph.values[slot];
        if (value.base_slot != slot || is_local[slot] != 0) continue;
        Index& buffer_id = assignment.buffer_ids[slot];
        buffer_id = value.overwritten_slot != no_slot ? graph.get_base_slot(value.overwritten_slot) : slot;
        if (const int block = finder.block_indices[graph.get_storage_slot(slot)]; block != no_slot) {
            plan.temporaries.push_back({slot, arena.offsets[block] + value.offset});
            buffer_id = graph.values.count() + (assignment.has_partial_overlaps ? 0 : arena.offsets[block]);
        }
    }
    return assignment;
}

}  // namespace xg::detail
