#pragma once

#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/support/append_buffer.hpp>

namespace xg::detail {

/// Elementwise instructions that either all run, or fail to allocate before any has written its output.
class ElementwiseBatch {
public:
    ElementwiseBatch() = default;
    explicit ElementwiseBatch(std::size_t expected_count) : calls_(expected_count), operands_(8 * expected_count) {}

    /// `nodes` are the inputs, followed by the outputs. They and their memory must stay alive until `run`.
    void add(Op op, std::span<Node* const> nodes, std::size_t input_count) {
        if (nodes[input_count]->layout.element_count == 0) return;
        ArrayView* operand = operands_.extend(std::ssize(nodes));
        for (const Node* node : nodes) *operand++ = make_array_view(*node);
        calls_.emplace_back(op, PackedParams{}, std::span(operand - nodes.size(), nodes.size()), input_count);
    }

    void run() {
        const ArrayView* next = operands_.data();  // the buffer may have moved as it grew
        for (KernelCall& call : calls_)
            call.operands = {std::exchange(next, next + call.operands.size()), call.operands.size()};
        const auto get_device = [](const KernelCall& call) { return call.output().layout->device; };
        const std::span<KernelCall> accelerator_calls =
            std::ranges::partition(calls_, [&](const KernelCall& call) { return get_device(call) == Device::cpu; });
        get_backend(Device::cpu).run_all({calls_.data(), accelerator_calls.data()});
        if (!accelerator_calls.empty()) get_backend(get_device(accelerator_calls.front())).run_all(accelerator_calls);
    }

private:
    AppendBuffer<KernelCall> calls_;
    AppendBuffer<ArrayView> operands_;
};

}  // namespace xg::detail
