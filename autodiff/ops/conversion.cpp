// The members of Tensor and Variable that convert between dtypes and devices.
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/primitives/copy.hpp>
#include <xgrad/autodiff/runtime/memory_order.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>

namespace xg {

using detail::fail;

Tensor Tensor::to(DType dtype) const {
    if (dtype == this->dtype()) return detail::pass_through(*this);
    const std::optional order = detail::MemoryOrder::find(*this);
    return order ? order->restore(order->permute(*this).to(dtype)) : primitives::Copy::apply(*this, dtype);
}

Tensor Tensor::to(Device device) const {
    if (device == this->device()) return detail::pass_through(*this);
    Tensor copy = detail::copy_to_device(*this, device);
    detail::record({detail::op_id<primitives::Copy>, std::array{this}, detail::CopyParams{dtype()}}, copy);
    return copy;
}

Tensor Tensor::read_scalar() const {
    if (numel() != 1) fail("item", "expected one element, but the shape is ", shape());
    return detail::read_host_data("item", *this);
}

void Variable::assign(const Operand& value) const {
    if (value.tensor() != nullptr && value.tensor()->shape() != shape()) {
        fail("assign", "the Variable has shape ", shape(), " but the value has shape ", value.tensor()->shape());
    }
    const detail::LocalPause no_grad;
    Tensor converted = value.tensor() != nullptr ? value.to(dtype()) : full_like(*this, value);
    if (converted.device() != device()) converted = converted.to(device());
    write_node() = converted.node_ref();
}

void Variable::convert(DType dtype) const {
    if (trainable() && !is_floating(dtype)) fail("convert", "a trainable Variable must be f32 or f64, not ", dtype);
    const detail::LocalPause no_grad;
    const Tensor converted = value().to(dtype);
    write_node() = converted.node_ref();
}

void Variable::move_to(Device device) const {
    if (device == this->device()) return;
    const detail::LocalPause no_grad;
    const Tensor moved = value().to(device);
    write_node() = moved.node_ref();
}

}  // namespace xg
