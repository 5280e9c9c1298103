#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/primitives/source.hpp>
#include <xgrad/autodiff/primitives/view.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>

#include <cmath>

namespace xg {

using namespace primitives;

namespace {

/// `end - start`. Integers are subtracted exactly, and only the difference is rounded to double.
double compute_distance(const Operand& start, const Operand& end) {
    const auto to_int128 = [](const Operand& number) {
        const Tensor element = number.to(i64);
        return __extension__ static_cast<__int128>(*reinterpret_cast<const Index*>(element.node().data));
    };
    const bool are_integers = !is_floating(promote_types(start.dtype(), end.dtype()));
    if (!are_integers || std::max(std::abs(start.number()), std::abs(end.number())) < 0x1p53)
        return end.number() - start.number();
    return static_cast<double>(to_int128(end) - to_int128(start));
}

}  // namespace

Tensor full(const Shape& shape, const Operand& value, DType dtype) {
    check_shape("full", shape);
    Tensor element = value.to(dtype);
    if (element.dim() != 0) fail("full", "value must be a number or a rank-0 tensor, but has shape ", element.shape());
    if (get_context().device != Device::cpu && element.device() == Device::cpu)
        return Broadcast::apply(element, shape).to(get_context().device);
    if (shape.empty() && value.tensor() == nullptr) return element;
    return contiguous(Broadcast::apply(element, shape));
}

Tensor full_like(const Tensor& x, const Operand& value) {
    const ScopedValue device_scope(get_context().device, x.device());
    return full(x.shape(), value, x.dtype());
}

Tensor eye(Index row_count, Index column_count, DType dtype) {
    check_shape("eye", {row_count, column_count});
    const Tensor diagonal = Broadcast::apply(full({}, 1, dtype), {std::min(row_count, column_count)});
    return Reshape::apply(SliceBackward::apply(diagonal, {0, 0, column_count + 1}, row_count * column_count),
                          {row_count, column_count});
}

Tensor arange(const Operand& start, const Operand& end, const Operand& step, DType dtype) {
    if (start.tensor() != nullptr || end.tensor() != nullptr || step.tensor() != nullptr) {
        fail("arange", "start, end and step must be numbers, not tensors");
    }
    const bool are_integers = !is_floating(promote_types(promote_types(start.dtype(), end.dtype()), step.dtype()));
    const double count = compute_distance(start, end) / step.number();
    if (std::isnan(count) || count < 0 || count > 0x1p48) {
        fail("arange", "start ", start.number(), ", end ", end.number(), " and step ", step.number(),
             " do not define a range of 0 to 2^48 elements");
    }
    const Tensor indices = Iota::apply(static_cast<Index>(std::ceil(count)));
    if (start.number() == 0 && step.number() == 1) return indices.to(dtype);
    return run_fused(indices.numel(), [&] { return (indices.to(are_integers ? i64 : f64) * step + start).to(dtype); });
}

Tensor arange(const Operand& start, const Operand& end, const Operand& step) {
    const DType promoted_dtype = promote_types(promote_types(start.dtype(), end.dtype()), step.dtype());
    return arange(start, end, step, is_floating(promoted_dtype) ? f32 : i64);
}

Tensor linspace(double start, double end, Index steps, DType dtype) {
    check_shape("linspace", {steps});
    if (steps == 1) return full({1}, start, dtype);
    // Each half is computed from its own endpoint, so that both endpoints are exact.
    const double step = (end - start) / static_cast<double>(steps - 1);
    return run_fused(steps, [&] {
        const Tensor indices = Iota::apply(steps).to(f64);
        return where(indices < steps / 2, start + indices * step, end - (steps - 1 - indices) * step).to(dtype);
    });
}

}  // namespace xg
