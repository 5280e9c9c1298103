#include <xgrad/autodiff/cpu/kernels/iteration_space.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>

#include <bit>
#include <utility>

namespace xg::detail::cpu {
namespace {

IterationSpace make_elementwise_space(const KernelCall& call) {
    const Shape& shape = call.output().shape();
    PoolVector<Strides> strides;
    strides.reserve(call.operands.size());
    for (const ArrayView& operand : call.operands) {
        const bool is_coefficient_vector =
            get_primitive(call.op).has_coefficients && strides.size() + 1 == call.input_count;
        strides.push_back((is_coefficient_vector ? Layout({}, f32) : *operand.layout).broadcast_strides(shape));
    }
    const auto [sizes, axes] = coalesce_tiled_axes(shape, strides);
    const int rank = sizes.size();
    IterationSpace space{.planes = sizes.part(0, rank - 2),
                         .row_count = rank > 1 ? sizes[rank - 2] : 1,
                         .column_count = rank > 0 ? sizes.back() : 1,
                         .operand_strides = {}};
    space.operand_strides.reserve(strides.size());
    for (const Strides& s : strides) {
        OperandStrides& matrix_strides = space.operand_strides.emplace_back(
            OperandStrides{rank > 1 ? s[axes[rank - 2]] : 0, rank > 0 ? s[axes.back()] : 1});
        for (int axis = 0; axis < rank - 2; ++axis) matrix_strides.plane_strides.push_back(s[axes[axis]]);
    }
    return space;
}

IterationSpace make_reduction_space(const KernelCall& call) {
    const auto [length, inner_size, run_length] = call.params.as<ReducePassParams>();
    const Layout& input = *call.operands[0].layout;
    if (reduces_all_rows(call))
        return {.planes = {},
                .row_count = 1,
                .column_count = inner_size,
                .operand_strides = {{inner_size, 1}, {inner_size, 1}}};
    const Index outer_size = input.element_count / (length * inner_size);
    const Index run_count = divide_up(length, run_length);
    const Strides input_strides = input.reshaped_strides({outer_size, length, inner_size}).value_or(Strides());
    if (is_row_reduction(call))
        return {.planes = {},
                .row_count = outer_size,
                .column_count = length,
                .operand_strides = {{input_strides[0], input_strides[1]}, {run_count, 1}}};
    if (outer_size == 1)
        return {.planes = {},
                .row_count = length,
                .column_count = inner_size,
                .operand_strides = {{input_strides[1], input_strides[2]}, {inner_size, 1}}};
    return {.planes = {outer_size},
            .row_count = length,
            .column_count = inner_size,
            .operand_strides = {{input_strides[1], input_strides[2], {input_strides[0]}},
                                {inner_size, 1, {run_count * inner_size}}}};
}

/// The strides of a batch of matrices, optionally transposed, broadcast to `planes`.
OperandStrides get_matrix_strides(const Layout& layout, bool is_transposed, const Shape& planes) {
    const int rank = layout.shape.size();
    OperandStrides matrix_strides{layout.strides[rank - (is_transposed ? 1 : 2)],
                                  layout.strides[rank - (is_transposed ? 2 : 1)]};
    if (!planes.empty()) {
        matrix_strides.plane_strides = layout.broadcast_strides(planes.concat(layout.shape.part(rank - 2, rank)));
    }
    return matrix_strides;
}

IterationSpace make_matmul_space(const KernelCall& call) {
    const Shape& shape = call.output().shape();
    IterationSpace space{
        .planes = {}, .row_count = shape[shape.size() - 2], .column_count = shape.back(), .operand_strides = {}};
    if (shape.size() > 2) space.planes = shape.part(0, shape.size() - 2);
    const bool is_transposed = is_transposed_matmul(call);
    const auto params = call.params.as<MatmulParams>();
    space.operand_strides.reserve(call.operands.size());
    for (std::size_t operand = 0; operand < 2; ++operand) {
        space.operand_strides.push_back(get_matrix_strides(
            *call.operands[operand].layout, (operand == 0 ? params.transpose_a : params.transpose_b) != is_transposed,
            space.planes));
    }
    for (std::size_t operand = 0; operand < 2 && params.split_k_count > 1; ++operand) {
        const int inner_axis = operand == 0 && !params.transpose_a ? 1 : 0;
        space.operand_strides[operand].plane_strides = {get_inner_size(call) *
                                                        call.operands[operand].layout->strides[inner_axis]};
    }
    if (call.input_count == 3) space.operand_strides.push_back({0, 1});
    space.operand_strides.push_back(get_matrix_strides(*call.output().layout, is_transposed, space.planes));
    if (is_transposed) std::swap(space.row_count, space.column_count);
    return space;
}

}  // namespace

Index get_reduction_run_length(Index inner_size) {
    // A tile holds complete runs, so a run is about as large as the preferred tile.
    if (inner_size == 1) return 2048;
    return std::max<Index>(32, static_cast<Index>(std::bit_floor(static_cast<std::size_t>(512 / inner_size))));
}

CoalescedAxes coalesce_tiled_axes(const Shape& shape, std::span<const Strides> strides) {
    CoalescedAxes coalesced = coalesce_axes(shape, strides);
    const int row_axis = coalesced.axes.size() - 2;
    for (int axis = 0; axis < row_axis; ++axis) {
        const auto is_contiguous_along_axis = [&](const Strides& s) {
            return s[coalesced.axes[axis]] == 1 && std::abs(s[coalesced.axes.back()]) > 1;
        };
        if (std::ranges::none_of(strides, is_contiguous_along_axis)) continue;
        std::swap(coalesced.sizes[axis], coalesced.sizes[row_axis]);
        std::swap(coalesced.axes[axis], coalesced.axes[row_axis]);
        break;
    }
    return coalesced;
}

IterationSpace make_iteration_space(const KernelCall& call) {
    switch (get_primitive(call.op).kind) {
        case PrimitiveKind::elementwise:
            return make_elementwise_space(call);
        case PrimitiveKind::reduce:
            return make_reduction_space(call);
        case PrimitiveKind::matmul:
            return make_matmul_space(call);
        case PrimitiveKind::view:
        case PrimitiveKind::standalone:
            break;
    }
    std::unreachable();
}

Index get_inner_size(const KernelCall& call) {
    const Shape& a = call.operands[0].shape();
    const Index inner_size = a[a.size() - (call.params.as<MatmulParams>().transpose_a ? 2 : 1)];
    return inner_size / call.params.as<MatmulParams>().split_k_count;
}

bool is_transposed_matmul(const KernelCall& call) {
    const Layout& a = *call.operands[0].layout;
    const int row_axis = a.shape.size() - (call.params.as<MatmulParams>().transpose_a ? 1 : 2);
    return call.output().shape().back() == 1 && call.input_count == 2 && a.strides[row_axis] == 1;
}

}  // namespace xg::detail::cpu
