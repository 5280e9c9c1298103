#include <xgrad/autodiff/backward/batched_rules.hpp>
#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/primitives/norm.hpp>
#include <xgrad/autodiff/primitives/reduction.hpp>
#include <xgrad/autodiff/primitives/view.hpp>

namespace xg::detail {
namespace {

using namespace primitives;

/// `BackwardContext::unbroadcast` for each element of the batch.
Tensor unbroadcast_batch(const BackwardContext& context, const Tensor& gradient, const Shape& batched_shape) {
    Shape padded_shape = batched_shape;
    while (padded_shape.size() < context.upstream.dim()) padded_shape = padded_shape.with_new_axis(1, 1);
    return reshape(sum_to_size(broadcast_to(gradient, context.upstream.shape()), padded_shape), batched_shape);
}

/// For a matmul of two matrices. The batch is merged into the rows of one matmul, which reads the other operand once.
Tensor compute_batched_matmul_gradient(const BackwardContext& context) {
    if (context.input_index == 2) return sum(context.upstream, 1);
    const auto params = context.get_params<MatmulParams>();
    const bool is_left = context.input_index == 0;
    const Tensor upstream = is_left ? context.upstream : transpose_matrices(context.upstream);
    const Tensor rows = Matmul::apply(
        flatten(upstream, 0, 1), context.input(1 - context.input_index),
        {.transpose_b = is_left ? !params.transpose_b : params.transpose_a, .allow_bf16 = params.allow_bf16});
    const Tensor gradients = reshape(rows, upstream.shape().with(2, rows.size(1)));
    return (is_left ? params.transpose_a : !params.transpose_b) ? transpose_matrices(gradients) : gradients;
}

/// The fallback for a primitive without a batched rule.
Tensor apply_rule_in_loop(const BackwardContext& context) {
    const auto prefix = context.prefix;
    std::vector<Tensor> gradients;
    for (Index i = 0; i < context.upstream.size(0); ++i) {
        const Tensor upstream = select(context.upstream, 0, i);
        const BackwardContext single{upstream,       context.input_index, context.op,         context.params,
                                     context.inputs, context.output,      context.shape_pool, prefix};
        gradients.push_back(get_primitive(context.op).gradient(single));
        context.prefix = single.prefix;
    }
    return stack(gradients);
}

}  // namespace

Index choose_backward_batch_size(const Recording& recording, const Tensor& result,
                                 std::span<const TensorId> source_ids) {
    constexpr Index max_element_count = 1 << 16;
    Index largest_count = 1;
    const auto include_shape = [&](const Shape& shape) {
        largest_count = std::max(largest_count, shape.size() < max_rank ? shape.numel() : max_element_count);
    };
    include_shape(result.shape());
    SlotMap dependents(recording.entries().size() + source_ids.size());
    for (const TensorId source_id : source_ids) dependents.find_or_add(source_id, 0);
    for (const Recording::Entry& entry : recording.entries()) {
        for (const RecordedValue& input : recording.get_inputs(entry)) {
            if (dependents.find(input.id()) == no_slot) continue;
            if (entry.is_custom()) return 1;
            dependents.find_or_add(entry.result.id(), 0);
            include_shape(recording.get_shape(input));
            include_shape(recording.get_shape(entry.result));
        }
    }
    return std::max<Index>(max_element_count / largest_count, 1);
}

Tensor compute_batched_gradient(const BackwardContext& context) {
    const Op op = context.op;
    const PrimitiveInfo& primitive = get_primitive(op);
    const Tensor& upstream = context.upstream;
    const Shape input_shape = context.input_shape(context.input_index);
    const Shape batched_shape = input_shape.with_new_axis(0, upstream.size(0));
    if (primitive.kind == PrimitiveKind::elementwise)
        return unbroadcast_batch(context, primitive.gradient(context), batched_shape);
    const bool rule_broadcasts =
        op == op_id<Softmax> || op == op_id<LogSoftmax> || op == op_id<Norm> || op == op_id<MeanSquare>;
    if (rule_broadcasts && !input_shape.empty()) return primitive.gradient(context);
    if (op == op_id<Broadcast>) return unbroadcast_batch(context, upstream, batched_shape);
    if (op == op_id<PassThrough> || op == op_id<Reshape>) return reshape(upstream, batched_shape);
    if (op == op_id<Matmul> && upstream.dim() == 3) return compute_batched_matmul_gradient(context);
    if (op == op_id<Sum>) {
        const Shape keepdim_shape = get_reduced_shape(input_shape, context.get_params<ReduceParams>().axis_mask, true);
        return broadcast_to(reshape(upstream, keepdim_shape.with_new_axis(0, upstream.size(0))), batched_shape);
    }
    if (op == op_id<Permute>) {
        Shape order{0};
        for (const Index axis : Permute::get_inverse_order(context, input_shape.size())) order.push_back(axis + 1);
        return apply_permute(upstream, order);
    }
    if (op == op_id<Slice>) {
        const auto [axis, start, step] = context.get_params<SliceParams>();
        return SliceBackward::apply(upstream, {axis + 1, start, step}, input_shape[axis]);
    }
    return apply_rule_in_loop(context);
}

}  // namespace xg::detail
