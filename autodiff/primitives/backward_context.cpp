#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/primitives/backward_context.hpp>

namespace xg::detail {

Tensor BackwardContext::unbroadcast(Tensor gradient) const {
    // A batch of upstream gradients is summed by `compute_batched_gradient`, after the rule.
    if (upstream.dim() > std::ssize(output.get_shape(shape_pool))) return gradient;
    const bool has_output_shape = inputs[input_index].shape_offset == output.shape_offset;
    if (has_output_shape && get_primitive(op).kind == PrimitiveKind::elementwise) return gradient;
    const Shape shape = input_shape(input_index);
    return gradient.shape() == shape ? std::move(gradient) : sum_to_size(gradient, shape);
}

}  // namespace xg::detail
