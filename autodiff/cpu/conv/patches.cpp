#include <xgrad/autodiff/cpu/conv/patches.hpp>

#include <numeric>

namespace xg::detail::cpu {
namespace {

/// More permutations than this would evict the panels from the L2 cache.
constexpr Index max_cached_permutation_count = 2048;
/// The approximate number of output positions in a bundle.
constexpr Index target_bundle_positions = 256;

}  // namespace

WindowOperands::WindowOperands(const KernelCall& call) : images(call.operands[0]), output(call.output()) {
    using namespace primitives;
    if (call.input_count >= 2) auxiliary = call.operands[1];
    if (call.input_count == 3) bias = call.operands[2].data;
    if (call.op == op_id<ConvBackwardInput> || call.op == op_id<SumPoolBackward> || call.op == op_id<MaxPoolBackward>)
        std::swap(images, output);
    if (call.op == op_id<ConvBackwardWeight> || call.op == op_id<MaxPoolBackward>) std::swap(output, auxiliary);
    const Index element_bytes = get_dtype_size(images.layout->dtype);
    const auto params = call.params.as<ConvParams>();
    geometry = {params.height,  params.width,  images.shape(),
                output.shape(), element_bytes, get_kernel_table().vector_bytes / element_bytes};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the section is written before it is read
Patches::Patches(const WindowOperands& operands, Index max_column_count)
    : geometry_(operands.geometry),
      dtype_(operands.images.layout->dtype),
      copy_(dtype_),
      plane_size_(geometry_.images.numel(2, 4)),
      position_count_(geometry_.output.numel(2, 4)),
      max_column_count_(std::min(max_column_count, round_up(geometry_.output[0] * position_count_, 16))),
      // In the worst case, each element of a panel needs its own permutation.
      max_permutation_count_(max_cached_permutation_count + tap_count() * max_column_count_) {}

Index Patches::choose_bundle_size(Index image_count) const {
    if (2 * position_count_ > target_bundle_positions || position_count_ % max_column_count_ == 0) return 1;
    return divide_up(image_count, divide_up(image_count, target_bundle_positions / position_count_));
}

Index Patches::count_panels(Index image_count) const {
    Index panel_count = 0;
    while (image_count > 0) {
        const Index bundle_size = choose_bundle_size(image_count);
        panel_count += image_count / bundle_size * divide_up(bundle_size * position_count_, max_column_count_);
        image_count %= bundle_size;
    }
    return panel_count;
}

Index Patches::count_panels_per_chunk(Index chunk_count) const {
    const Index image_count = geometry_.images[0];
    return std::max(count_panels(image_count / chunk_count), count_panels(divide_up(image_count, chunk_count)));
}

std::span<Panel> Patches::build_section(Index bundle_size, IndexRange panels, std::byte* permutations) {
    if (std::exchange(section_key_, {bundle_size, panels.begin, panels.end}) !=
        std::array{bundle_size, panels.begin, panels.end}) {
        const Index column_count = bundle_size * position_count_;
        LanePermutation* const first = reinterpret_cast<LanePermutation*>(permutations);
        LanePermutation* next = first;
        section_size_ = 0;
        for (Index panel = panels.begin;
             panel < panels.end && section_size_ < max_panel_count && next - first <= max_cached_permutation_count;
             ++panel) {
            const WorkPartition partition{static_cast<int>(panel),
                                          static_cast<int>(divide_up(column_count, max_column_count_))};
            const IndexRange columns = partition.get_range(column_count, 64 / geometry_.element_bytes);
            LanePermutation* const start = std::exchange(next, build_panel_permutations(geometry_, columns, next));
            section_[section_size_++] = {bundle_size, 0, columns, round_up(columns.size(), geometry_.lane_count),
                                         start};
        }
    }
    return {section_.data(), section_size_};
}

std::byte* Patches::get_planes(const Panel& panel, const ArrayView& images, IndexRange channels) const {
    return images.data +
           (panel.first_image * geometry_.images[1] + channels.begin) * plane_size_ * geometry_.element_bytes;
}

void Patches::run(WindowKernels::Kernel WindowKernels::* kernel, const Panel& panel, const ArrayView& images,
                  IndexRange channels, const Block& rows, std::byte* extra) const {
    const bool has_leading_padding = geometry_.vertical.padding > 0 || geometry_.horizontal.padding > 0;
    (get_kernel_table().windows[to_index(dtype_)].*kernel)({panel.permutations, panel.columns.size(), tap_count(),
                                                            channels.size(), get_planes(panel, images, channels),
                                                            plane_size_, has_leading_padding, rows, extra});
}

void Patches::initialize_planes(const ArrayView& array, IndexRange bundle, IndexRange channels, std::byte* bias) const {
    const Index plane_size = array.shape().numel(2, 4);
    const Index element_bytes = geometry_.element_bytes;
    double zero = 0;
    const Block values = bias != nullptr ? Block{bias + channels.begin * element_bytes, 1, 0}
                                         : Block{reinterpret_cast<std::byte*>(&zero), 0, 0};
    for (Index image = bundle.begin; image < bundle.end; ++image)
        copy_(values,
              {array.data + (image * array.shape()[1] + channels.begin) * plane_size * element_bytes, plane_size, 1},
              channels.size(), plane_size);
}

Block Patches::get_output_block(const Panel& panel, const ArrayView& output, IndexRange channels,
                                std::byte* tile) const {
    const Index image = panel.columns.begin / position_count_;
    if (panel.columns.end > (image + 1) * position_count_) return {tile, panel.stride, 1};
    const Index plane = (panel.first_image + image) * geometry_.output[1] + channels.begin;
    return {output.data + ((plane - image) * position_count_ + panel.columns.begin) * geometry_.element_bytes,
            position_count_, 1};
}

void Patches::copy_columns(const Panel& panel, const ArrayView& output, IndexRange channels, const Block& block,
                           bool is_write) const {
    Panel segment = panel;
    for (; segment.columns.begin < panel.columns.end; segment.columns.begin = segment.columns.end) {
        segment.columns.end = std::min(round_up(segment.columns.begin + 1, position_count_), panel.columns.end);
        const Block output_block = get_output_block(segment, output, channels, nullptr);
        if (output_block.data == block.data) return;
        const Block tile_block{block.data + (segment.columns.begin - panel.columns.begin) * geometry_.element_bytes,
                               block.row_stride, 1};
        copy_(is_write ? tile_block : output_block, is_write ? output_block : tile_block, channels.size(),
              segment.columns.size());
    }
}

ImagePartition::ImagePartition(WorkPartition partition, Index count) {
    constexpr Index min_images_per_thread = 4;
    const int group_count = count >= min_images_per_thread * partition.count
                                ? partition.count
                                : static_cast<int>(std::gcd<Index>(count, partition.count));
    images = WorkPartition{partition.index % group_count, group_count}.get_range(count);
    remainder = {partition.index / group_count, partition.count / group_count};
}

}  // namespace xg::detail::cpu
