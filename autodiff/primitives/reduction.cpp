#include <xgrad/autodiff/primitives/copy.hpp>
#include <xgrad/autodiff/primitives/reduction.hpp>

namespace xg::primitives {
namespace {

/// Reduces the middle axis of `x`, viewed as (outer_size, length, inner_size). The output has `shape`.
Tensor reduce_middle_axis(Op op, Tensor x, Index length, Index inner_size, const Shape& shape) {
    const Index outer_size = x.numel() / (length * inner_size);
    if (!x.node().layout.contiguous && !x.node().layout.reshaped_strides({outer_size, length, inner_size})) {
        x = execute({op_id<Copy>, std::array<const Tensor*, 1>{&x}}, make_node(x.shape(), x.dtype()));
    }
    const Backend& backend = get_backend(x.device());
    for (bool is_first_pass = true;; is_first_pass = false) {
        const Index run_length = backend.choose_reduction_run_length(outer_size, length, inner_size, is_first_pass);
        const Index run_count = run_length == reduce_all_rows ? 1 : divide_up(length, run_length);
        x = execute({op, std::array<const Tensor*, 1>{&x}, ReducePassParams{length, inner_size, run_length}},
                    make_node(run_count == 1 ? shape : Shape{outer_size, run_count, inner_size}, x.dtype()));
        if (run_count == 1) return x;
        length = run_count;
    }
}

}  // namespace

Shape get_reduced_shape(const Shape& shape, unsigned axis_mask, bool keepdim) {
    Shape result;
    for (int axis = 0; axis < shape.size(); ++axis) {
        if (!has_axis(axis_mask, axis) || keepdim) result.push_back(has_axis(axis_mask, axis) ? 1 : shape[axis]);
    }
    return result;
}

Tensor Prod::multiply_by_exclusive_product(const Tensor& factor, const Tensor& x) {
    int axis = 0;
    while (axis < x.dim() && x.size(axis) == (factor.dim() == 0 ? 1 : factor.size(axis))) ++axis;
    if (axis == x.dim()) return factor;
    // Recursing on the products of pairs needs no division, so derivatives of every order are correct at zeros too.
    const Index half_size = x.size(axis) / 2;
    const Tensor first = narrow(x, axis, 0, half_size);
    const Tensor second = narrow(x, axis, half_size, half_size);
    if (x.size(axis) % 2 == 0) {
        const Tensor pair_factors = multiply_by_exclusive_product(factor, first * second);
        return cat({pair_factors * second, pair_factors * first}, axis);
    }
    const Tensor pair_factors =
        multiply_by_exclusive_product(factor, cat({first * second, narrow(x, axis, -1, 1)}, axis));
    const Tensor paired_factors = narrow(pair_factors, axis, 0, half_size);
    return cat({paired_factors * second, paired_factors * first, narrow(pair_factors, axis, -1, 1)}, axis);
}

Tensor apply_reduction(Op op, const Tensor& x, unsigned axis_mask, bool keepdim) {
    const Shape& shape = x.shape();
    const Shape result_shape = get_reduced_shape(shape, axis_mask, keepdim);
    Tensor result(x.node_ref(), make_tensor_id());
    for (int first = 0, last = 0; first < shape.size(); first = last + 1) {
        // Adjacent reduced axes, [first, last), are coalesced into one.
        last = first;
        while (last < shape.size() && (has_axis(axis_mask, last) || shape[last] == 1)) ++last;
        Index length = shape.numel(first, last);
        if (length == 1) continue;
        if (last == shape.size() &&
            get_backend(x.device()).should_reduce_columns_first(length / shape.back(), shape.back())) {
            const Index row_count = length / shape.back();
            const Shape partial_shape{result.numel() / row_count};
            result = reduce_middle_axis(op, std::move(result), row_count, shape.back(), partial_shape);
            length = shape.back();
        }
        const Index remaining_count = result.numel() / length;
        result = reduce_middle_axis(op, std::move(result), length, shape.numel(last, shape.size()),
                                    remaining_count == result_shape.numel() ? result_shape : Shape{remaining_count});
    }
    if (result.shape() != result_shape) return reshape(x, result_shape);  // every reduced axis has size 1
    record({op, std::array{&x}, ReduceParams{axis_mask}}, result);
    return result;
}

}  // namespace xg::primitives
