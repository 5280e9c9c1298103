#include <xgrad/autodiff/cuda/tiling.hpp>

#include <bit>
#include <format>

namespace xg::detail::cuda {
namespace {

Index round_up_to_power_of_two(Index value) {
    return static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(value)));
}

Tiling choose_segment_tiling(const FusionConstraints& constraints, ArgumentList& arguments) {
    // A smaller job does not occupy the GPU, so its time is one thread's latency, and threads get few elements.
    constexpr Index min_saturating_count = 1 << 19;
    const Index element_count = constraints.element_count;
    const bool is_saturating = element_count >= min_saturating_count;
    const auto [length, inner_size, segment_length] =
        constraints.segmentation.value_or(Segmentation{element_count, 1, is_saturating ? 4 * block_size : block_size});
    const Index padded_length = round_up_to_power_of_two(segment_length);

    Index threads_per_segment = std::clamp<Index>(is_saturating ? padded_length / 4 : padded_length, 1, block_size);
    if (inner_size > 1) {
        // Adjacent threads take adjacent segments, so that loads coalesce, as far as the register budget allows.
        constexpr Index max_elements_per_thread = 16;
        const Index segments_per_block = std::min<Index>(round_up_to_power_of_two(inner_size), is_saturating ? 32 : 4);
        threads_per_segment =
            std::min(padded_length, std::max(block_size / segments_per_block, padded_length / max_elements_per_thread));
    }
    const Index elements_per_thread = padded_length / threads_per_segment;
    const Index outer_size = element_count / (length * inner_size);
    const Index segment_count = outer_size * divide_up(length, segment_length) * inner_size;
    return {
        {std::format("const SegmentTile<I, {}, {}, {}> tile(block, {}, I({}));", threads_per_segment,
                     elements_per_thread, inner_size == 1, arguments.emit_sizes({outer_size, length, inner_size}),
                     constraints.segmentation ? arguments.emit_size(segment_length) : std::to_string(segment_length)),
         divide_up(segment_count * threads_per_segment, block_size)},
        elements_per_thread};
}

/// The template arguments of MatmulTile in kernels/matmul.cuh.
struct MatmulTileShape {
    Index count_tiles(const MatmulGeometry& geometry) const {
        return geometry.batch_shape.numel() * divide_up(geometry.a.outer_size, row_count) *
               divide_up(geometry.b.outer_size, column_count);
    }
    Index count_split_k_groups() const { return block_size / (row_count / rows_per_thread * column_count / 4); }

    Index row_count;
    Index column_count;
    Index rows_per_thread;
    Index max_chunk_bytes;  ///< along K
};

/// The largest tile shape that gives about one tile per multiprocessor.
MatmulTileShape choose_matmul_tile_shape(const MatmulGeometry& geometry) {
    constexpr Index min_tile_count = 96;
    for (const MatmulTileShape tile : {MatmulTileShape{64, 64, 8, 128}, MatmulTileShape{32, 32, 8, 256}}) {
        if (tile.count_tiles(geometry) >= min_tile_count &&
            std::min(geometry.a.outer_size, geometry.b.outer_size) > tile.row_count / 2)
            return tile;
    }
    return {16, 16, 4, 512};
}

Tiling choose_matmul_tiling(const Step& step, ArgumentList& arguments) {
    constexpr Index max_stage_count = 3;
    constexpr Index row_padding_bytes = 16;
    const auto geometry = MatmulGeometry::from_step(step);
    const MatmulTileShape tile = choose_matmul_tile_shape(geometry);
    const DType dtype = step.get_output_layout().dtype;
    const Index chunk_size = std::clamp(round_up_to_power_of_two(geometry.k_size), 4 * tile.count_split_k_groups(),
                                        tile.max_chunk_bytes / get_dtype_size(dtype));
    const Index stage_count = std::clamp<Index>(divide_up(geometry.k_size, chunk_size), 1, max_stage_count);

    Index stage_bytes = 0;
    std::string k_major_flags;
    std::string operand_list;
    const auto add_operand = [&](const Operand& operand, const MatmulGeometry::Matrix& matrix, Index outer_size) {
        const bool is_k_major = std::abs(matrix.k_stride) <= std::abs(matrix.outer_stride);
        stage_bytes += outer_size * chunk_size * get_dtype_size(dtype) +
                       row_padding_bytes * (is_k_major ? outer_size : chunk_size);
        k_major_flags += std::format(", {}", is_k_major);
        operand_list += std::format("MatmulOperand<{}, I>{{{} + {}(tile.batch_index), {}}}, ", get_type_name(dtype),
                                    arguments.emit_pointer(operand),
                                    arguments.emit_offset_calculator(geometry.batch_shape, matrix.batch_strides),
                                    arguments.emit_sizes({matrix.outer_stride, matrix.k_stride}));
    };
    add_operand(step.operands[0], geometry.a, tile.row_count);
    add_operand(step.operands[1], geometry.b, tile.column_count);

    const Index partial_sum_bytes =
        tile.count_split_k_groups() * tile.row_count * (tile.column_count + 1) * get_dtype_size(dtype);
    return {{std::format("const MatmulTile<I, {}, {}, {}> tile(block, {});", tile.row_count, tile.column_count,
                         tile.rows_per_thread, arguments.emit_sizes({geometry.a.outer_size, geometry.b.outer_size})),
             tile.count_tiles(geometry), std::max(stage_count * stage_bytes, partial_sum_bytes)},
            tile.row_count * tile.column_count / block_size,
            std::format("tile.multiply<{}, {}{}>({}{}", chunk_size, stage_count, k_major_flags, operand_list,
                        arguments.emit_size(geometry.k_size))};
}

}  // namespace

Tiling choose_tiling(const Job& job, ArgumentList& arguments) {
    return job.constraints->has_matmul ? choose_matmul_tiling(job.steps.front(), arguments)
                                       : choose_segment_tiling(*job.constraints, arguments);
}

}  // namespace xg::detail::cuda
