// Kernels that move elements: cat, slice_backward, gather and scatter_add.
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cstring>

namespace xg::detail::cpu {
namespace {

double estimate_copy_nanoseconds(const KernelCall& call) {
    return 0.02 * static_cast<double>(call.output().layout->bytes());
}

/// A view of the indices `range` along one axis of an array.
struct AxisSlice {
    AxisSlice(const ArrayView& base, int axis, IndexRange range)
        : layout(base.shape().with(axis, range.size()), base.layout->strides, base.layout->dtype),
          data(base.data + range.begin * base.layout->strides[axis] * get_dtype_size(layout.dtype)) {}

    ArrayView view() const { return {&layout, data}; }

    Layout layout;
    std::byte* data;
};

/// Copies `source` to the array at `destination`, which has the same shape and the given `strides`.
void copy_strided(const ArrayView& source, std::byte* destination, const Strides& strides, WorkPartition partition) {
    if (source.layout->element_count == 0) return;
    const DType dtype = source.layout->dtype;
    const Index element_bytes = get_dtype_size(dtype);
    const BlockCopy copy_block(dtype);
    const std::array operand_strides{source.layout->strides, strides};
    const CoalescedAxes tiled = coalesce_tiled_axes(source.shape(), operand_strides);
    // Each kernel call copies the entire last axis and a band of the previous axis, so a transpose stays in the cache.
    constexpr Index band_height = 32;
    const bool has_rows = tiled.sizes.size() > 1;
    const Shape outer = has_rows ? tiled.sizes.without_axis(tiled.sizes.size() - 1) : tiled.sizes;
    std::array<Strides, 2> outer_strides;
    for (int axis = 0; axis < outer.size(); ++axis) {
        for (std::size_t i = 0; i < 2; ++i) outer_strides[i].push_back(operand_strides[i][tiled.axes[axis]]);
    }
    for_each_row(outer, outer_strides, partition, [&](auto offsets, Index length, auto steps) {
        const auto copy = [&](Index first, Index row_count, Index column_count, Index source_step,
                              Index destination_step) {
            copy_block({source.data + (offsets[0] + first * steps[0]) * element_bytes, steps[0], source_step},
                       {destination + (offsets[1] + first * steps[1]) * element_bytes, steps[1], destination_step},
                       row_count, column_count);
        };
        if (!has_rows) return copy(0, 1, length, steps[0], steps[1]);
        const Index last = tiled.axes.back();
        for (Index row = 0; row < length; row += band_height)
            copy(row, std::min(band_height, length - row), tiled.sizes.back(), operand_strides[0][last],
                 operand_strides[1][last]);
    });
}

void cat(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const Layout& layout = *call.output().layout;
    const Index axis = call.params.as<AxisParams>().axis;
    std::byte* destination = call.output().data;
    for (const ArrayView& input : call.operands.first(call.input_count)) {
        // Skip an input that a plan has computed in place.
        if (input.data != destination) copy_strided(input, destination, layout.strides, partition);
        destination += input.shape()[axis] * layout.strides[axis] * get_dtype_size(layout.dtype);
    }
}

void slice_backward(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const Layout& layout = *call.output().layout;
    const auto params = call.params.as<SliceParams>();
    const auto axis = static_cast<int>(params.axis);
    const Index start = *call.operands[1].as<Index>();
    const Index step = params.step;
    // Each thread zeroes and fills its own range of the first axis whose size exceeds 1.
    int split_axis = 0;
    while (split_axis < axis && layout.shape[split_axis] == 1) ++split_axis;
    const IndexRange range = partition.get_range(layout.shape[split_axis]);
    const AxisSlice cleared(call.output(), split_axis, range);
    std::memset(cleared.data, 0, static_cast<std::size_t>(cleared.layout.bytes()));

    const auto count_sources_before = [&](Index position) {
        const Index distance = step > 0 ? position - start : start - position + 1;
        return std::min(divide_up(std::max<Index>(distance, 0), std::abs(step)), call.operands[0].shape()[axis]);
    };
    IndexRange source_range = range;
    if (split_axis == axis)
        source_range = {count_sources_before(step > 0 ? range.begin : range.end),
                        count_sources_before(step > 0 ? range.end : range.begin)};
    if (source_range.size() == 0) return;
    const Strides strides = layout.strides.with(axis, layout.strides[axis] * step);
    const Index offset = start * layout.strides[axis] + source_range.begin * strides[split_axis];
    copy_strided(AxisSlice(call.operands[0], split_axis, source_range).view(),
                 call.output().data + offset * get_dtype_size(layout.dtype), strides, {});
}

/// Calls `action(sequential, sequential_step, indexed, indexed_step, length)` for runs of corresponding elements.
/// `sequential` has the shape of `index`, and `index` selects from `indexed` along `axis`.
template <class T, class Action>
void for_each_indexed(const ArrayView& sequential, const ArrayView& index, const ArrayView& indexed, int axis,
                      WorkPartition partition, Action action) {
    const Index axis_stride = indexed.layout->strides[axis];
    const std::array strides{sequential.layout->strides, index.layout->strides, indexed.layout->strides.with(axis, 0)};
    for_each_row(index.shape(), strides, partition, [&](auto offsets, Index length, auto steps) {
        T* const sequential_row = sequential.as<T>() + offsets[0];
        const Index* const indices = index.as<Index>() + offsets[1];
        T* const indexed_row = indexed.as<T>() + offsets[2];
        if (steps[1] == 0)
            return action(sequential_row, steps[0], indexed_row + *indices * axis_stride, steps[2], length);
        for (Index i = 0; i < length; ++i)
            action(sequential_row + i * steps[0], 0, indexed_row + i * steps[2] + indices[i * steps[1]] * axis_stride,
                   0, 1);
    });
}

template <class T>
void gather(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    for_each_indexed<T>(call.output(), call.operands[1], call.operands[0], call.params.as<AxisParams>().axis, partition,
                        [](T* destination, Index destination_step, const T* source, Index source_step, Index length) {
                            if (destination_step == 1 && source_step == 1)
                                return void(std::copy_n(source, length, destination));
                            for (Index i = 0; i < length; ++i)
                                destination[i * destination_step] = source[i * source_step];
                        });
}

/// The axis along which threads split a scatter: the first with a size over 1, other than the indexed axis, where
/// duplicate indices would cause a data race.
std::optional<int> find_scatter_split_axis(const KernelCall& call) {
    for (int axis = 0; axis < call.output().shape().size(); ++axis) {
        if (axis != call.params.as<AxisParams>().axis && call.output().shape()[axis] > 1) return axis;
    }
    return std::nullopt;
}

template <class T>
void scatter_add(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const auto axis = call.params.as<AxisParams>().axis;
    const int split_axis = find_scatter_split_axis(call).value_or(axis);
    const Layout& layout = *call.output().layout;
    const IndexRange range =
        partition.get_range(layout.shape[split_axis], divide_up(64 / Index{sizeof(T)}, layout.strides[split_axis]));
    const AxisSlice output(call.output(), split_axis, range);
    for_each_row(output.layout.shape, std::array{layout.strides}, {}, [&](auto offsets, Index length, auto steps) {
        for (Index i = 0; i < length; ++i) output.view().as<T>()[offsets[0] + i * steps[0]] = T{};
    });
    const Index source_count = call.operands[1].shape()[split_axis];
    const IndexRange source_range =
        split_axis == axis ? IndexRange{0, source_count}
                           : IndexRange{std::min(range.begin, source_count), std::min(range.end, source_count)};
    for_each_indexed<T>(AxisSlice(call.operands[0], split_axis, source_range).view(),
                        AxisSlice(call.operands[1], split_axis, source_range).view(), output.view(), axis, {},
                        [](const T* source, Index source_step, T* destination, Index destination_step, Index length) {
                            for (Index i = 0; i < length; ++i)
                                destination[i * destination_step] += source[i * source_step];
                        });
}

/// Indexing individual elements is much slower than indexing entire rows.
double estimate_indexing_nanoseconds(const KernelCall& call) {
    const Layout& index = *call.operands[1].layout;
    const bool indexes_rows = !index.shape.empty() && index.strides.back() == 0;
    return estimate_copy_nanoseconds(call) + (indexes_rows ? 0.1 : 0.5) * static_cast<double>(index.element_count);
}

}  // namespace

StandaloneKernel select_cat_kernel(const KernelCall& call) { return {cat, estimate_copy_nanoseconds(call)}; }
StandaloneKernel select_slice_backward_kernel(const KernelCall& call) {
    return {slice_backward, estimate_copy_nanoseconds(call)};
}

StandaloneKernel select_gather_kernel(const KernelCall& call) {
    return visit_element_type(call.output().layout->dtype, [&]<class T>(T) {
        return StandaloneKernel{gather<T>, estimate_indexing_nanoseconds(call)};
    });
}

StandaloneKernel select_scatter_add_kernel(const KernelCall& call) {
    return visit_element_type(call.output().layout->dtype, [&]<class T>(T) {
        return StandaloneKernel{scatter_add<T>,
                                find_scatter_split_axis(call) ? estimate_indexing_nanoseconds(call) : 0};
    });
}

}  // namespace xg::detail::cpu
