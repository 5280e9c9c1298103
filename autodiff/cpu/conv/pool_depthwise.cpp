// Pooling and depthwise convolution, where each output element depends on one input plane. They need no GEMM and no
// panel of patches, only the lane permutations.
#include <xgrad/autodiff/cpu/conv/patches.hpp>
#include <xgrad/autodiff/cpu/gemm/sum_tree.hpp>
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cstring>
#include <numeric>

namespace xg::detail::cpu {
namespace {

class PoolDepthwise {
public:
    explicit PoolDepthwise(const KernelCall& call)
        : op_(call.op),
          operands_(call),
          dtype_(call.output().layout->dtype),
          patches_(operands_, choose_panel_width(operands_.geometry.tap_count())) {}

    double estimate_nanoseconds() const {
        return 0.05 * static_cast<double>(operands_.output.layout->element_count * patches_.tap_count());
    }
    /// Scratch memory holds the permutations, an output tile and, for a weight gradient, one vector per weight and
    /// the levels of their SumTree.
    Index get_scratch_size() const {
        if (op_ != op_id<primitives::ConvBackwardWeight>) return get_sums_offset();
        return get_sums_offset() + round_up((1 + count_sum_levels()) * get_sums_bytes(), 64);
    }

    void run(WorkPartition partition, std::byte* scratch) {
        scratch_ = scratch;
        const Shape& shape = operands_.images.shape();
        if (op_ != op_id<primitives::ConvBackwardWeight>) {
            const auto [images, remainder] = ImagePartition(partition, shape[0]);
            return run_images(images, remainder.get_range(shape[1]));
        }
        const auto [batch_chunks, remainder] = ImagePartition(partition, get_batch_chunk_count());
        for (Index batch_chunk = batch_chunks.begin; batch_chunk < batch_chunks.end; ++batch_chunk)
            run_backward_weight(batch_chunk, remainder.get_range(shape[1]));
    }

private:
    static constexpr Index plane_block_size = 8;

    static Index choose_panel_width(Index tap_count) {
        constexpr Index max_element_count = 4096;  // per plane
        return std::clamp<Index>(max_element_count / tap_count / 16, 1, 16) * 16;
    }
    Index get_sums_offset() const {
        return patches_.get_permutation_bytes() + patches_.get_panel_bytes(plane_block_size);
    }
    Index get_sums_bytes() const {
        return operands_.images.shape()[1] * patches_.tap_count() * get_kernel_table().vector_bytes;
    }

    Index get_batch_chunk_count() const { return operands_.auxiliary.shape()[0]; }
    /// The number of panels whose weight gradients are added in sequence, which gives each lane about 256 terms.
    Index get_fan_in() const {
        return std::max<Index>(256 * operands_.geometry.lane_count / choose_panel_width(patches_.tap_count()), 8);
    }
    Index count_sum_levels() const {
        return SumTree::count_levels(patches_.count_panels_per_chunk(get_batch_chunk_count()), get_fan_in());
    }

    bool adds_to_images() const {
        return op_ == op_id<primitives::MaxPoolBackward> || op_ == op_id<primitives::SumPoolBackward> ||
               op_ == op_id<primitives::ConvBackwardInput>;
    }
    bool adds_to_output() const { return op_ == op_id<primitives::SumPool> || op_ == op_id<primitives::Conv>; }

    static void for_each_plane_block(IndexRange channels, const auto& action) {
        for (Index first = channels.begin; first < channels.end; first += plane_block_size)
            action(IndexRange{first, std::min(first + plane_block_size, channels.end)});
    }

    void run_backward_weight(Index batch_chunk, IndexRange channel_range) {
        std::byte* const sums = scratch_ + get_sums_offset();
        std::byte* const levels = sums + get_sums_bytes();
        const Index channel_size = patches_.tap_count() * operands_.geometry.lane_count;
        const Index channel_bytes = channel_size * get_dtype_size(dtype_);
        const auto get_tree = [&, level_count = count_sum_levels(), fan_in = get_fan_in()](IndexRange channels) {
            const Index offset = channels.begin * channel_bytes;
            return SumTree{
                dtype_, {sums + offset, 0, 1}, 1, channels.size() * channel_size, levels + offset * level_count,
                fan_in};
        };
        std::memset(sums, 0, static_cast<std::size_t>(get_sums_bytes()));
        const IndexRange images =
            WorkPartition{static_cast<int>(batch_chunk), static_cast<int>(get_batch_chunk_count())}.get_range(
                operands_.images.shape()[0]);
        Index panel_count = 0;
        patches_.for_each_bundle(images, {}, scratch_, [&](IndexRange, std::span<const Panel> panels) {
            for_each_plane_block(channel_range, [&](IndexRange channels) {
                const SumTree tree = get_tree(channels);
                for (Index panel_index = panel_count; const Panel& panel : panels) {
                    tree.carry(panel_index++);
                    run_panel(panel, channels);
                }
            });
            panel_count += std::ssize(panels);
        });
        for_each_plane_block(channel_range, [&](IndexRange channels) { get_tree(channels).collect(panel_count - 1); });
        dtype_ == f32 ? reduce_lanes<float>(batch_chunk, channel_range)
                      : reduce_lanes<double>(batch_chunk, channel_range);
    }

    void run_images(IndexRange images, IndexRange channel_range) {
        patches_.for_each_bundle(images, {}, scratch_, [&](IndexRange bundle, std::span<const Panel> panels) {
            for_each_plane_block(channel_range, [&](IndexRange channels) {
                if (panels.front().columns.begin == 0 && (adds_to_images() || adds_to_output()))
                    patches_.initialize_planes(adds_to_images() ? operands_.images : operands_.output, bundle, channels,
                                               operands_.bias);
                for (const Panel& panel : panels) run_panel(panel, channels);
            });
        });
    }

    void run_panel(const Panel& panel, IndexRange channels) const {
        const auto& [images, output, auxiliary, bias, geometry] = operands_;
        const Block rows =
            patches_.get_output_block(panel, output, channels, scratch_ + patches_.get_permutation_bytes());
        const bool is_max_pool = op_ == op_id<primitives::MaxPool>;
        if (!is_max_pool) patches_.read(panel, output, channels, rows);

        const Index first_weight = channels.begin * patches_.tap_count();
        if (op_ == op_id<primitives::ConvBackwardWeight>) {
            std::byte* const sums = scratch_ + get_sums_offset() + first_weight * get_kernel_table().vector_bytes;
            patches_.run(&WindowKernels::depthwise_backward_weight, panel, images, channels, rows, sums);
        } else if (is_max_pool || op_ == op_id<primitives::MaxPoolBackward>) {
            std::byte* const auxiliary_planes =
                auxiliary.data != nullptr ? patches_.get_planes(panel, auxiliary, channels) : nullptr;
            patches_.run(is_max_pool ? &WindowKernels::max_pool_forward : &WindowKernels::max_pool_backward, panel,
                         images, channels, rows, auxiliary_planes);
        } else {
            std::byte* const weights =
                auxiliary.data != nullptr ? auxiliary.data + first_weight * get_dtype_size(dtype_) : nullptr;
            patches_.run(
                adds_to_output() ? &WindowKernels::depthwise_forward : &WindowKernels::depthwise_backward_input, panel,
                images, channels, rows, weights);
        }
        if (is_max_pool || adds_to_output()) patches_.write(panel, output, channels, rows);
    }

    template <class T>
    void reduce_lanes(Index batch_chunk, IndexRange channels) const {
        const Index lane_count = get_kernel_table().vector_bytes / Index{sizeof(T)};
        const T* const sums = reinterpret_cast<const T*>(scratch_ + get_sums_offset());
        T* const weights = operands_.auxiliary.as<T>() + batch_chunk * operands_.auxiliary.shape()[1];
        for (Index i = channels.begin * patches_.tap_count(); i < channels.end * patches_.tap_count(); ++i)
            weights[i] = std::accumulate(sums + i * lane_count, sums + (i + 1) * lane_count, T{});
    }

    Op op_;
    WindowOperands operands_;
    DType dtype_;
    Patches patches_;
    std::byte* scratch_ = nullptr;
};

}  // namespace

StandaloneKernel select_pool_depthwise_kernel(const KernelCall& call) {
    const PoolDepthwise kernel(call);
    return {[](const KernelCall& bound_call, WorkPartition partition, std::byte* scratch) {
                PoolDepthwise(bound_call).run(partition, scratch);
            },
            kernel.estimate_nanoseconds(), kernel.get_scratch_size()};
}

}  // namespace xg::detail::cpu
