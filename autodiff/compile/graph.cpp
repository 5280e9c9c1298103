#include <xgrad/autodiff/compile/graph.hpp>

namespace xg::detail {

Graph::Graph(const Trace& trace) : device(trace.device()), owned_input_bytes(trace.find_owned_input_bytes()) {
    const Program& program = trace.program();
    values.reserve(static_cast<std::size_t>(trace.size()));
    for (int slot = 0; slot < trace.size(); ++slot)
        values.push_back({trace[slot].node->layout, trace[slot].base_slot, trace[slot].role});
    for (const int slot : program.live_slots) values[slot].is_live = true;

    operations.reserve(program.steps.size());
    const int* next_fence = program.fences.begin();
    for (const Program::Step& step : program.steps) {
        while (next_fence != program.fences.end() && *next_fence <= operations.count()) ++next_fence;
        const std::span<const int> inputs = program.get_inputs(step);
        Operation operation{
            step.op, step.params, {}, inputs.size(), static_cast<int>(next_fence - program.fences.begin())};
        operation.operands.reserve(inputs.size() + step.output_count);
        operation.operands.append_range(inputs);
        for (int i = 0; i < step.output_count; ++i) operation.operands.push_back(step.first_output + i);
        operations.push_back(std::move(operation));
    }
}

IndexedVector<int> Graph::find_producers() const {
    IndexedVector<int> producers(values.size(), no_slot);
    for (int index = 0; index < operations.count(); ++index) {
        for (const int slot : operations[index].outputs()) producers[slot] = index;
    }
    return producers;
}

IndexedVector<char> Graph::find_live_bases() const {
    IndexedVector<char> is_live_base(values.size(), 0);
    for (const Value& value : values) {
        if (value.is_live) is_live_base[value.base_slot] = 1;
    }
    return is_live_base;
}

UnboundCall::UnboundCall(const Graph& graph, const Graph::Operation& operation)
    : KernelCall{operation.op, operation.params, {}, operation.input_count} {
    views_.reserve(operation.operands.size());
    for (const int slot : operation.operands) views_.push_back({&graph.values[slot].layout, nullptr});
    operands = views_;
}

}  // namespace xg::detail
