#pragma once

#include <xgrad/autodiff/cpu/kernels/loop_types.hpp>

namespace xg::detail::cpu {

/// The kernels for a matmul or convolution with M = `row_count`, N = `column_count` and K = `inner_size`.
const GemmKernels& select_gemm_kernels(DType dtype, bool allow_bf16, Index row_count, Index column_count,
                                       Index inner_size);

/// The destination of `GemmKernels::pack_bf16_pairs` in `memory`, with the same memory order as `a`.
inline Block make_bf16_pair_block(const Block& a, Index row_count, Index inner_size, std::byte* memory) {
    return a.column_stride == 1 ? Block{memory, divide_up(inner_size, 2), 1} : Block{memory, 1, row_count};
}

/// Rounds `column_count` up to the loop's column granularity, which is a power of two.
inline Index get_padded_width(const Loop& loop, Index column_count) {
    return (column_count + loop.column_granularity - 1) & -loop.column_granularity;
}

/// Sets the loop's tile size, the K size of its matmul's panels, and whether the matmul prefetches.
void choose_matmul_tile(Loop& loop, int local_tile_count);

/// The scratch memory that `run_matmul` needs, in bytes.
Index get_matmul_workspace_size(const Loop& loop, const LoopMatmul& matmul);

/// Packs all columns of B into the cached panels, which must be outside scratch memory.
void pack_panels(const Loop& loop, const LoopMatmul& matmul, std::byte* const* addresses);

/// Computes a rectangle of the loop's matmul, and runs the loop's steps on each finished tile.
void run_matmul(LoopCursor& cursor, const LoopMatmul& matmul, Index plane, IndexRange rows, IndexRange columns);

}  // namespace xg::detail::cpu
