#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/optimizer_state.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>

namespace xg::detail {

Tensor copy_counts(const Variable& counts, std::size_t size) {
    const Node& node = *counts.read_node();
    return generate<Index>({size}, [&](std::span<Index> copy) {
        const auto* const first = reinterpret_cast<const Index*>(node.data);
        std::fill(std::copy_n(first, node.layout.element_count, copy.begin()), copy.end(), 0);
    });
}

Variable make_state_like(const Variable& weight, double initial_value) {
    ExecutionContext context = get_context();
    context.mode = ExecutionMode::eager;
    context.trace = nullptr;
    context.device = weight.device();
    const ContextScope scope(context);
    return Variable(full(weight.shape(), initial_value, weight.dtype()), {.trainable = false});
}

}  // namespace xg::detail
