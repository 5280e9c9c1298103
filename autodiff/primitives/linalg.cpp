#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>

namespace xg::primitives {

Tensor Matmul::apply(const Tensor& a, const Tensor& b, const Params& params, const Tensor* bias) {
    Shape shape =
        a.dim() == 2 && b.dim() == 2 ? Shape() : broadcast_shapes(name, get_batch_shape(a), get_batch_shape(b));
    shape.push_back(a.shape()[a.dim() - (params.transpose_a ? 1 : 2)]);
    shape.push_back(b.shape()[b.dim() - (params.transpose_b ? 2 : 1)]);
    check_shape(name, shape);
    const Backend& backend =
        get_backend(select_device(select_device(a.device(), b.device()), (bias != nullptr ? *bias : a).device()));
    const std::array operands{&a, &b, bias};
    const std::span factors = std::span(operands).first(2);
    const Instruction instruction{op_id<Matmul>, bias != nullptr ? operands : factors, params};
    const bool can_split_k = bias == nullptr && !params.transpose_b && shape.size() == 2;
    const int split_k_count = can_split_k ? backend.choose_split_k_count(shape, b.shape()[0], params.transpose_a) : 1;

    // However the backend needs it decomposed, the tape records one instruction.
    Tensor result;
    if (split_k_count > 1) {
        Params split_params = params;
        split_params.split_k_count = static_cast<std::uint8_t>(split_k_count);
        const Tensor partial_sums = execute({op_id<Matmul>, factors, split_params},
                                            make_node(shape.with_new_axis(0, split_k_count), a.dtype()));
        result = execute(
            {op_id<Sum>, std::array{&partial_sums}, ReducePassParams{split_k_count, shape.numel(), reduce_all_rows}},
            make_node(shape, a.dtype()));
    } else if (bias != nullptr && !backend.traits().matmul_adds_bias) {
        const Tensor unbiased = execute({op_id<Matmul>, factors, params}, make_node(shape, a.dtype()));
        result = execute({op_id<Add>, std::array{&unbiased, bias}}, make_node(shape, a.dtype()));
    } else {
        result = execute(instruction, make_node(shape, a.dtype()));
    }
    if (is_recording()) record(instruction, result);
    return result;
}

Tensor Matmul::gradient(const BackwardContext& context) {
    const Tensor& upstream = context.upstream;
    if (context.input_index == 2) return sum(upstream, 0);
    const auto params = context.get_params<Params>();
    const Tensor& other = context.input(1 - context.input_index);
    const auto multiply = [&](const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
        return apply(a, b, {transpose_a, transpose_b, params.allow_bf16});
    };
    Tensor gradient;
    if (context.input_index == 0) {
        gradient = params.transpose_a ? multiply(other, params.transpose_b, upstream, true)
                                      : multiply(upstream, false, other, !params.transpose_b);
    } else {
        gradient = params.transpose_b ? multiply(upstream, true, other, params.transpose_a)
                                      : multiply(other, !params.transpose_a, upstream, false);
    }
    return upstream.dim() == 2 ? std::move(gradient) : context.unbroadcast(std::move(gradient));
}

}  // namespace xg::primitives
