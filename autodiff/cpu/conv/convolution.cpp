// Convolution and its two gradients, as GEMMs with im2col panels.
//
// For each group of channels, output = weights @ patches(images), where a row of the weights has one element per input
// channel of the group and tap.
#include <xgrad/autodiff/cpu/conv/patches.hpp>
#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/gemm/panel_multiplier.hpp>
#include <xgrad/autodiff/cpu/gemm/prefetch_list.hpp>
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cstring>
#include <numeric>

namespace xg::detail::cpu {
namespace {

class Convolution {
public:
    explicit Convolution(const KernelCall& call) : Convolution(call, WindowOperands(call)) {}
    Convolution(const KernelCall& call, const WindowOperands& operands)
        : op_(call.op),
          images_(operands.images),
          output_(operands.output),
          weights_(operands.auxiliary),
          bias_(operands.bias),
          element_bytes_(operands.geometry.element_bytes),
          tap_count_(operands.geometry.tap_count()),
          group_in_channels_(images_.shape()[1] / call.params.as<ConvParams>().group_count),
          group_out_channels_(output_.shape()[1] / call.params.as<ConvParams>().group_count),
          multiplier_(
              select_gemm_kernels(call.output().layout->dtype, call.params.as<ConvParams>().allow_bf16,
                                  group_out_channels_, output_.layout->element_count, group_in_channels_ * tap_count_),
              images_.layout->dtype, op_ != op_id<primitives::ConvBackwardWeight>),
          chunk_size_(choose_chunk_size()),
          patches_(operands, choose_panel_width()) {
        const Index row_count = chunk_size_ * tap_count_;
        // With bfloat16, A is the entire weight with each chunk's rows padded, or one panel for the weight gradient.
        const Index weight_pair_count = images_.shape()[1] * tap_count_ * (group_out_channels_ + 2) / 2 +
                                        output_.shape()[1] * (group_in_channels_ / chunk_size_ + 1);
        const Index pair_bytes = !multiplier_.uses_bf16()                       ? 0
                                 : op_ == op_id<primitives::ConvBackwardWeight> ? patches_.get_panel_bytes(row_count)
                                                                                : weight_pair_count * element_bytes_;
        const std::array<Index, area_count> bytes{
            patches_.get_permutation_bytes(),
            patches_.get_panel_bytes(row_count),
            patches_.get_panel_bytes(output_.shape()[1]),
            patches_.get_panel_bytes(std::max(round_up(group_out_channels_, 16), pair_bytes > 0 ? row_count : 0)),
            round_up(pair_bytes, 64),
            round_up(get_sum_level_bytes(), 64),
            PrefetchList::bytes};
        std::partial_sum(bytes.begin(), bytes.end(), offsets_.begin() + 1);
    }

    double estimate_nanoseconds() const {
        constexpr double nanoseconds_per_vector = 0.14;
        constexpr Index gather_cost_in_rows = 4;
        const Index vector_count = divide_up(output_.layout->element_count / output_.shape()[1] * element_bytes_,
                                             get_kernel_table().vector_bytes);
        return nanoseconds_per_vector * static_cast<double>(vector_count * images_.shape()[1] * tap_count_) *
               static_cast<double>(group_out_channels_ + gather_cost_in_rows);
    }

    Index get_scratch_size() const { return offsets_.back(); }

    void run(WorkPartition partition, std::byte* scratch) {
        scratch_ = scratch;
        multiplier_.set_scratch(get_area(packed_b), get_area(paired_a), get_area(sum_levels));
        if (op_ == op_id<primitives::Conv>) return run_forward(partition);
        if (op_ == op_id<primitives::ConvBackwardInput>) return run_backward_input(partition);
        run_backward_weight(partition);
    }

private:
    /// The areas of scratch memory. `tile` holds the output columns of one panel.
    enum ScratchArea : std::uint8_t {
        permutations,
        panel_rows,
        tile,
        packed_b,
        paired_a,
        sum_levels,
        prefetch_list,
        area_count
    };
    /// Two bundles of this size fit in the L2 cache.
    static constexpr Index max_prefetch_bytes = 1 << 18;

    /// The scratch memory of the SumTree: over input channels and taps, over output channels, or over panels.
    Index get_sum_level_bytes() const {
        const Index chunk_row_count = chunk_size_ * tap_count_;
        if (op_ == op_id<primitives::Conv>) {
            const Index block_count =
                divide_up(group_in_channels_, chunk_size_) * PanelMultiplier::count_blocks(chunk_row_count);
            return SumTree::count_levels(block_count) * patches_.get_panel_bytes(group_out_channels_);
        }
        if (op_ == op_id<primitives::ConvBackwardInput>)
            return SumTree::count_levels(PanelMultiplier::count_blocks(group_out_channels_)) *
                   patches_.get_panel_bytes(chunk_row_count);
        return SumTree::count_levels(patches_.count_panels_per_chunk(weights_.shape()[0])) *
               weights_.shape().numel(1, 3) * element_bytes_;
    }

    /// output = weights @ patches
    void run_forward(WorkPartition partition) {
        const auto [images, remainder] = ImagePartition(partition, images_.shape()[0]);
        const bool splits_panels = patches_.count_panels_per_image() >= 2 * Index{remainder.count};
        const IndexRange out_channels = (splits_panels ? WorkPartition{} : remainder).get_range(output_.shape()[1]);
        if (out_channels.size() == 0) return;
        const IndexRange in_channels{out_channels.begin / group_out_channels_ * group_in_channels_,
                                     divide_up(out_channels.end, group_out_channels_) * group_in_channels_};

        for_each_panel(images, splits_panels ? remainder : WorkPartition{}, [&](const Panel& panel) {
            const Block output = patches_.get_output_block(panel, output_, out_channels, get_area(tile));
            multiplier_.rewind_weights();
            for_each_chunk(in_channels, [&](IndexRange chunk) {
                patches_.run(&WindowKernels::gather, panel, images_, chunk, get_panel_rows(panel, chunk, chunk));
                prefetch_next_bundle(panel, chunk);
                multiplier_.invalidate_packed_b();
                for_each_group(chunk, [&](Index group, IndexRange channels) {
                    const IndexRange rows{std::max(group * group_out_channels_, out_channels.begin),
                                          std::min((group + 1) * group_out_channels_, out_channels.end)};
                    const Block c = offset_rows(output, rows.begin - out_channels.begin);
                    const Block bias = bias_ != nullptr ? offset_rows({bias_, 1, 0}, rows.begin) : Block{};
                    multiplier_.multiply(
                        {get_weight_block(rows.begin, channels), get_panel_rows(panel, chunk, channels), c, rows.size(),
                         panel.columns.size(), channels.size() * tap_count_},
                        bias, channels.begin == group * group_in_channels_,
                        channels.end == (group + 1) * group_in_channels_);
                });
            });
            patches_.write(panel, output_, out_channels, output);
        });
    }

    /// patches = transpose(weights) @ output, which col2im then adds to the images.
    void run_backward_input(WorkPartition partition) {
        const auto [images, remainder] = ImagePartition(partition, images_.shape()[0]);
        const IndexRange in_channels = remainder.get_range(images_.shape()[1]);
        if (in_channels.size() == 0) return;
        const IndexRange out_channels = get_out_channels(in_channels);
        // The GEMM kernel reads full vectors, and subnormals in the padding would slow it down.
        std::memset(get_area(tile), 0, static_cast<std::size_t>(patches_.get_panel_bytes(out_channels.size())));

        patches_.for_each_bundle(
            images, {}, get_area(permutations), [&](IndexRange bundle, std::span<const Panel> panels) {
                if (panels.front().columns.begin == 0) patches_.initialize_planes(images_, bundle, in_channels, bias_);
                for (const Panel& panel : panels) {
                    const Block output{get_area(tile), panel.stride, 1};
                    patches_.read(panel, output_, out_channels, output);
                    multiplier_.invalidate_packed_b();
                    multiplier_.rewind_weights();
                    for_each_chunk(in_channels, [&](IndexRange chunk) {
                        prefetch_next_bundle(panel, chunk);
                        for_each_group(chunk, [&](Index group, IndexRange channels) {
                            multiplier_.multiply(
                                {transpose_block(get_weight_block(group * group_out_channels_, channels)),
                                 offset_rows(output, group * group_out_channels_ - out_channels.begin),
                                 get_panel_rows(panel, chunk, channels), channels.size() * tap_count_, panel.stride,
                                 group_out_channels_});
                        });
                        patches_.run(&WindowKernels::scatter, panel, images_, chunk,
                                     get_panel_rows(panel, chunk, chunk));
                    });
                }
            });
    }

    /// transpose(weights) = patches @ transpose(output), for each chunk of the batch. The result has the shape (batch
    /// chunks, in_channels * taps, out_channels per group).
    void run_backward_weight(WorkPartition partition) {
        const Index batch_chunk_count = weights_.shape()[0];
        const auto [batch_chunks, remainder] = ImagePartition(partition, batch_chunk_count);
        const IndexRange in_channels = remainder.get_range(images_.shape()[1]);
        const IndexRange out_channels = get_out_channels(in_channels);
        for (Index batch_chunk = batch_chunks.begin; batch_chunk < batch_chunks.end && in_channels.size() > 0;
             ++batch_chunk) {
            const Block sums = offset_rows({weights_.data, group_out_channels_, 1}, batch_chunk * weights_.shape()[1]);
            const SumTree tree{images_.layout->dtype, offset_rows(sums, in_channels.begin * tap_count_), 1,
                               in_channels.size() * tap_count_ * group_out_channels_, get_area(sum_levels)};
            std::memset(tree.sums.data, 0, static_cast<std::size_t>(tree.column_count * element_bytes_));
            const IndexRange images =
                WorkPartition{static_cast<int>(batch_chunk), static_cast<int>(batch_chunk_count)}.get_range(
                    images_.shape()[0]);
            Index panel_count = 0;
            for_each_panel(images, {}, [&](const Panel& panel) {
                tree.carry(panel_count++);
                accumulate_weight_gradient(panel, in_channels, out_channels, sums);
            });
            tree.collect(panel_count - 1);
        }
    }

    void accumulate_weight_gradient(const Panel& panel, IndexRange in_channels, IndexRange out_channels,
                                    const Block& sums) {
        const Block output = patches_.get_output_block(panel, output_, out_channels, get_area(tile));
        patches_.read(panel, output_, out_channels, output);
        const Index inner_size = panel.columns.size();
        multiplier_.invalidate_packed_b();
        for_each_chunk(in_channels, [&](IndexRange chunk) {
            patches_.run(&WindowKernels::gather, panel, images_, chunk, get_panel_rows(panel, chunk, chunk));
            prefetch_next_bundle(panel, chunk);
            for_each_group(chunk, [&](Index group, IndexRange channels) {
                const Block output_gradient = offset_rows(output, group * group_out_channels_ - out_channels.begin);
                const Block rows = get_panel_rows(panel, chunk, channels);
                const Block c = offset_rows(sums, channels.begin * tap_count_);
                const Index row_count = channels.size() * tap_count_;
                if (group_out_channels_ == 1)  // one column would not fill the GEMM kernel's vectors
                    return multiplier_.kernels().multiply_by_dot_products(
                        {output_gradient, transpose_block(rows), {}, c, c, 1, row_count, inner_size, false, {}, 1});
                multiplier_.accumulate(
                    {rows, transpose_block(output_gradient), c, row_count, group_out_channels_, inner_size});
            });
        });
    }

    /// The number of input channels that are gathered or scattered at once: several entire groups, or part of one.
    Index choose_chunk_size() const {
        constexpr Index plane_block_size = 8;
        // col2im reads the GEMM's output, which should still be in the L1 cache.
        const Index max_row_count = op_ == op_id<primitives::ConvBackwardInput> ? 72 : 288;
        if (group_in_channels_ < plane_block_size && tap_count_ <= 64)
            return std::min(plane_block_size / group_in_channels_ * group_in_channels_, images_.shape()[1]);
        const Index max_channel_count =
            tap_count_ > 64 ? std::max<Index>(512 / tap_count_, 1)
                            : std::max(max_row_count / tap_count_ / plane_block_size, Index{1}) * plane_block_size;
        return std::min(max_channel_count, group_in_channels_);
    }

    Index choose_panel_width() const {
        constexpr Index strip_bytes = 256;
        constexpr Index target_panel_bytes = 24576;
        if (op_ == op_id<primitives::ConvBackwardWeight>) return 4 * strip_bytes / element_bytes_;  // the width is K
        return std::clamp<Index>(target_panel_bytes / (chunk_size_ * tap_count_ * strip_bytes), 1, 8) * strip_bytes /
               element_bytes_;
    }

    void for_each_panel(IndexRange images, WorkPartition partition, const auto& action) {
        patches_.for_each_bundle(images, partition, get_area(permutations),
                                 [&](IndexRange, std::span<const Panel> panels) {
                                     for (const Panel& panel : panels) action(panel);
                                 });
    }

    void for_each_chunk(IndexRange in_channels, const auto& action) const {
        for (IndexRange chunk{in_channels.begin, 0}; chunk.begin < in_channels.end; chunk.begin = chunk.end) {
            chunk.end = std::min(chunk.begin + chunk_size_, in_channels.end);
            if (chunk_size_ < group_in_channels_)
                chunk.end = std::min(chunk.end, round_up(chunk.begin + 1, group_in_channels_));
            action(chunk);
        }
    }

    /// Calls `action(group, channels)` for each group, with the channels that it has in `chunk`.
    void for_each_group(IndexRange chunk, const auto& action) const {
        for (Index group = chunk.begin / group_in_channels_; group * group_in_channels_ < chunk.end; ++group)
            action(group, IndexRange{std::max(group * group_in_channels_, chunk.begin),
                                     std::min((group + 1) * group_in_channels_, chunk.end)});
    }

    IndexRange get_out_channels(IndexRange in_channels) const {
        return {in_channels.begin / group_in_channels_ * group_out_channels_,
                divide_up(in_channels.end, group_in_channels_) * group_out_channels_};
    }
    Block offset_rows(const Block& block, Index row) const {
        return {block.data + row * block.row_stride * element_bytes_, block.row_stride, block.column_stride};
    }
    static Block transpose_block(const Block& block) { return {block.data, block.column_stride, block.row_stride}; }
    Block get_weight_block(Index first_out_channel, IndexRange in_channels) const {
        return offset_rows({weights_.data + in_channels.begin % group_in_channels_ * tap_count_ * element_bytes_,
                            group_in_channels_ * tap_count_, 1},
                           first_out_channel);
    }
    Block get_panel_rows(const Panel& panel, IndexRange chunk, IndexRange in_channels) const {
        return offset_rows({get_area(panel_rows), panel.stride, 1}, (in_channels.begin - chunk.begin) * tap_count_);
    }

    /// Makes the next GEMM prefetch the fraction of the next bundle that corresponds to `panel` and `chunk`.
    void prefetch_next_bundle(const Panel& panel, IndexRange chunk) {
        const Index channel_count = images_.shape()[1];
        const Index total_work = panel.bundle_size * output_.shape().numel(2, 4) * channel_count;
        const Index completed_work = panel.columns.begin * channel_count + panel.columns.size() * chunk.begin;
        const auto get_bundle_bytes = [&](const ArrayView& array) {
            return panel.bundle_size * array.shape().numel(1, 4) * element_bytes_;
        };
        if (panel.first_image + 2 * panel.bundle_size > images_.shape()[0] ||
            get_bundle_bytes(images_) + get_bundle_bytes(output_) > max_prefetch_bytes)
            return;

        PrefetchList list(get_area(prefetch_list), element_bytes_);
        const auto add = [&](const ArrayView& array, bool is_written) {
            const Index chunk_count = get_bundle_bytes(array) / PrefetchQueue::chunk_bytes;
            list.add(array.data + (panel.first_image + panel.bundle_size) * array.shape().numel(1, 4) * element_bytes_,
                     {chunk_count * completed_work / total_work,
                      chunk_count * (completed_work + panel.columns.size() * chunk.size()) / total_work},
                     is_written);
        };
        add(images_, op_ == op_id<primitives::ConvBackwardInput>);
        add(output_, op_ == op_id<primitives::Conv>);
        multiplier_.set_prefetches(list.get_queue());
    }

    std::byte* get_area(ScratchArea area) const { return scratch_ + offsets_[area]; }

    Op op_;
    ArrayView images_;
    ArrayView output_;
    ArrayView weights_;
    std::byte* bias_;
    Index element_bytes_;
    Index tap_count_;
    Index group_in_channels_;
    Index group_out_channels_;
    PanelMultiplier multiplier_;
    Index chunk_size_;
    Patches patches_;
    std::array<Index, area_count + 1> offsets_{};
    std::byte* scratch_ = nullptr;
};

}  // namespace

StandaloneKernel select_conv_kernel(const KernelCall& call) {
    const WindowOperands operands(call);
    const Index group_count = call.params.as<ConvParams>().group_count;
    if (operands.images.shape()[1] == group_count && operands.output.shape()[1] == group_count)
        return select_pool_depthwise_kernel(call);
    const Convolution convolution(call);
    return {[](const KernelCall& bound_call, WorkPartition partition, std::byte* scratch) {
                Convolution(bound_call).run(partition, scratch);
            },
            convolution.estimate_nanoseconds(), convolution.get_scratch_size()};
}

}  // namespace xg::detail::cpu
