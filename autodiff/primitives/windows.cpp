#include <xgrad/autodiff/primitives/windows.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

namespace xg::primitives {
namespace {

/// The gradient of a bias. It sums over the batch first, which adds contiguous rows, and then over height and width.
Tensor sum_by_channel(const Tensor& gradient) { return sum(sum(gradient, 0), {1, 2}); }

}  // namespace

Tensor ConvBackwardWeight::apply(const ConvParams& params, const Shape& shape, const Tensor& input,
                                 const Tensor& output_gradient) {
    if (output_gradient.numel() == 0) {
        const DeviceScope device_scope(input.device());
        return zeros(shape, input.dtype());
    }
    const Index group_count = params.group_count;
    const Index group_out_channels = shape[0] / group_count;
    Tensor weight_gradient;
    {
        // The kernel writes a transposed partial sum per chunk of the batch, so threads work on disjoint images.
        const detail::LocalPause no_grad;
        const Index chunk_count = get_backend(input.device()).choose_conv_chunk_count(output_gradient.shape(), shape);
        const Shape partial_sums_shape{chunk_count, shape.numel() / group_out_channels, group_out_channels};
        const Tensor transposed_gradient =
            sum(apply_contiguous<ConvBackwardWeight>(params, partial_sums_shape, input, output_gradient), 0);
        weight_gradient = reshape(
            contiguous(transpose(reshape(transposed_gradient, {group_count, -1, group_out_channels}), 1, 2)), shape);
    }
    record({op_id<ConvBackwardWeight>, std::array{&input, &output_gradient}, params}, weight_gradient);
    return weight_gradient;
}

Tensor ConvBackwardWeight::gradient(const BackwardContext& context) {
    return context.input_index == 0
               ? apply_contiguous<ConvBackwardInput>(context.get_params<Params>(), context.input_shape(0),
                                                     context.input(1), context.upstream)
               : apply_contiguous<Conv>(context.get_params<Params>(), context.input_shape(1), context.input(0),
                                        context.upstream);
}

Tensor Conv::gradient(const BackwardContext& context) {
    if (context.input_index == 0)
        return apply_contiguous<ConvBackwardInput>(context.get_params<Params>(), context.input_shape(0),
                                                   context.upstream, context.input(1));
    return context.input_index == 1 ? ConvBackwardWeight::apply(context.get_params<Params>(), context.input_shape(1),
                                                                context.input(0), context.upstream)
                                    : sum_by_channel(context.upstream);
}

Tensor ConvBackwardInput::gradient(const BackwardContext& context) {
    if (context.input_index == 0)
        return apply_contiguous<Conv>(context.get_params<Params>(), context.input_shape(0), context.upstream,
                                      context.input(1));
    return context.input_index == 1 ? ConvBackwardWeight::apply(context.get_params<Params>(), context.input_shape(1),
                                                                context.upstream, context.input(0))
                                    : sum_by_channel(context.upstream);
}

Tensor MaxPool::gradient(const BackwardContext& context) {
    return apply_contiguous<MaxPoolBackward>(context.get_params<Params>(), context.input_shape(0), context.input(0),
                                             context.upstream);
}

Tensor MaxPoolBackward::gradient(const BackwardContext& context) {
    return apply_contiguous<MaxPool>(context.get_params<Params>(), context.input_shape(1), detach(context.input(0)),
                                     context.upstream);
}

Tensor SumPool::gradient(const BackwardContext& context) {
    return apply_contiguous<SumPoolBackward>(context.get_params<Params>(), context.input_shape(0), context.upstream);
}
Tensor SumPoolBackward::gradient(const BackwardContext& context) {
    return apply_contiguous<SumPool>(context.get_params<Params>(), context.input_shape(0), context.upstream);
}

}  // namespace xg::primitives
