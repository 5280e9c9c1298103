// The iteration space of an instruction: a batch of planes, each with rows and columns.
#pragma once

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>
#include <xgrad/autodiff/ir/call.hpp>
#include <xgrad/autodiff/ir/strided_iteration.hpp>

namespace xg::detail::cpu {

/// The strides of one operand in an iteration space, in elements.
struct OperandStrides {
    Index row_stride;
    Index column_stride;
    Strides plane_strides{};  ///< one per axis of `IterationSpace::planes`
};

/// The indices that an instruction iterates over, coalesced into as few axes as the operands' strides allow.
struct IterationSpace {
    Index numel() const { return planes.numel() * row_count * column_count; }
    /// Whether the space is one-dimensional, so that it can be reshaped to any number of rows.
    bool is_flat() const { return row_count == 1 && planes.empty(); }

    Shape planes;
    Index row_count = 1;
    Index column_count = 1;
    PoolVector<OperandStrides> operand_strides;  ///< one per operand
};

/// Like `coalesce_axes`, but an axis along which a transposed operand is contiguous comes second to last, so that its
/// tiles can be transposed in registers.
CoalescedAxes coalesce_tiled_axes(const Shape& shape, std::span<const Strides> strides);

/// `call` must be an elementwise op, a reduction or a matmul. An elementwise op iterates over its output. A reduction
/// iterates over its input, and its output strides are per run. A matmul iterates over its output; A's strides are over
/// (M, K) and B's over (K, N).
IterationSpace make_iteration_space(const KernelCall& call);

/// The number of indices that one reduction pass combines, given `inner_size` elements after the reduced axis.
Index get_reduction_run_length(Index inner_size);
/// Whether a reduction is within each row, rather than across rows.
inline bool is_row_reduction(const KernelCall& call) { return call.params.as<ReducePassParams>().inner_size == 1; }
/// Whether a reduction combines a few rows into one. Its space is then the output row, so that elementwise ops can be
/// fused after it.
inline bool reduces_all_rows(const KernelCall& call) {
    return call.params.as<ReducePassParams>().run_length == reduce_all_rows;
}
/// The K dimension of a matmul, or of each chunk with split-K.
Index get_inner_size(const KernelCall& call);
/// Whether a matmul with one output column is computed as its transpose, to fill vectors. B is then the left operand.
bool is_transposed_matmul(const KernelCall& call);

/// The offset of the plane with flat index `plane`, in the units of `strides`.
inline Index compute_plane_offset(const Shape& planes, const Strides& strides, Index plane) {
    Index offset = 0;
    for (int axis = planes.size() - 1; axis >= 0; --axis) {
        offset += plane % planes[axis] * strides[axis];
        plane /= planes[axis];
    }
    return offset;
}

}  // namespace xg::detail::cpu
