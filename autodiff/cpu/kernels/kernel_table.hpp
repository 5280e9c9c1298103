// The vector kernels, compiled from cpu/isa/ once per instruction set and selected at run time. They write only to the
// buffers that they are passed, and never throw.
#pragma once

#include <xgrad/autodiff/ir/primitive_list.hpp>

namespace xg::detail::cpu {

inline constexpr int max_operands = 10;

/// A strided 2-D view. Strides are in elements.
struct Block {
    std::byte* data;
    Index row_stride;
    Index column_stride;
};

struct Step;
/// Runs `step` on `row_count` by `column_count` elements of its blocks.
using TileKernel = void (*)(const Step& step, const Block* blocks, Index row_count, Index column_count);

/// Which part of a tile a step covers.
enum class Extent : std::uint8_t {
    tile,     ///< all rows and columns
    flat,     ///< the same elements, as one row if the tile has full width
    per_row,  ///< one element per row, as one row
};

/// One kernel call on a tile.
struct Step {
    TileKernel kernel;
    std::array<std::uint16_t, max_operands> block_indices;  ///< of the inputs, followed by the outputs
    int run_length;                                         ///< of a reduction; otherwise 0
    Extent extent;
};

/// Addresses that the GEMM kernel prefetches between multiply-adds.
struct PrefetchQueue {
    static constexpr Index chunk_bytes = 256;
    /// Set in the lowest bit of an address that will be written, so that its cache lines are acquired in exclusive
    /// state.
    static constexpr std::uintptr_t write_flag = 1;

    const std::uintptr_t* next;
    const std::uintptr_t* end;
};

/// c = (initial_sums + a @ b) + addend.
struct GemmTile {
    Block a;
    Block b;
    /// Null for zeros; one scalar per row if the column stride is 0. It saves an addition, but each product is rounded
    /// to the precision of this value.
    Block initial_sums;
    Block addend;  ///< null for none; it may be `c`
    Block c;
    Index row_count;
    Index column_count;
    Index inner_size;
    bool is_packed;  ///< whether `b` is the output of `pack`
    PrefetchQueue prefetches;
    Index steps_per_prefetch;  ///< the prefetch interval of the microkernel, in steps along K
};

struct GemmKernels {
    /// Copies `inner_size` rows of `b` to `panel`, in the order that `multiply` reads them, padded to full vectors.
    void (*pack)(const Block& b, Index inner_size, Index column_count, std::byte* panel);
    /// `b` must be packed, or have rows of full vectors. Each element is summed in order along K, whatever the tiling.
    void (*multiply)(const GemmTile& tile);
    /// For `a` and `b` that are both contiguous along K, where M or N is small. It ignores `initial_sums`.
    void (*multiply_by_dot_products)(const GemmTile& tile);
    /// Null except for bfloat16, where `multiply` takes both operands as pairs along K and `inner_size` counts pairs.
    /// Rounds `row_count` by `inner_size` elements of `a` into `pairs`, which comes from `make_bf16_pair_block`.
    void (*pack_bf16_pairs)(const Block& a, const Block& pairs, Index row_count, Index inner_size);
};

/// Maps the lanes of one vector of an image plane to those of one vector of a panel. See conv/patches.hpp.
struct LanePermutation {
    /// The source of each 32-bit word, from plane to panel and from panel to plane. Negative for none.
    std::array<std::int8_t, 16> gather_indices;
    std::array<std::int8_t, 16> scatter_indices;
    Index offset;  ///< of the vector in the plane, in elements
    bool is_last;  ///< whether this is the last permutation for its panel vector
};

/// The windows of `plane_count` planes at the `column_count` output positions that `permutations` cover. Sizes are in
/// elements.
struct WindowJob {
    const LanePermutation* permutations;
    Index column_count;
    Index tap_count;
    Index plane_count;
    std::byte* planes;
    Index plane_size;
    bool has_leading_padding;  ///< whether the first tap of a window can be padding
    /// One row per plane or, in a panel, per plane and tap.
    Block rows;
    /// An additional operand, described in `WindowKernels`.
    std::byte* extra;
};

/// Kernels that read the planes write the rows. Kernels that read the rows add to the planes.
struct WindowKernels {
    using Kernel = void (*)(const WindowJob& job);

    /// im2col and col2im. The panel's rows are padded to full vectors.
    Kernel gather;
    Kernel scatter;
    /// The forward kernel adds each window's sum to the rows, weighted by `extra` (planes, taps) unless that is null.
    Kernel depthwise_forward;
    Kernel depthwise_backward_input;
    /// Adds each tap times the row's element to `extra` (planes, taps, lanes), lane by lane.
    Kernel depthwise_backward_weight;
    /// The forward kernel writes each window's maximum or, given the planes `extra`, their element at its position. The
    /// backward kernel adds to the positions of the maxima of the planes `extra`.
    Kernel max_pool_forward;
    Kernel max_pool_backward;
};

/// The number of 32-bit words in one block of the random number kernel.
inline constexpr Index random_block_size = 64;

template <class T>
using ByDType = std::array<T, 4>;

/// Writes the index of the extreme value of each row, or of each of up to `max_search_width` columns.
using SearchFunction = void (*)(const Block& values, Index row_count, Index column_count, Index* indices);
inline constexpr Index max_search_width = 512;

struct OpKernels {
    TileKernel tile;           ///< an elementwise op with column strides of 0 or 1, or a reduction within rows
    TileKernel single_vector;  ///< an elementwise op on exactly one vector
    TileKernel columns;        ///< a reduction across each run of rows
    TileKernel all_rows;       ///< a reduction across all rows
    SearchFunction search_rows;
    SearchFunction search_columns;
};

struct KernelTable {
    const char* name;
    Index vector_bytes;
    std::array<ByDType<OpKernels>, primitives::List::size> ops;
    ByDType<ByDType<TileKernel>> copy;  ///< [source][destination], at any strides
    ByDType<TileKernel> pad_to_vector;  ///< copies a partial vector to a full one, padded with zeros
    ByDType<GemmKernels> gemm;
    GemmKernels bf16_gemm;  ///< null unless the processor has bfloat16 instructions
    ByDType<WindowKernels> windows;
    /// Writes blocks [first, first + count) of the random words of `draw`.
    void (*generate_random_words)(std::uint64_t seed, std::uint64_t draw, Index first, Index count, void* words);
    /// Converts `count` blocks of random words to normally distributed values, in place.
    ByDType<void (*)(void* words, Index count)> transform_to_normal;
};

/// The kernels of the fastest instruction set that this processor supports, or of the one that XGRAD_ISA names.
const KernelTable& get_kernel_table();

/// Each instruction set fills the table from three source files.
#define XGRAD_DECLARE_ISA(name)                            \
    namespace name {                                       \
    void register_elementwise_kernels(KernelTable& table); \
    void register_gemm_kernels(KernelTable& table);        \
    void register_window_kernels(KernelTable& table);      \
    }
XGRAD_DECLARE_ISA(baseline)
XGRAD_DECLARE_ISA(avx2)
XGRAD_DECLARE_ISA(avx512)
#undef XGRAD_DECLARE_ISA

/// Converts a dtype or an op to an index into the tables above.
template <class Enum>
[[gnu::always_inline]] constexpr std::size_t to_index(Enum value) {
    return static_cast<std::size_t>(value);
}

}  // namespace xg::detail::cpu
