// The part of LoopBuilder that sizes the tiles, and binds each operand to scratch memory or to its tensor.
#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/loop/loop_builder.hpp>

namespace xg::detail::cpu {
namespace {

constexpr Index cache_line_bytes = 64;

}  // namespace

int LoopBuilder::assign_local_tiles() {
    if (std::ranges::none_of(uses_, &Use::is_local)) return 0;
    struct Lifetime {
        int tile = detail::no_slot;
        int last_use = 0;
    };
    detail::SlotMap first_uses(uses_.size());
    PoolVector<Lifetime> lifetimes(uses_.size());
    const auto get_lifetime = [&](int index) -> Lifetime& {
        const std::uint64_t key = to_slot_key(uses_[static_cast<std::size_t>(index)].slot);
        return lifetimes[static_cast<std::size_t>(first_uses.find_or_add(key, index))];
    };
    for (int index = 0; index < std::ssize(uses_); ++index) get_lifetime(index).last_use = index;

    int tile_count = 0;
    PoolVector<int> free_tiles;
    // An elementwise step may overwrite an input at its last use. Other tiles are freed after the step.
    const auto assign_step_tiles = [&](int first, int first_output, int end, bool in_place, bool is_permanent) {
        std::array<int, max_operands> dead_tiles{};
        std::size_t dead_tile_count = 0;
        const Use& result = uses_[static_cast<std::size_t>(end - 1)];
        for (int index = first; index < end; ++index) {
            Use& use = uses_[static_cast<std::size_t>(index)];
            if (!use.is_local) continue;
            Lifetime& lifetime = get_lifetime(index);
            if (is_permanent) lifetime.last_use = -1;
            if (lifetime.tile == detail::no_slot && (is_permanent || free_tiles.empty())) lifetime.tile = tile_count++;
            if (lifetime.tile == detail::no_slot) {
                lifetime.tile = free_tiles.back();
                free_tiles.pop_back();
            }
            use.slot = lifetime.tile;
            if (lifetime.last_use != index) continue;
            const bool has_same_layout = use.dtype == result.dtype && use.row_stride == result.row_stride &&
                                         use.column_stride == result.column_stride;
            if (in_place && has_same_layout && index < first_output) {
                free_tiles.push_back(lifetime.tile);
            } else {
                dead_tiles[dead_tile_count++] = lifetime.tile;
            }
        }
        free_tiles.insert(free_tiles.end(), dead_tiles.begin(),
                          dead_tiles.begin() + static_cast<Index>(dead_tile_count));
    };
    if (loop_.matmul) assign_step_tiles(0, loop_.matmul->c, loop_.matmul->c + 1, false, false);
    for (const auto& [step, first, input_count, output_count, is_setup] : steps_) {
        assign_step_tiles(first, first + input_count, first + input_count + output_count, step.run_length == 0,
                          is_setup);
    }
    return tile_count;
}

void LoopBuilder::choose_tile(int local_tile_count) {
    if (loop_.matmul) return choose_matmul_tile(loop_, local_tile_count);
    // All local tiles together should fit in the L1 cache.
    constexpr Index cache_bytes = 32768;
    const Index element_count =
        local_tile_count == 0 ? Index{1} << 16
                              : std::clamp<Index>(cache_bytes / (local_tile_count * max_element_bytes_), 256, 2048);
    if (has_transposed_operand_ && loop_.row_count > 1)
        loop_.row_granularity = std::max<Index>(loop_.row_granularity, 32);
    if (loop_.column_count < cache_line_bytes) loop_.row_granularity = std::max<Index>(loop_.row_granularity, 16);
    loop_.column_granularity =
        needs_full_rows_ ? loop_.column_count : std::max(loop_.column_granularity, cache_line_bytes);

    const Index max_width =
        round_up(divide_up(element_count, std::min(loop_.row_granularity, loop_.row_count)), loop_.column_granularity);
    loop_.tile_width = std::min(loop_.column_count, max_width);
    loop_.tile_height =
        std::min(loop_.row_count,
                 std::max(element_count / loop_.tile_width / loop_.row_granularity, Index{1}) * loop_.row_granularity);
}

std::uint16_t LoopBuilder::bind(const Use& use, Index tile_bytes, bool is_written) {
    const Index element_bytes = get_dtype_size(use.dtype);
    Binding binding = use.is_local ? Binding{scratch_slot, use.slot * tile_bytes,
                                             is_dense(use) ? loop_.tile_width : use.row_stride, use.column_stride}
                                   : Binding{use.slot,
                                             0,
                                             use.row_stride,
                                             use.column_stride,
                                             use.per_row * element_bytes,
                                             use.per_column * element_bytes,
                                             use.row_shift,
                                             use.column_shift};
    binding.is_written = is_written && !use.is_local;
    if (loop_.planes.empty()) {
        const auto existing = std::ranges::find(loop_.bindings, binding);
        if (existing != loop_.bindings.end()) return static_cast<std::uint16_t>(existing - loop_.bindings.begin());
    } else {
        Strides& bytes = loop_.plane_byte_strides.emplace_back(
            use.is_local ? Strides() : plane_strides_[static_cast<std::size_t>(use.plane_strides_index)]);
        for (Index& stride : bytes) stride *= element_bytes;
    }
    loop_.bindings.push_back(binding);
    return static_cast<std::uint16_t>(loop_.bindings.size() - 1);
}

Loop LoopBuilder::finish() {
    const int local_tile_count = assign_local_tiles();
    choose_tile(local_tile_count);
    // An odd number of cache lines per tile avoids cache set conflicts between tiles.
    const Index tile_bytes =
        round_up(loop_.tile_height * loop_.tile_width * max_element_bytes_, cache_line_bytes) | cache_line_bytes;
    loop_.bindings.reserve(std::min<std::size_t>(uses_.size(), 32));

    if (loop_.matmul) {
        LoopMatmul& matmul = *loop_.matmul;
        for (std::uint16_t* block_index : {&matmul.a, &matmul.b, &matmul.c})
            *block_index = bind(uses_[*block_index], tile_bytes, block_index == &matmul.c);
        if (matmul.bias) matmul.bias = bind(uses_[*matmul.bias], tile_bytes, false);
    }
    for (auto& [step, first_use, input_count, output_count, is_setup] : steps_) {
        bool is_contiguous = step.extent == Extent::tile && step.run_length == 0;
        for (int i = 0; i < input_count + output_count; ++i) {
            const Use& use = uses_.data()[Index{first_use} + i];
            const std::uint16_t block_index = step.block_indices[static_cast<std::size_t>(i)] =
                bind(use, tile_bytes, i >= input_count);
            const Binding& binding = loop_.bindings[block_index];
            is_contiguous = is_contiguous && binding.row_stride == binding.column_stride * loop_.tile_width;
        }
        if (is_contiguous) step.extent = Extent::flat;
        (is_setup ? loop_.setup : loop_.steps).push_back(step);
    }

    const Index table_bytes = round_up(std::ssize(loop_.bindings) * Index{sizeof(Block)}, cache_line_bytes);
    for (Binding& binding : loop_.bindings) binding.offset += table_bytes;
    loop_.scratch_bytes = table_bytes + local_tile_count * tile_bytes;
    if (loop_.matmul) {
        loop_.matmul->workspace_offset = loop_.scratch_bytes;
        loop_.scratch_bytes += get_matmul_workspace_size(loop_, *loop_.matmul);
    }
    return std::move(loop_);
}

}  // namespace xg::detail::cpu
