#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/memory_order.hpp>
#include <xgrad/autodiff/runtime/observer.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/support/small_array.hpp>

#include <chrono>

namespace xg::detail {
namespace {

/// The trace to which an op on `inputs` is appended, or null if the op runs immediately.
Trace* get_active_trace(std::span<const Ref<Node>* const> inputs, Device device) {
    Trace* const trace = get_context().trace;
    if (is_deferring()) return prepare_trace(*trace, device) ? trace : nullptr;
    // Under `freeze`, ops on constants run immediately.
    bool has_pending_input = false;
    for (const Ref<Node>* input : inputs) has_pending_input |= is_pending(**input);
    return has_pending_input ? trace : nullptr;
}

[[gnu::noinline]] void run_observed(const Backend& backend, const KernelCall& call, std::span<Node* const> nodes) {
    const auto start = std::chrono::steady_clock::now();
    backend.run(call);
    backend.synchronize();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    for (Observer* observer = get_context().observer; observer != nullptr; observer = observer->outer()) {
        observer->on_instruction(call.op, nodes.first(call.input_count), *nodes[call.input_count], elapsed.count());
    }
}

[[gnu::always_inline]] inline Tensor run_or_defer(const Instruction& instruction,
                                                  std::span<const Ref<Node>* const> inputs, Ref<Node> result) {
    if (Trace* const trace = get_active_trace(inputs, result->layout.device)) {
        append_instruction(*trace, instruction.op, instruction.params, inputs, {&result, 1});
    } else {
        SmallArray<Node*> nodes(inputs.size() + 1);
        for (std::size_t i = 0; i < inputs.size(); ++i) nodes[i] = inputs[i]->get();
        nodes[inputs.size()] = result.get();
        allocate_elements(*result);
        run_instruction(instruction.op, instruction.params, nodes.span(), inputs.size());
    }
    return {std::move(result), make_tensor_id()};
}

[[gnu::noinline]] Tensor execute_on_accelerator(Device device, const Instruction& instruction,
                                                std::span<const Ref<Node>*> inputs, Ref<Node> result) {
    if (is_freezing()) fail_freezing_on_accelerator(device);
    check_supported(get_backend(device), device, instruction.op, instruction.params);
    result->layout.device = device;
    SmallArray<Tensor> copies(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if ((*inputs[i])->layout.device == device || is_passed_by_value(instruction, i)) continue;
        check_implicit_transfer(instruction, i, device);
        inputs[i] = &(copies[i] = copy_to_device(*instruction.inputs[i], device)).node_ref();
    }
    return run_or_defer(instruction, inputs, std::move(result));
}

Tensor execute_and_record(const Instruction& instruction, Ref<Node> result) {
    Tensor tensor = execute(instruction, std::move(result));
    if (is_recording()) record(instruction, tensor);
    return tensor;
}

/// The dtype to which the operands of an elementwise op are converted. A C++ number can only raise it to the next
/// category: boolean, integer or floating.
DType find_common_dtype(const PrimitiveInfo& primitive, std::initializer_list<const Operand*> operands) {
    DType dtype = primitive.accepts_integers ? boolean : f32;
    std::size_t index = 0;
    for (const Operand* operand : operands) {
        if (!has_input_bit(primitive.boolean_inputs, index++)) {
            dtype =
                promote_types(dtype, operand->tensor() != nullptr ? operand->dtype() : std::min(operand->dtype(), f32));
        } else if (operand->dtype() != boolean) {
            fail(primitive.name, "expected a boolean tensor, but got ", operand->dtype(), " of shape ",
                 operand->tensor()->shape());
        }
    }
    return dtype;
}

Tensor apply_in_memory_order(Op op, std::span<const Tensor*> inputs, const Shape& shape, DType dtype) {
    const std::optional<MemoryOrder> order = MemoryOrder::find(shape, inputs);
    if (!order) return execute_and_record({op, inputs}, make_node(shape, dtype));
    std::array<Tensor, 3> permuted;
    Shape permuted_shape;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        inputs[i] = &(permuted[i] = order->permute(*inputs[i]));
        permuted_shape = broadcast_shapes(get_primitive(op).name, permuted_shape, permuted[i].shape());
    }
    return order->restore(execute_and_record({op, inputs}, make_node(permuted_shape, dtype)));
}

}  // namespace

void run_instruction(Op op, const PackedParams& params, std::span<Node* const> nodes, std::size_t input_count) {
    const Layout& output = nodes[input_count]->layout;
    if (output.element_count == 0) return;
    SmallArray<ArrayView> operands(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) operands[i] = make_array_view(*nodes[i]);
    const KernelCall call{op, params, operands.span(), input_count};
    const Backend& backend = get_backend(output.device);
    if (get_context().observer != nullptr) return run_observed(backend, call, nodes);
    backend.run(call);
}

[[gnu::flatten]] Tensor execute(const Instruction& instruction, Ref<Node> result) {
    SmallArray<const Ref<Node>*> inputs(instruction.inputs.size());
    Device device = result->layout.device;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
        inputs[i] = &instruction.inputs[i]->node_ref();
        device = select_device(device, (*inputs[i])->layout.device);
    }
    if (device != Device::cpu) return execute_on_accelerator(device, instruction, inputs.span(), std::move(result));
    return run_or_defer(instruction, inputs.span(), std::move(result));
}

Tensor apply(Op op, std::initializer_list<const Tensor*> inputs, Ref<Node> result, const PackedParams& params) {
    return execute_and_record({op, inputs, params}, std::move(result));
}

Tensor apply_elementwise(Op op, std::initializer_list<const Operand*> operands) {
    const PrimitiveInfo& primitive = get_primitive(op);
    const DType common_dtype = find_common_dtype(primitive, operands);
    const DType dtype = common_dtype == boolean ? i64 : common_dtype;  // kernels do no arithmetic on booleans

    std::array<Tensor, 3> converted;
    std::array<const Tensor*, 3> inputs{};
    std::size_t count = 0;
    bool all_contiguous = true;
    const Shape* shape = nullptr;
    std::optional<Shape> broadcast_shape;
    for (const Operand* operand : operands) {
        const bool is_usable = operand->tensor() != nullptr &&
                               (operand->dtype() == dtype || has_input_bit(primitive.boolean_inputs, count));
        inputs[count] = is_usable ? operand->tensor() : &(converted[count] = operand->to(dtype));
        all_contiguous &= inputs[count]->node().layout.contiguous;
        const Shape& input_shape = inputs[count++]->shape();
        if (shape == nullptr || shape->empty()) shape = &input_shape;
        if (shape != &input_shape && !input_shape.empty() && input_shape != *shape)
            shape = &*(broadcast_shape = broadcast_shapes(primitive.name, *shape, input_shape));
    }
    const std::span used_inputs = std::span(inputs).first(count);
    const DType result_dtype = primitive.returns_boolean ? boolean : dtype;
    Tensor result = all_contiguous ? execute_and_record({op, used_inputs}, make_node(*shape, result_dtype))
                                   : apply_in_memory_order(op, used_inputs, *shape, result_dtype);
    return common_dtype == boolean && !primitive.returns_boolean ? result.to(boolean) : std::move(result);
}

Tensor apply_view(Op op, const Tensor& x, Ref<Node> result, Index offset, const PackedParams& params) {
    const Node& base = x.node();
    result->layout.device = base.layout.device;
    result->index_bound = base.index_bound;
    const Index byte_offset = offset * get_dtype_size(base.layout.dtype);
    if (is_pending(base)) {
        append_view(*get_context().trace, result, base, byte_offset, op == op_id<primitives::Slice>);
    } else {
        share_storage(*result, base, byte_offset);
    }
    Tensor view(std::move(result), make_tensor_id());
    if (is_recording()) record({op, std::array{&x}, params}, view);
    return view;
}

Tensor apply_permute(const Tensor& x, const Shape& order) {
    const Layout& layout = x.node().layout;
    Shape shape;
    Strides strides;
    PermuteParams params{};
    for (const Index axis : order) {
        params.inverse_order[static_cast<std::size_t>(axis)] = static_cast<std::uint8_t>(shape.size());
        shape.push_back(layout.shape[axis]);
        strides.push_back(layout.strides[axis]);
    }
    return apply_view(op_id<primitives::Permute>, x, make_node(shape, strides, layout.dtype), 0, params);
}

Tensor pass_through(const Tensor& x) {
    Tensor alias(x.node_ref(), make_tensor_id());
    if (is_recording()) record({op_id<primitives::PassThrough>, std::array{&x}}, alias);
    return alias;
}

void insert_fence() {
    if (Trace* const trace = get_context().trace) append_fence(*trace);
}

}  // namespace xg::detail
