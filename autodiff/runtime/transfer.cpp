#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>

#include <limits>

namespace xg::detail {
namespace {

/// An uninitialized contiguous node on `device`, with the shape and dtype of `node`.
Ref<Node> allocate_like(const Node& node, Device device) {
    Ref<Node> result = make_node(node.layout.shape, node.layout.dtype, device);
    result->index_bound = node.index_bound;
    allocate_elements(*result);
    return result;
}

/// Calls `action` with the elements of `node` in row-major order, on the same device.
void with_contiguous_data(const Node& node, const auto& action) {
    if (node.layout.contiguous) return action(node.data);
    const Ref<Node> copy = allocate_like(node, node.layout.device);
    get_backend(node.layout.device)
        .run({op_id<primitives::Copy>, {}, std::array{make_array_view(node), make_array_view(*copy)}, 1});
    action(copy->data);
}

/// `Node::index_bound` for `integers`. Knowing it saves a synchronization when they are used as indices.
Index compute_index_bound(std::span<const Index> integers) {
    const auto [minimum, maximum] = std::ranges::minmax(integers);
    return minimum < 0 || maximum == std::numeric_limits<Index>::max() ? 0 : maximum + 1;
}

Ref<Node> copy_from_host(const Node& node, Device device) {
    Ref<Node> copy = allocate_like(node, device);
    const auto element_count = static_cast<std::size_t>(node.layout.element_count);
    if (element_count == 0) return copy;
    with_contiguous_data(node, [&](const std::byte* data) {
        get_backend(device).copy_from_host(copy->data, data, node.layout.bytes());
        if (node.layout.dtype == i64)
            copy->index_bound = compute_index_bound({reinterpret_cast<const Index*>(data), element_count});
    });
    return copy;
}

}  // namespace

Tensor materialize(std::string_view function_name, const Tensor& x) {
    if (is_pending(x.node())) {
        if (is_freezing())
            fail("freeze", "the function reads a value: ", function_name,
                 " validates a tensor that depends on an argument");
        flush_trace(*get_context().trace);
    }
    return x.device() == Device::cpu ? x : Tensor(copy_to_host(x.node()), make_tensor_id());
}

Tensor read_host_data(std::string_view function_name, const Tensor& x) {
    if (is_freezing()) fail("freeze", "the function reads a value, in ", function_name);
    ++thread_state.host_read_count;
    return materialize(function_name, x);
}

Ref<Node> copy_to_host(const Node& node) {
    Ref<Node> copy = allocate_like(node, Device::cpu);
    if (node.layout.element_count == 0) return copy;
    with_contiguous_data(node, [&](const std::byte* data) {
        get_backend(node.layout.device).copy_to_host(copy->data, data, node.layout.bytes());
    });
    return copy;
}

Tensor copy_to_device(const Tensor& x, Device device) {
    if (is_freezing()) fail_freezing_on_accelerator(select_device(x.device(), device));
    if (device == Device::cpu) return materialize("to", x);
    if (is_broadcast_scalar(x.node().layout) && x.dtype() != i64)
        return execute({op_id<primitives::Copy>, std::array{&x}}, make_node(x.shape(), x.dtype(), device));
    if (is_deferring()) mark_trace_bypassed(*get_context().trace);
    return {copy_from_host(materialize("to", x).node(), device), make_tensor_id()};
}

bool is_passed_by_value(const Instruction& instruction, std::size_t index) {
    using namespace primitives;
    if (instruction.op == op_id<Random> || (instruction.op == op_id<SliceBackward> && index == 1)) return true;
    return (get_primitive(instruction.op).kind == PrimitiveKind::elementwise || instruction.op == op_id<Cat>) &&
           is_broadcast_scalar(instruction.inputs[index]->node().layout);
}

void check_implicit_transfer(const Instruction& instruction, std::size_t index, Device device) {
    const Tensor& x = *instruction.inputs[index];
    if (!is_floating(x.dtype()) || x.numel() == 0 || is_broadcast_scalar(x.node().layout)) return;
    const auto other = std::ranges::find(instruction.inputs, device, &Tensor::device);
    fail(get_primitive(instruction.op).name, "a tensor of shape ", x.shape(), " is on cpu, but one of shape ",
         (other != instruction.inputs.end() ? **other : x).shape(), " is on ", device,
         "; move one with to(xg::", device, ") or to(xg::cpu)");
}

void fail_freezing_on_accelerator(Device device) {
    fail("freeze", "a frozen function runs on cpu, but this one uses ", device, "; move the model with to(xg::cpu)");
}

}  // namespace xg::detail
