#pragma once

#include <xgrad/autodiff/cpu/loop/loop.hpp>
#include <xgrad/autodiff/support/slot_map.hpp>

namespace xg::detail::cpu {

/// An operand of an instruction in a loop.
struct LoopOperand {
    int slot;  ///< an index into the address table
    /// Whether the value is produced and consumed within the loop, so that it needs only one tile of scratch memory.
    bool is_local = false;
};

/// Reads only the layouts of `call`, not its data.
TileKernel select_elementwise_kernel(const KernelCall& call);

/// Converts instructions to a loop's steps, chooses the tile size, and lays out the scratch memory.
class LoopBuilder {
public:
    LoopBuilder(const Shape& planes, Index row_count, Index column_count, std::size_t instruction_count = 1);

    /// `space` must be the loop's, except that an elementwise op's may be flat, with one element per element or per row
    /// of the loop. A matmul must be added first. Reads only the layouts of `call`.
    void add(const KernelCall& call, const IterationSpace& space, std::span<const LoopOperand> operands);
    Loop finish();

private:
    /// One operand of one step.
    struct Use {
        int slot;
        bool is_local;
        DType dtype;
        Index row_stride;  ///< as passed to the kernel; a local tile's depends on the tile width
        Index column_stride;
        Index per_row;  ///< how far the operand advances per row of the loop, in elements
        Index per_column;
        int row_shift = 0;
        int column_shift = 0;
        int plane_strides_index = -1;  ///< an index into `plane_strides_`

        bool operator==(const Use&) const = default;
    };
    struct PendingStep {
        Step step;
        int first_use;
        int input_count;
        int output_count;
        bool is_setup = false;
    };
    struct StagedOperand {
        Use original;
        Use copy;
        TileKernel kernel;
    };

    /// Maps a slot, which may be negative, to a nonzero key.
    static std::uint64_t to_slot_key(int slot) { return static_cast<std::uint64_t>(slot) * 2 + 1; }

    Use make_use(const LoopOperand& operand, DType dtype, const OperandStrides& strides);
    Use make_dense_temporary(DType dtype, Extent extent);
    bool is_dense(const Use& use) const { return use.column_stride == 1 && use.row_stride == loop_.column_count; }
    /// Adds a step that copies `use` to a contiguous tile, and returns the copy.
    Use stage_operand(const Use& use, Extent extent, TileKernel kernel = nullptr);
    void add_step(const Step& step, std::span<const Use> uses, std::size_t input_count);

    /// In a long chain of ops on a few elements, each local value is one full vector, so its kernel has no loop or
    /// mask.
    bool try_add_single_vector_op(const KernelCall& call, const IterationSpace& space,
                                  std::span<const LoopOperand> operands);
    void add_elementwise(const KernelCall& call, const IterationSpace& space, std::span<const LoopOperand> operands);
    void add_reduction(const KernelCall& call, const IterationSpace& space, std::span<const LoopOperand> operands);
    void add_matmul(const KernelCall& call, const IterationSpace& space, std::span<const LoopOperand> operands);

    /// Replaces the slots of local values with tile indices, reusing the tiles of dead values. Returns the tile count.
    int assign_local_tiles();
    void choose_tile(int local_tile_count);
    std::uint16_t bind(const Use& use, Index tile_bytes, bool is_written);

    Loop loop_;
    PoolVector<Use> uses_;  // the matmul's operands come first
    PoolVector<PendingStep> steps_;
    PoolVector<StagedOperand> staged_operands_;
    PoolVector<Strides> plane_strides_;
    bool is_long_chain_;
    detail::SlotMap full_vector_slots_{0};
    int next_temporary_ = -1;
    Index max_element_bytes_ = 1;
    bool needs_full_rows_ = false;
    bool has_transposed_operand_ = false;
};

}  // namespace xg::detail::cpu
