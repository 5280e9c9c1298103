// The outer loops of GEMM. B is packed one panel at a time, and A is read in place. Each panel's product is summed from
// zero, and is one term of a SumTree.
#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/gemm/prefetch_list.hpp>
#include <xgrad/autodiff/cpu/gemm/sum_tree.hpp>

namespace xg::detail::cpu {
namespace {

/// The width of a panel, which is larger for a small K.
constexpr Index panel_bytes = 256;
constexpr Index small_k_panel_bytes = 4096;
constexpr Index max_small_k = 16;
/// The size of the output tiles that are passed to the loop's steps. Their height is a multiple of the height of every
/// register block.
constexpr Index tile_bytes = 49152;
constexpr Index tile_height_multiple = 24;
/// The maximum rows in a panel of B, and in the band of A that is multiplied by it. Both then fit in the L2 cache.
/// A panel's terms are added in sequence, so its height sets the rounding error, unless the operands are bfloat16.
constexpr Index max_panel_inner_size = 288;
constexpr Index max_bf16_panel_inner_size = 1024;
constexpr Index max_band_height = 576;
/// A matmul whose B and output are no larger than this finds them in the cache.
constexpr Index max_bytes_without_prefetch = Index{1} << 17;
/// B is read in place if A has too few rows, or B spans too few bytes, to amortize packing.
constexpr Index min_rows_to_pack = 13;
constexpr Index max_unpacked_bytes = 16384;
/// Up to this K the sums start from the bias, because adding it last would cost over 1%.
constexpr Index max_inner_size_for_initial_bias = 127;

bool uses_bf16(const LoopMatmul& matmul) { return matmul.kernels->pack_bf16_pairs != nullptr; }
/// The number of microkernel steps that cover `inner_size` elements of K.
Index get_step_count(const LoopMatmul& matmul, Index inner_size) {
    return uses_bf16(matmul) ? divide_up(inner_size, 2) : inner_size;
}

Index get_band_height(const Loop& loop) {
    // A band of A is rounded to bfloat16 once, and reused for every panel.
    constexpr Index max_pair_count = 1 << 20;
    const LoopMatmul& matmul = *loop.matmul;
    const Index limit = uses_bf16(matmul)
                            ? std::min(max_pair_count / get_step_count(matmul, matmul.inner_size) + 1, max_band_height)
                            : max_band_height;
    return std::min(round_up(limit, loop.tile_height), loop.row_count);
}

/// The size of equal chunks of `total`, each a multiple of `granularity` and at most `limit`.
Index get_balanced_chunk_size(Index total, Index limit, Index granularity) {
    return round_up(divide_up(total, divide_up(total, limit)), granularity);
}

Index get_prefetch_list_size(const LoopMatmul& matmul) { return matmul.prefetches ? PrefetchList::bytes : 0; }

/// The rows of one panel, plus those of the partial sums and their SumTree if K spans several panels.
Index get_workspace_row_count(const Loop& loop, const LoopMatmul& matmul) {
    const Index panel_row_count = get_step_count(matmul, matmul.panel_inner_size);
    if (matmul.panel_inner_size == matmul.inner_size) return panel_row_count;
    const Index level_count = SumTree::count_levels(divide_up(matmul.inner_size, matmul.panel_inner_size));
    return panel_row_count + (1 + level_count) * get_band_height(loop);
}

class GemmRunner {
public:
    GemmRunner(LoopCursor& cursor, const LoopMatmul& matmul, Index plane, IndexRange columns)
        : cursor_(cursor),
          loop_(cursor.loop()),
          matmul_(matmul),
          plane_(plane),
          element_bytes_(matmul.element_bytes),
          all_columns_(columns) {}

    void run(IndexRange rows) {
        const Index limit = rows.size() <= loop_.tile_height ? rows.size() : get_band_height(loop_);
        const Index band_height =
            rows.size() <= limit ? limit : get_balanced_chunk_size(rows.size(), limit, loop_.tile_height);
        for (Index row = rows.begin; row < rows.end; row += band_height) {
            for (Index column = all_columns_.begin; column < all_columns_.end;) {
                const Index width = get_panel_width(column);
                const IndexRange band{row, std::min(row + band_height, rows.end)};
                Index k = 0;
                do {
                    if (k > 0) carry_partial_sums(band.size(), width, k);
                    run_panel(band, {column, column + width}, k);
                    k += matmul_.panel_inner_size;
                } while (k < matmul_.inner_size);
                column += width;
            }
        }
    }

    void pack_all(const Block& b) const {
        for (IndexRange columns{0, get_panel_width(0)}; columns.size() > 0;
             columns = {columns.end, columns.end + get_panel_width(columns.end)}) {
            for (Index k = 0; k < matmul_.inner_size; k += matmul_.panel_inner_size)
                matmul_.kernels->pack(offset_block(b, k, columns.begin), get_panel_inner_size(k), columns.size(),
                                      get_panel_address(columns, k));
        }
    }

private:
    /// A last panel of one vector would be slow, so it takes another vector from the previous panel.
    Index get_panel_width(Index column) const {
        const Index remaining = all_columns_.end - column;
        if (remaining <= loop_.tile_width) return remaining;
        return remaining <= loop_.tile_width + loop_.column_granularity ? loop_.tile_width - loop_.column_granularity
                                                                        : loop_.tile_width;
    }
    Index get_panel_inner_size(Index k) const { return std::min(matmul_.panel_inner_size, matmul_.inner_size - k); }

    Block offset_block(const Block& block, Index row, Index column) const {
        return {block.data + (row * block.row_stride + column * block.column_stride) * element_bytes_, block.row_stride,
                block.column_stride};
    }

    // The workspace holds the prefetch list, the panel, the partial sums, their SumTree, and a band of A as bfloat16
    // pairs.
    std::byte* get_workspace() const { return cursor_.scratch() + matmul_.workspace_offset; }
    std::byte* get_panel_buffer() const { return get_workspace() + get_prefetch_list_size(matmul_); }
    std::byte* get_panel_address(IndexRange columns, Index k) const {
        if (!matmul_.cached_panels) return get_panel_buffer();
        const Index offset =
            (columns.begin - all_columns_.begin) * matmul_.inner_size + k * get_padded_width(loop_, columns.size());
        return cursor_.get_address(matmul_.cached_panels->slot, matmul_.cached_panels->offset) +
               offset * element_bytes_;
    }
    bool reads_b() const { return !matmul_.cached_panels || matmul_.cached_panels->should_pack; }
    Block get_partial_sums(Index row) const {
        return {get_panel_buffer() + (get_step_count(matmul_, matmul_.panel_inner_size) + row) *
                                         get_padded_width(loop_, loop_.tile_width) * element_bytes_,
                get_padded_width(loop_, loop_.tile_width), 1};
    }
    /// Prepares the partial sums for the panel at `k`. The last panel writes C, so it needs all earlier terms in them.
    void carry_partial_sums(Index row_count, Index column_count, Index k) const {
        const SumTree tree{matmul_.dtype, get_partial_sums(0), row_count, column_count,
                           get_partial_sums(row_count).data};
        const Index panel_index = k / matmul_.panel_inner_size;
        tree.carry(panel_index);
        if (k + matmul_.panel_inner_size >= matmul_.inner_size) tree.collect(panel_index);
    }
    /// `a` has `row_count` rows of the band from `row`, and one panel's range of K from `k`. It is rounded only if
    /// `is_first`, which marks the first panel of columns.
    Block get_bf16_pairs(const Block& a, Index row, Index row_count, Index k, bool is_first) const {
        const Index offset = get_workspace_row_count(loop_, matmul_) * get_padded_width(loop_, loop_.tile_width) +
                             row * get_step_count(matmul_, matmul_.inner_size) + row_count * k / 2;
        const Block pairs =
            make_bf16_pair_block(a, row_count, get_panel_inner_size(k), get_panel_buffer() + offset * element_bytes_);
        if (is_first) matmul_.kernels->pack_bf16_pairs(a, pairs, row_count, get_panel_inner_size(k));
        return pairs;
    }

    bool can_skip_packing(const Block& b, Index row_count, Index inner_size, Index column_count) const {
        if (matmul_.uses_dot_products) return true;
        if (uses_bf16(matmul_) || b.column_stride != 1 || get_padded_width(loop_, column_count) != column_count)
            return false;
        return row_count < min_rows_to_pack || inner_size * b.row_stride * element_bytes_ <= max_unpacked_bytes ||
               b.row_stride * element_bytes_ <= panel_bytes;
    }

    void run_panel(IndexRange rows, IndexRange columns, Index k) {
        cursor_.move_to(plane_, rows.begin, columns.begin);
        GemmTile tile;  // NOLINT(cppcoreguidelines-pro-type-member-init): every field is set below
        tile.steps_per_prefetch = 1;
        tile.column_count = columns.size();
        tile.inner_size = get_panel_inner_size(k);
        tile.b = offset_block(cursor_.block(matmul_.b), k, 0);
        tile.is_packed =
            matmul_.cached_panels || !can_skip_packing(tile.b, rows.size(), tile.inner_size, tile.column_count);
        if (tile.is_packed) {
            std::byte* const packed = get_panel_address(columns, k);
            if (reads_b()) matmul_.kernels->pack(tile.b, tile.inner_size, tile.column_count, packed);
            tile.b.data = packed;
        }
        const Index inner_size = tile.inner_size;
        const bool is_last_panel = k + inner_size == matmul_.inner_size;
        const bool starts_from_bias = inner_size <= max_inner_size_for_initial_bias && !matmul_.uses_dot_products;
        for (Index row = rows.begin; row < rows.end; row += loop_.tile_height) {
            if (row > rows.begin) cursor_.move_to(plane_, row, columns.begin);
            tile.row_count = std::min(loop_.tile_height, rows.end - row);
            tile.inner_size = inner_size;
            tile.a = offset_block(cursor_.block(matmul_.a), 0, k);
            tile.initial_sums = {};
            tile.addend = k > 0 ? get_partial_sums(row - rows.begin) : Block{};
            if (k == 0 && matmul_.bias)
                (starts_from_bias ? tile.initial_sums : tile.addend) = cursor_.block(*matmul_.bias);
            tile.c = is_last_panel ? offset_block(cursor_.block(matmul_.c), 0, 0) : get_partial_sums(row - rows.begin);
            tile.prefetches = {};
            if (matmul_.prefetches) {
                tile.prefetches = list_prefetches(tile, {row - rows.begin, rows.size()}, columns, k);
                // Spread the prefetches over most of the tile's time, since a burst would stall the kernel's own loads.
                const Index step_count = tile.row_count * get_step_count(matmul_, inner_size) / 7;
                tile.steps_per_prefetch =
                    std::clamp<Index>(step_count / (tile.prefetches.end - tile.prefetches.next + 1), 2, 32);
            }
            if (uses_bf16(matmul_)) {
                tile.a =
                    get_bf16_pairs(tile.a, row - rows.begin, tile.row_count, k, columns.begin == all_columns_.begin);
                tile.inner_size = get_step_count(matmul_, inner_size);
            }
            (matmul_.uses_dot_products ? matmul_.kernels->multiply_by_dot_products : matmul_.kernels->multiply)(tile);
            if (is_last_panel) cursor_.run(loop_.steps, tile.row_count, tile.column_count);
        }
    }

    /// Lists the memory that will be needed next, in order of use. `rows` spans from this tile to the end of the band.
    PrefetchQueue list_prefetches(const GemmTile& tile, IndexRange rows, IndexRange columns, Index k) const {
        PrefetchList list(get_workspace(), element_bytes_);
        const bool is_last_panel = k + tile.inner_size == matmul_.inner_size;
        // Prefetch A on its first use, unless the previous time step has just computed it.
        if (columns.begin == all_columns_.begin && !matmul_.cached_panels) {
            if (rows.begin == 0 && !uses_bf16(matmul_)) list.add(tile.a, tile.row_count, tile.inner_size);
            list.add(offset_block(tile.a, tile.row_count, 0), std::min(loop_.tile_height, rows.size() - tile.row_count),
                     tile.inner_size);
        }
        if (is_last_panel) prefetch_step_operands(list, tile);

        // Each tile of the band prefetches one partition of the next panel.
        const WorkPartition prefetch_partition{static_cast<int>(rows.begin / loop_.tile_height),
                                               static_cast<int>(std::max<Index>(rows.end / loop_.tile_height, 1))};
        const Block& b = cursor_.block(matmul_.b);
        if (prefetch_partition.index >= prefetch_partition.count || !reads_b()) return list.get_queue();
        if (!is_last_panel)
            list.add(offset_block(b, k + tile.inner_size, 0), get_panel_inner_size(k + tile.inner_size),
                     tile.column_count, false, prefetch_partition);
        if (is_last_panel && columns.end < all_columns_.end)
            list.add(offset_block(b, 0, tile.column_count), get_panel_inner_size(0), get_panel_width(columns.end),
                     false, prefetch_partition);
        return list.get_queue();
    }

    void prefetch_step_operands(PrefetchList& list, const GemmTile& tile) const {
        const std::size_t binding_count = loop_.bindings.size();
        for (std::size_t index = 0; index < binding_count; ++index) {
            const Binding& binding = loop_.bindings[index];
            if (binding.bytes_per_row == 0 || binding.bytes_per_column != element_bytes_ || binding.row_shift != 0)
                continue;
            // An in-place update has two bindings to one buffer. Prefetch only the one that is written.
            bool is_covered = false;
            for (std::size_t other = 0; other < binding_count && !binding.is_written; ++other) {
                is_covered |=
                    loop_.bindings[other].is_written && cursor_.block(other).data == cursor_.block(index).data;
            }
            if (!is_covered) list.add(cursor_.block(index), tile.row_count, tile.column_count, binding.is_written);
        }
    }

    LoopCursor& cursor_;
    const Loop& loop_;
    const LoopMatmul& matmul_;
    Index plane_;
    Index element_bytes_;
    IndexRange all_columns_;
};

}  // namespace

const GemmKernels& select_gemm_kernels(DType dtype, bool allow_bf16, Index row_count, Index column_count,
                                       Index inner_size) {
    // Below this size, rounding the operands takes longer than it saves.
    constexpr Index min_bf16_size = 16;
    const bool use_bf16 =
        allow_bf16 && dtype == f32 && std::min({row_count, column_count, inner_size}) >= min_bf16_size;
    return use_bf16 ? get_kernel_table().bf16_gemm : get_kernel_table().gemm[to_index(dtype)];
}

void choose_matmul_tile(Loop& loop, int local_tile_count) {
    LoopMatmul& matmul = *loop.matmul;
    // A matmul with a small K, such as a small batch's weight gradient, has no time to prefetch. It is bound by the
    // steps' memory traffic, and the hardware prefetcher works best on long rows.
    const bool has_small_k = matmul.inner_size <= max_small_k && !matmul.uses_dot_products;
    matmul.prefetches = !has_small_k && !matmul.uses_dot_products &&
                        std::max(loop.row_count, matmul.inner_size) * loop.column_count * matmul.element_bytes >
                            max_bytes_without_prefetch;
    loop.tile_width =
        std::min(loop.column_count, (has_small_k ? small_k_panel_bytes : panel_bytes) / matmul.element_bytes);
    const Index row_bytes = get_padded_width(loop, loop.tile_width) * matmul.element_bytes;
    const Index granularity =
        std::max(loop.row_granularity, row_bytes > panel_bytes ? tile_height_multiple / 4 : tile_height_multiple);
    loop.tile_height = std::min(
        loop.row_count,
        std::max<Index>(tile_bytes / std::clamp(local_tile_count, 1, 4) / row_bytes / granularity, 1) * granularity);
    loop.row_granularity = std::max<Index>(loop.row_granularity, 2);
    const Index limit = uses_bf16(matmul) ? max_bf16_panel_inner_size : max_panel_inner_size;
    matmul.panel_inner_size = matmul.uses_dot_products || matmul.inner_size <= limit
                                  ? matmul.inner_size
                                  : get_balanced_chunk_size(matmul.inner_size, limit, 16);
}

Index get_matmul_workspace_size(const Loop& loop, const LoopMatmul& matmul) {
    if (matmul.uses_dot_products) return 0;
    const Index pair_count = uses_bf16(matmul) ? get_band_height(loop) * get_step_count(matmul, matmul.inner_size) : 0;
    const Index element_count =
        get_workspace_row_count(loop, matmul) * get_padded_width(loop, loop.tile_width) + pair_count;
    return get_prefetch_list_size(matmul) + round_up(element_count * matmul.element_bytes, 64);
}

void pack_panels(const Loop& loop, const LoopMatmul& matmul, std::byte* const* addresses) {
    const Binding& b = loop.bindings[matmul.b];
    LoopCursor cursor(loop, addresses, nullptr);
    GemmRunner(cursor, matmul, 0, {0, loop.column_count}).pack_all({addresses[b.slot], b.row_stride, b.column_stride});
}

void run_matmul(LoopCursor& cursor, const LoopMatmul& matmul, Index plane, IndexRange rows, IndexRange columns) {
    GemmRunner(cursor, matmul, plane, columns).run(rows);
}

}  // namespace xg::detail::cpu
