// The description of a loop, which runs a list of steps on one tile at a time so that intermediate values stay in the
// cache. A loop may start with a matmul, whose output tiles feed the steps. An eager op is a loop of one instruction.
#pragma once

#include <xgrad/autodiff/cpu/kernels/iteration_space.hpp>

#include <optional>

namespace xg::detail::cpu {

inline constexpr int scratch_slot = -1;

/// The location of one operand's block for each tile.
struct Binding {
    int slot;      ///< an index into the address table, or `scratch_slot`
    Index offset;  ///< into the thread's scratch memory, in bytes
    Index row_stride;
    Index column_stride;
    /// How far the block advances per row and column of the loop. A reduction's output advances once per run, so its
    /// row or column is first shifted right.
    Index bytes_per_row = 0;
    Index bytes_per_column = 0;
    int row_shift = 0;
    int column_shift = 0;
    bool is_written = false;

    bool operator==(const Binding&) const = default;
};

/// All of one thread's packed panels of a B that is constant or is used by several matmuls.
struct CachedPanels {
    int slot;          ///< an index into the address table, or `scratch_slot`
    Index offset;      ///< into scratch memory, in bytes
    bool should_pack;  ///< whether this matmul packs the panels
};

/// The matmul at the start of a loop. `a`, `b`, `c` and `bias` are indices into `Loop::bindings`.
struct LoopMatmul {
    const GemmKernels* kernels;
    DType dtype;
    Index element_bytes;
    Index inner_size;
    Index panel_inner_size = 0;  ///< the range of K that one panel covers
    std::uint16_t a, b, c;
    std::optional<std::uint16_t> bias;
    bool uses_dot_products;
    bool prefetches = false;
    Index workspace_offset = 0;  ///< into scratch memory, in bytes
    std::optional<CachedPanels> cached_panels{};
};

struct Loop {
    Shape planes;
    Index row_count = 1;
    Index column_count = 1;
    Index tile_height = 1;
    Index tile_width = 1;
    /// Threads split the iteration space at multiples of these.
    Index row_granularity = 1;
    Index column_granularity = 1;
    bool can_split_columns = true;  ///< false if `setup` is valid only for full rows

    PoolVector<Binding> bindings;
    PoolVector<Strides> plane_byte_strides;  ///< one per binding, if there are planes
    std::optional<LoopMatmul> matmul;
    PoolVector<Step> setup;  ///< loop-invariant steps, which run once per thread
    PoolVector<Step> steps;

    Index scratch_bytes = 0;  ///< per thread; the table of blocks comes first
    double nanoseconds = 0;   ///< the estimated time on one thread
};

/// A thread's position in a loop.
class LoopCursor {
public:
    LoopCursor(const Loop& loop, std::byte* const* addresses, std::byte* scratch)
        : loop_(loop), addresses_(addresses), scratch_(scratch), blocks_(reinterpret_cast<Block*>(scratch)) {}

    const Loop& loop() const { return loop_; }
    const Block& block(std::size_t index) const { return blocks_[index]; }
    std::byte* scratch() const { return scratch_; }
    std::byte* get_address(int slot, Index offset) const {
        return slot == scratch_slot ? scratch_ + offset : addresses_[slot];
    }

    /// Points every block at the tile that starts at (plane, row, column).
    void move_to(Index plane, Index row, Index column) {
        Block* block = blocks_;
        for (const Binding& binding : loop_.bindings) {
            std::byte* data = get_address(binding.slot, binding.offset);
            if ((row | column) != 0 && binding.slot != scratch_slot) {
                data += (row >> binding.row_shift) * binding.bytes_per_row +
                        (column >> binding.column_shift) * binding.bytes_per_column;
            }
            *block++ = {data, binding.row_stride, binding.column_stride};
        }
        for (std::size_t index = 0; plane > 0 && index < loop_.plane_byte_strides.size(); ++index) {
            blocks_[index].data += compute_plane_offset(loop_.planes, loop_.plane_byte_strides[index], plane);
        }
    }

    void run(std::span<const Step> steps, Index row_count, Index column_count) const {
        const bool is_partial_width = column_count != loop_.tile_width;
        const std::array<Index, 3> heights{row_count, is_partial_width ? row_count : 1, 1};
        const std::array<Index, 3> widths{column_count, is_partial_width ? column_count : row_count * column_count,
                                          row_count};
        for (const Step& step : steps)
            step.kernel(step, blocks_, heights[to_index(step.extent)], widths[to_index(step.extent)]);
    }

private:
    const Loop& loop_;
    std::byte* const* addresses_;
    std::byte* scratch_;
    Block* blocks_;
};

}  // namespace xg::detail::cpu
