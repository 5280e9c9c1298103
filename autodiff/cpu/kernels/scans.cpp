// Kernels that scan along one axis: argmax, argmin and cumsum.
#include <xgrad/autodiff/cpu/kernels/standalone.hpp>

#include <cmath>

namespace xg::detail::cpu {
namespace {

/// The input of a scan, viewed as (outer_size, length, inner_size). A line is one 1-D slice along the middle axis.
struct ScanShape {
    ScanShape(const KernelCall& call, int axis) {
        const Shape& shape = call.operands[0].shape();
        outer_size = shape.numel(0, axis);
        length = shape[axis];
        inner_size = shape.numel(axis + 1, shape.size());
    }

    /// Calls `action(plane, first, width)` for this partition's strips of up to `max_search_width` adjacent lines.
    template <class Action>
    void for_each_strip(WorkPartition partition, Action action) const {
        constexpr Index granularity = 16;
        const Index lines_per_plane = round_up(inner_size, granularity);
        const IndexRange range = partition.get_range(outer_size * lines_per_plane, granularity);
        for (Index line = range.begin; line < range.end;) {
            const Index first = line % lines_per_plane;
            const Index width = std::min({max_search_width, lines_per_plane - first, range.end - line});
            action(line / lines_per_plane, first, std::min(width, inner_size - first));
            line += width;
        }
    }

    Index outer_size;
    Index length;
    Index inner_size;
};

void arg_extreme(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    const auto [axis, is_argmax] = call.params.as<ArgExtremeParams>();
    const ScanShape scan_shape(call, axis);
    const ArrayView& values = call.operands[0];
    const Op op = is_argmax ? op_id<primitives::Amax> : op_id<primitives::Amin>;
    const OpKernels& extreme = get_kernel_table().ops[to_index(op)][to_index(values.layout->dtype)];
    const Index element_bytes = get_dtype_size(values.layout->dtype);
    auto* const indices = call.output().as<Index>();
    if (scan_shape.inner_size == 1) {
        const IndexRange range = partition.get_range(scan_shape.outer_size);
        return extreme.search_rows(
            {values.data + range.begin * scan_shape.length * element_bytes, scan_shape.length, 1}, range.size(),
            scan_shape.length, indices + range.begin);
    }
    scan_shape.for_each_strip(partition, [&](Index plane, Index first, Index width) {
        extreme.search_columns(
            {values.data + (plane * scan_shape.length * scan_shape.inner_size + first) * element_bytes,
             scan_shape.inner_size, 1},
            scan_shape.length, width, indices + plane * scan_shape.inner_size + first);
    });
}

template <class T>
void cumsum(const KernelCall& call, WorkPartition partition, std::byte* /*scratch*/) {
    // As in PyTorch, floats accumulate in double. Integers wrap around.
    using Accumulator = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
    const auto [axis, reverse] = call.params.as<CumsumParams>();
    const ScanShape scan_shape(call, axis);
    const Index step = reverse ? -scan_shape.inner_size : scan_shape.inner_size;
    const T* const input = call.operands[0].as<T>();
    T* const output = call.output().as<T>();
    // Scans `width` lines, `line_stride` elements apart, in lockstep.
    const auto scan = [&](Index start, auto&& totals, auto width, auto line_stride) {
        if (reverse) start += (scan_shape.length - 1) * scan_shape.inner_size;
        for (Index remaining = scan_shape.length; remaining > 0; --remaining, start += step) {
            for (Index line = 0; line < width; ++line) {
                const Index position = start + line * line_stride;
                output[position] = static_cast<T>(totals.data()[line] += static_cast<Accumulator>(input[position]));
            }
        }
    };
    constexpr std::integral_constant<Index, 1> one;
    if (scan_shape.inner_size > 1) {
        std::array<Accumulator, max_search_width> totals;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        return scan_shape.for_each_strip(partition, [&](Index plane, Index first, Index width) {
            std::fill_n(totals.begin(), width, Accumulator{0});
            scan(plane * scan_shape.length * scan_shape.inner_size + first, totals, width, one);
        });
    }
    // Interleaving rows hides the latency of an addition.
    constexpr std::integral_constant<Index, 3> interleaved_row_count;
    auto [row, end] = partition.get_range(scan_shape.outer_size);
    for (; row + interleaved_row_count <= end; row += interleaved_row_count)
        scan(row * scan_shape.length, std::array<Accumulator, interleaved_row_count>{}, interleaved_row_count,
             scan_shape.length);
    for (; row < end; ++row) scan(row * scan_shape.length, std::array<Accumulator, 1>{}, one, one);
}

double estimate_scan_nanoseconds(const KernelCall& call) {
    return 0.5 * static_cast<double>(call.operands[0].layout->element_count);
}

}  // namespace

StandaloneKernel select_arg_extreme_kernel(const KernelCall& call) {
    return {arg_extreme, estimate_scan_nanoseconds(call) / 4};
}

StandaloneKernel select_cumsum_kernel(const KernelCall& call) {
    return visit_element_type(call.output().layout->dtype,
                              [&]<class T>(T) { return StandaloneKernel{cumsum<T>, estimate_scan_nanoseconds(call)}; });
}

}  // namespace xg::detail::cpu
