// The part of LoopBuilder that converts instructions to steps. loop_layout.cpp has the memory layout.
#include <xgrad/autodiff/cpu/gemm/gemm.hpp>
#include <xgrad/autodiff/cpu/loop/loop_builder.hpp>

#include <bit>
#include <utility>

namespace xg::detail::cpu {
namespace {

constexpr double nanoseconds_per_byte = 0.008;
constexpr double nanoseconds_per_step = 5;

Index get_lane_count(DType dtype) {
    return get_kernel_table().vector_bytes / std::max<Index>(get_dtype_size(dtype), 4);
}

/// The dtype that an elementwise op computes in: that of its non-boolean operands.
DType get_compute_dtype(const KernelCall& call) {
    DType dtype = boolean;
    for (const ArrayView& operand : call.operands) dtype = promote_types(dtype, operand.layout->dtype);
    return dtype == boolean ? f32 : dtype;
}

}  // namespace

TileKernel select_elementwise_kernel(const KernelCall& call) {
    if (call.op != op_id<primitives::Copy>)
        return get_kernel_table().ops[to_index(call.op)][to_index(get_compute_dtype(call))].tile;
    return get_kernel_table().copy[to_index(call.operands[0].layout->dtype)][to_index(call.output().layout->dtype)];
}

LoopBuilder::LoopBuilder(const Shape& planes, Index row_count, Index column_count, std::size_t instruction_count)
    : is_long_chain_(instruction_count >= 16 && row_count == 1) {
    loop_.planes = planes;
    loop_.row_count = row_count;
    loop_.column_count = column_count;
    uses_.reserve(max_operands);
}

LoopBuilder::Use LoopBuilder::make_use(const LoopOperand& operand, DType dtype, const OperandStrides& strides) {
    max_element_bytes_ = std::max(max_element_bytes_, get_dtype_size(dtype));
    Use use{operand.slot,       operand.is_local,     dtype, strides.row_stride, strides.column_stride,
            strides.row_stride, strides.column_stride};
    if (!loop_.planes.empty()) {
        use.plane_strides_index = static_cast<int>(plane_strides_.size());
        plane_strides_.push_back(strides.plane_strides);
    }
    return use;
}

LoopBuilder::Use LoopBuilder::make_dense_temporary(DType dtype, Extent extent) {
    return {next_temporary_--, true, dtype, extent == Extent::per_row ? 0 : loop_.column_count, 1, 0, 0};
}

LoopBuilder::Use LoopBuilder::stage_operand(const Use& use, Extent extent, TileKernel kernel) {
    if (kernel == nullptr) kernel = get_kernel_table().copy[to_index(use.dtype)][to_index(use.dtype)];
    for (const StagedOperand& earlier : staged_operands_) {
        if (earlier.original == use && earlier.kernel == kernel) return earlier.copy;
    }
    const Use copy = make_dense_temporary(use.dtype, extent);
    add_step({kernel, {}, 0, extent}, std::array{use, copy}, 1);
    // A narrow row that is broadcast to all rows is the same in every tile, so it is copied once.
    steps_.back().is_setup = extent == Extent::tile && !use.is_local && use.per_row == 0 && loop_.planes.empty() &&
                             loop_.column_count < get_lane_count(use.dtype);
    needs_full_rows_ |= steps_.back().is_setup;
    loop_.can_split_columns &= !steps_.back().is_setup;
    staged_operands_.push_back({use, copy, kernel});
    return copy;
}

void LoopBuilder::add_step(const Step& step, std::span<const Use> uses, std::size_t input_count) {
    steps_.push_back({step, static_cast<int>(uses_.size()), static_cast<int>(input_count),
                      static_cast<int>(uses.size() - input_count)});
    for (const Use& use : uses) {
        uses_.push_back(use);
        has_transposed_operand_ |= use.column_stride != 0 && use.column_stride != 1;
    }
    const Index count =
        loop_.planes.numel() * loop_.row_count * (step.extent == Extent::per_row ? 1 : loop_.column_count);
    loop_.nanoseconds += nanoseconds_per_step + nanoseconds_per_byte * static_cast<double>(count * max_element_bytes_);
}

void LoopBuilder::add(const KernelCall& call, const IterationSpace& space, std::span<const LoopOperand> operands) {
    switch (get_primitive(call.op).kind) {
        case PrimitiveKind::elementwise:
            return add_elementwise(call, space, operands);
        case PrimitiveKind::reduce:
            return add_reduction(call, space, operands);
        case PrimitiveKind::matmul:
            return add_matmul(call, space, operands);
        case PrimitiveKind::view:
        case PrimitiveKind::standalone:
            break;
    }
    std::unreachable();
}

bool LoopBuilder::try_add_single_vector_op(const KernelCall& call, const IterationSpace& space,
                                           std::span<const LoopOperand> operands) {
    const DType dtype = call.output().layout->dtype;
    const TileKernel kernel = get_kernel_table().ops[to_index(call.op)][to_index(dtype)].single_vector;
    const auto has_dtype = [&](const ArrayView& operand) { return operand.layout->dtype == dtype; };
    if (kernel == nullptr || loop_.column_count > get_lane_count(dtype) || !operands.back().is_local ||
        get_primitive(call.op).has_coefficients || !std::ranges::all_of(call.operands, has_dtype)) {
        return false;
    }
    std::array<Use, max_operands> uses{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
        uses[i] = make_use(operands[i], dtype, {loop_.column_count, space.operand_strides[i].column_stride});
        const bool is_full_vector =
            operands[i].is_local && full_vector_slots_.find(to_slot_key(operands[i].slot)) != detail::no_slot;
        if (i < call.input_count && !is_full_vector)
            uses[i] = stage_operand(uses[i], Extent::tile, get_kernel_table().pad_to_vector[to_index(dtype)]);
    }
    full_vector_slots_.find_or_add(to_slot_key(operands.back().slot), 0);
    add_step({kernel, {}, 0, Extent::tile}, std::span(uses).first(operands.size()), call.input_count);
    return true;
}

void LoopBuilder::add_elementwise(const KernelCall& call, const IterationSpace& space,
                                  std::span<const LoopOperand> operands) {
    if (is_long_chain_ && try_add_single_vector_op(call, space, operands)) return;
    const bool per_row = space.is_flat() && space.column_count != loop_.row_count * loop_.column_count;
    const Extent extent = per_row ? Extent::per_row : Extent::tile;
    const DType dtype = get_compute_dtype(call);
    // Rows narrower than a vector are packed contiguously, so that the formula runs on full vectors.
    const bool is_narrow = !per_row && loop_.row_count > 1 && loop_.column_count < get_lane_count(dtype);
    needs_full_rows_ |= per_row;

    std::array<Use, max_operands> uses{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
        Use& use = uses[i] = make_use(operands[i], call.operands[i].layout->dtype, space.operand_strides[i]);
        if (per_row) {
            use.per_row = std::exchange(use.per_column, 0);
        } else if (space.is_flat()) {
            use.per_row = use.row_stride = use.column_stride * loop_.column_count;
        }
        if (i >= call.input_count || call.op == op_id<primitives::Copy>) continue;
        const bool is_scalar = use.row_stride == 0 && use.column_stride == 0;
        if ((use.column_stride != 0 && use.column_stride != 1) || (is_narrow && !is_dense(use) && !is_scalar))
            use = stage_operand(use, extent);
    }
    add_step({select_elementwise_kernel(call), {}, 0, extent}, std::span(uses).first(operands.size()),
             call.input_count);
    loop_.nanoseconds += nanoseconds_per_byte * static_cast<double>(space.numel() * get_dtype_size(dtype)) *
                         (get_primitive(call.op).cost - 1) / 2;
}

void LoopBuilder::add_reduction(const KernelCall& call, const IterationSpace& space,
                                std::span<const LoopOperand> operands) {
    const DType dtype = call.output().layout->dtype;
    const auto params = call.params.as<ReducePassParams>();
    const Index run_length = params.run_length;
    const int shift = std::countr_zero(static_cast<std::uint64_t>(run_length));
    Use input = make_use(operands[0], dtype, space.operand_strides[0]);
    if (input.column_stride != 1) input = stage_operand(input, Extent::tile);
    Use output = make_use(operands[1], dtype, space.operand_strides[1]);

    const OpKernels& reductions = get_kernel_table().ops[to_index(call.op)][to_index(dtype)];
    if (reduces_all_rows(call)) {
        add_step({reductions.all_rows, {}, static_cast<int>(params.length), Extent::tile}, std::array{input, output},
                 1);
        loop_.nanoseconds += nanoseconds_per_byte * static_cast<double>(call.operands[0].layout->bytes());
        return;
    }
    if (is_row_reduction(call)) {
        output.column_shift = shift;
        loop_.column_granularity = run_length;
        needs_full_rows_ |= loop_.column_count <= run_length;
    } else {
        output.row_shift = shift;
        loop_.row_granularity = run_length;
    }
    const TileKernel kernel = is_row_reduction(call) ? reductions.tile : reductions.columns;
    add_step({kernel, {}, static_cast<int>(run_length), Extent::tile}, std::array{input, output}, 1);
}

void LoopBuilder::add_matmul(const KernelCall& call, const IterationSpace& space,
                             std::span<const LoopOperand> operands) {
    const DType dtype = call.output().layout->dtype;
    const Index inner_size = get_inner_size(call);
    for (std::size_t i = 0; i < operands.size(); ++i)
        uses_.push_back(make_use(operands[i], dtype, space.operand_strides[i]));
    if (is_transposed_matmul(call)) std::swap(uses_[0], uses_[1]);
    Use& a = uses_[0];
    Use& b = uses_[1];
    a.per_column = b.per_row = 0;
    uses_.back().per_row = uses_.back().row_stride = loop_.column_count;
    uses_.back().column_stride = 1;

    constexpr Index max_dot_product_size = 4;
    const bool uses_dot_products = a.column_stride == 1 && b.row_stride == 1 && inner_size > max_dot_product_size &&
                                   std::min(loop_.row_count, loop_.column_count) <= max_dot_product_size;
    loop_.matmul = LoopMatmul{.kernels = &select_gemm_kernels(dtype, call.params.as<MatmulParams>().allow_bf16,
                                                              loop_.row_count, loop_.column_count, inner_size),
                              .dtype = dtype,
                              .element_bytes = get_dtype_size(dtype),
                              .inner_size = inner_size,
                              .a = 0,
                              .b = 1,
                              .c = static_cast<std::uint16_t>(call.input_count),
                              .bias = call.input_count == 3 ? std::optional<std::uint16_t>(2) : std::nullopt,
                              .uses_dot_products = uses_dot_products};
    loop_.column_granularity = get_lane_count(dtype);

    constexpr double nanoseconds_per_vector = 0.14;
    constexpr Index packing_cost_in_rows = 6;
    const Index vector_count = loop_.planes.numel() * (loop_.row_count + packing_cost_in_rows) *
                               divide_up(loop_.column_count, loop_.column_granularity);
    loop_.nanoseconds +=
        nanoseconds_per_vector * static_cast<double>(vector_count) * static_cast<double>(inner_size + 4);
}

}  // namespace xg::detail::cpu
