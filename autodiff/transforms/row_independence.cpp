#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/row_independence.hpp>

namespace xg::detail {
namespace {

/// A value has row stride `s` if its element `i`, in row-major order, depends only on row `i / s % row_count` of the
/// input. So a reshape keeps the stride. This one means that the value may mix rows.
constexpr Index unknown_row_stride = 0;

/// Proves from the ops and their shapes that a function processes each row separately.
class RowStrideAnalysis {
public:
    RowStrideAnalysis(const Recording& recording, const Tensor& x)
        : recording_(recording), row_count_(x.size(0)), indices_(recording.entries().size() + 1) {
        set_stride(x.id(), x.numel() / row_count_);
        for (const Recording::Entry& entry : recording.entries()) analyze(entry);
    }

    bool is_row_wise(const Tensor& result) const {
        const std::optional<Index> stride = find_stride(result.id());
        return !stride || *stride == result.numel() / row_count_;
    }

private:
    /// Empty for a value that doesn't depend on the input.
    std::optional<Index> find_stride(TensorId id) const {
        const int index = indices_.find(id);
        return index != no_slot ? std::optional(strides_[static_cast<std::size_t>(index)]) : std::nullopt;
    }

    void set_stride(TensorId id, Index stride) {
        indices_.find_or_add(id, static_cast<int>(strides_.size()));
        strides_.push_back(stride);
    }

    void analyze(const Recording::Entry& entry) {
        std::optional<Index> result_stride;
        const std::span<const RecordedValue> inputs = recording_.get_inputs(entry);
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const std::optional<Index> input_stride = find_stride(inputs[i].id());
            if (!input_stride || !is_differentiable_input(entry.op, entry.dtype, i)) continue;
            const Index stride = propagate_stride(entry, i, *input_stride);
            result_stride = result_stride.value_or(stride) == stride ? stride : unknown_row_stride;
        }
        if (result_stride) set_stride(entry.result.id(), *result_stride);
    }

    /// The row stride that input `index` gives the result of `entry`.
    Index propagate_stride(const Recording::Entry& entry, std::size_t index, Index stride) const {
        if (stride == unknown_row_stride || entry.is_custom()) return unknown_row_stride;
        if (entry.op == op_id<primitives::Reshape> || entry.op == op_id<primitives::PassThrough>) return stride;
        const Shape input = recording_.get_shape(recording_.get_inputs(entry)[index]);
        const Shape result = recording_.get_shape(entry.result);
        for (int axis = 0; axis < input.size(); ++axis) {
            const Index axis_stride = input.numel(axis + 1, input.size());
            if (axis_stride == 0 || stride % axis_stride != 0 || input[axis] % (stride / axis_stride * row_count_) != 0)
                continue;
            const std::optional<int> result_axis = find_result_axis(entry, index, axis, input.size(), result.size());
            if (!result_axis || result[*result_axis] != input[axis]) break;
            return stride / axis_stride * result.numel(*result_axis + 1, result.size());
        }
        return unknown_row_stride;
    }

    /// The axis of the result whose slice `i` depends only on slice `i` along `axis` of input `index`.
    static std::optional<int> find_result_axis(const Recording::Entry& entry, std::size_t index, int axis,
                                               int input_rank, int result_rank) {
        using namespace primitives;
        const Op op = entry.op;
        const PrimitiveKind kind = get_primitive(op).kind;
        const int broadcast_axis = axis + result_rank - input_rank;
        const auto keep_unless = [&](Index mixed_axis) {
            return axis != mixed_axis && axis != mixed_axis + input_rank ? std::optional(axis) : std::nullopt;
        };
        if (kind == PrimitiveKind::elementwise || op == op_id<Broadcast>) return broadcast_axis;
        if (kind == PrimitiveKind::reduce) {
            const unsigned mask = entry.params.as<ReduceParams>().axis_mask;
            if ((mask >> axis & 1U) != 0) return std::nullopt;
            return result_rank == input_rank ? axis : axis - std::popcount(mask & ((1U << axis) - 1));
        }
        if (op == op_id<Permute>) return entry.params.as<PermuteParams>().inverse_order[static_cast<std::size_t>(axis)];
        if (op == op_id<Slice> || op == op_id<SliceBackward>) {
            const auto params = entry.params.as<SliceParams>();
            return params.start == 0 && params.step == 1 ? axis : keep_unless(params.axis);
        }
        if (op == op_id<Cumsum>) return keep_unless(entry.params.as<CumsumParams>().axis);
        if (op == op_id<Softmax> || op == op_id<LogSoftmax> || op == op_id<Cat> || op == op_id<Gather>)
            return keep_unless(entry.params.as<AxisParams>().axis);
        if (op == op_id<Matmul> && index < 2) {
            if (axis < input_rank - 2) return broadcast_axis;
            const auto params = entry.params.as<MatmulParams>();
            const bool is_row_axis = (axis == input_rank - 2) != (index == 0 ? params.transpose_a : params.transpose_b);
            if (is_row_axis == (index == 0)) return result_rank - (is_row_axis ? 2 : 1);
        }
        const bool is_window_op =
            op == op_id<Conv> || op == op_id<ConvBackwardInput> || op == op_id<MaxPool> || op == op_id<SumPool>;
        return is_window_op && index == 0 && axis == 0 ? std::optional(0) : std::nullopt;
    }

    const Recording& recording_;
    Index row_count_;
    SlotMap indices_;  // from tensor id to index in `strides_`
    PoolVector<Index> strides_;
};

/// A row of `x` on which another row of `result` depends, from two or three backward passes. If rows are independent,
/// scaling a row of the upstream gradient by a power of two scales that row of the gradient of `x`, without rounding.
std::optional<Index> find_shared_row(std::string_view function_name, Recording& recording, const Tensor& x,
                                     const Tensor& result) {
    const LocalPause pause;
    const DeviceScope device_scope(result.device());
    const Index row_count = x.size(0);
    const Tensor rows = reshape(arange(row_count), {row_count, 1});
    // Unequal weights, because the gradient of a normalized sum is zero. Random ones would advance the generator.
    const Tensor weights = reshape(sin(arange(result.numel()).to(f64) * 1.7 + 1), {row_count, -1});
    const auto compute_gradient = [&](const Operand& row_scales) {
        Tensor gradient;
        const Tensor upstream = reshape(weights * row_scales, result.shape()).to(result.dtype());
        run_backward(recording, {result, upstream, std::array{x.id()}, {&gradient, 1}, /*consume=*/false});
        return reshape((gradient.defined() ? gradient : zeros_like(x)).to(result.device()), {row_count, -1});
    };
    const auto compute_row_norms = [](const Tensor& matrix) { return amax(where(isnan(matrix), 0, abs(matrix)), 1); };

    constexpr Index scale_count = 17;
    const Tensor scales = move_to_default_device(generate<double>({row_count, 1}, [](std::span<double> out) {
        for (std::size_t row = 0; row < out.size(); ++row) out[row] = 1 << (row % scale_count);
    }));
    const Tensor differences = compute_row_norms(compute_gradient(scales) - scales * compute_gradient(1));
    if (!evaluate_condition(function_name, any(differences > 0))) return std::nullopt;

    // Underflow, or a custom gradient that clips, also gives a difference. Zeroing the row's upstream gradient decides.
    const Tensor row = argmax(differences, 0);
    const Tensor from_other_rows = where(rows == row, compute_gradient((rows != row).to(f64)), 0);
    if (!evaluate_condition(function_name, any(abs(from_other_rows) > 0))) return std::nullopt;
    return row.item<Index>();
}

}  // namespace

void check_row_independence(std::string_view function_name, Recording& recording, const Tensor& x,
                            const Tensor& result) {
    if (x.size(0) < 2 || x.numel() == 0 || result.numel() == 0 || !is_floating(x.dtype()) ||
        !is_floating(result.dtype()))
        return;
    if (RowStrideAnalysis(recording, x).is_row_wise(result)) return;
    if (const std::optional<Index> row = find_shared_row(function_name, recording, x, result)) {
        fail(function_name, "f must process each row independently, but other rows of its result depend on row ", *row,
             " of x; is a batch norm in training mode?");
    }
}

}  // namespace xg::detail
