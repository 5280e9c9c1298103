#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/reduced_axes.hpp>
#include <xgrad/autodiff/primitives/reduction.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/runtime/memory_order.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

#include <bit>
#include <limits>

namespace xg {

using namespace primitives;

namespace {

Tensor promote_to_numeric(const Tensor& x) { return Operand(x).to(promote_types(x.dtype(), i64)); }

/// Returns `operation(x, axes)`, computed with the axes of `x` permuted into memory order.
template <class Operation>
Tensor reduce_in_memory_order(const Tensor& x, const ReducedAxes& axes, const Operation& operation) {
    const std::optional<MemoryOrder> order = MemoryOrder::find(x);
    if (!order) return operation(x, axes);
    const Tensor permuted = order->permute(x);
    ReducedAxes permuted_axes(axes.function_name, permuted, {}, true);
    permuted_axes.mask = order->permute(axes.mask);
    const Tensor result = order->restore(operation(permuted, permuted_axes));
    return axes.keepdim ? result : reshape(result, axes.get_result_shape());
}

Tensor reduce_axes(Op op, const Tensor& x, const ReducedAxes& axes) {
    return reduce_in_memory_order(x, axes, [&](const Tensor& values, const ReducedAxes& value_axes) {
        return apply_reduction(op, values, value_axes.mask, value_axes.keepdim);
    });
}

void check_non_empty(const ReducedAxes& axes) {
    if (axes.count_elements() == 0)
        fail(axes.function_name, "cannot reduce an empty axis, and x has shape ", axes.shape);
}

Tensor find_extremum_index(const Tensor& x, const ReducedAxes& axes, bool is_argmax) {
    check_non_empty(axes);
    if (std::popcount(axes.mask) == 1) {
        return reduce_in_memory_order(x, axes, [&](const Tensor& values, const ReducedAxes& value_axes) {
            return ArgExtreme::apply(values, std::countr_zero(value_axes.mask), is_argmax,
                                     value_axes.get_result_shape());
        });
    }
    if (std::popcount(axes.mask) != x.dim())
        fail(axes.function_name, "dim must name one axis or all axes of x, which has shape ", x.shape());
    return ArgExtreme::apply(flatten(x), 0, is_argmax, axes.get_result_shape());
}

/// Computes `normalize(x - amax(x, dim), axes)`, and records it as one instruction `P`.
template <class P, class Normalize>
Tensor apply_softmax(const Tensor& x, Index dim, const Normalize& normalize) {
    const ReducedAxes axes(P::name, x, dim, true);
    const Tensor values = promote_to_float(x);
    Tensor result = run_fused(x.numel(), [&] {
        const detail::LocalPause no_grad;
        return normalize(x.numel() == 0 ? values : values - reduce_extremum(op_id<Amax>, values, axes), axes);
    });
    record({op_id<P>, std::array{&values}, AxisParams{static_cast<int>(dim < 0 ? dim : dim - std::max(x.dim(), 1))}},
           result);
    return result;
}

}  // namespace

Tensor detail::sum_axes(const Tensor& x, const ReducedAxes& axes) {
    if (x.dtype() == boolean) return run_fused(x.numel(), [&] { return sum_axes(promote_to_numeric(x), axes); });
    if (x.numel() > 0) return reduce_axes(op_id<Sum>, x, axes);
    const DeviceScope device_scope(x.device());
    Tensor zero = detach(zeros(axes.get_result_shape(), x.dtype()));
    record({op_id<Sum>, std::array{&x}, ReduceParams{axes.mask}}, zero);
    return zero;
}

Tensor detail::reduce_extremum(Op op, const Tensor& x, const ReducedAxes& axes) {
    check_non_empty(axes);
    if (x.dtype() == boolean) return reduce_extremum(op, promote_to_float(x), axes).to(boolean);
    return x.numel() > 0 ? reduce_axes(op, x, axes) : sum_axes(x, axes);
}

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
    return sum_axes(x, ReducedAxes("sum", x, dims, keepdim));
}

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
    const ReducedAxes axes("prod", x, dims, keepdim);
    if (x.numel() == 0) return sum_axes(x, axes) + 1;
    return reduce_axes(op_id<Prod>, promote_to_numeric(x), axes);
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) {
    return reduce_extremum(op_id<Amax>, x, ReducedAxes("amax", x, dims, keepdim));
}

Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) {
    return reduce_extremum(op_id<Amin>, x, ReducedAxes("amin", x, dims, keepdim));
}

Tensor argmax(const Tensor& x, const Dims& dim, bool keepdim) {
    return find_extremum_index(x, ReducedAxes("argmax", x, dim, keepdim), true);
}

Tensor argmin(const Tensor& x, const Dims& dim, bool keepdim) {
    return find_extremum_index(x, ReducedAxes("argmin", x, dim, keepdim), false);
}

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
    return run_fused(
        x.numel(), [&] { return sum_axes(promote_to_float(x.to(boolean)), ReducedAxes("any", x, dims, keepdim)) > 0; });
}

Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
    return run_fused(x.numel(), [&] {
        return sum_axes(promote_to_float(logical_not(x)), ReducedAxes("all", x, dims, keepdim)) == 0;
    });
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
    const ReducedAxes axes("logsumexp", x, dims, keepdim);
    const Tensor values = promote_to_float(x);
    if (x.numel() == 0) return log(sum_axes(values, axes));
    // Clamping the shift to a finite value avoids inf - inf. The sum is at least 1 unless every input is -inf, in which
    // case the result is `max_value`.
    const double max_finite =
        values.dtype() == f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    return run_fused(x.numel(), [&] {
        const Tensor max_value = reduce_extremum(op_id<Amax>, detach(values), axes.with_keepdim());
        const Tensor terms = sum_axes(exp(values - clamp(max_value, -max_finite, max_finite)), axes.with_keepdim());
        return reshape(log(where(terms == 0, 1, terms)) + max_value, axes.get_result_shape());
    });
}

Tensor softmax(const Tensor& x, AnyInteger dim) {
    return apply_softmax<Softmax>(x, dim.value, [](const Tensor& shifted, const ReducedAxes& axes) {
        const Tensor terms = exp(shifted);
        return terms * reciprocal(sum_axes(terms, axes));
    });
}

Tensor log_softmax(const Tensor& x, AnyInteger dim) {
    return apply_softmax<LogSoftmax>(x, dim.value, [](const Tensor& shifted, const ReducedAxes& axes) {
        return shifted - log(sum_axes(exp(shifted), axes));
    });
}

Tensor cumsum(const Tensor& x, AnyInteger dim) {
    const ReducedAxes axes("cumsum", x, dim.value, true);
    if (x.dim() == 0) return pass_through(promote_to_numeric(x));
    return reduce_in_memory_order(promote_to_numeric(x), axes, [](const Tensor& values, const ReducedAxes& value_axes) {
        return Cumsum::apply(values, std::countr_zero(value_axes.mask), false);
    });
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
    const int added_axis_count = x.dim() - shape.size();
    ReducedAxes axes("sum_to_size", x, {}, added_axis_count == 0);
    bool is_broadcastable = added_axis_count >= 0;
    for (int axis = added_axis_count; is_broadcastable && axis < x.dim(); ++axis) {
        if (shape[axis - added_axis_count] == x.shape()[axis]) axes.mask &= ~(1U << axis);
        is_broadcastable = !axes.contains(axis) || shape[axis - added_axis_count] == 1;
    }
    if (!is_broadcastable) fail("sum_to_size", "shape ", shape, " does not broadcast to the shape of x, ", x.shape());
    const Tensor summed = sum_axes(x, axes);
    return summed.shape() == shape ? summed : reshape(summed, shape);
}

bool equal(const Tensor& a, const Tensor& b) {
    return a.shape() == b.shape() && run_fused(a.numel(), [&] { return all(a == b); }).item<bool>();
}

bool allclose(const Tensor& a, const Tensor& b, CloseOptions options) {
    return run_fused(a.numel(), [&] { return all(isclose(a, b, options)); }).item<bool>();
}

}  // namespace xg
