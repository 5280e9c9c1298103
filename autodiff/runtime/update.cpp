#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/elementwise_batch.hpp>
#include <xgrad/autodiff/runtime/trace_scope.hpp>
#include <xgrad/autodiff/runtime/update.hpp>

namespace xg::detail {

/// Eager updates whose outputs are allocated, and which run together at the end of `update_atomically`.
class UpdateBatch {
public:
    explicit UpdateBatch(std::size_t expected_count) : calls_(expected_count), retained_(2 * expected_count) {}

    /// `nodes` are the old state, the gradient, the coefficients and the new state.
    void add(Op op, std::span<Node* const> nodes, const Tensor& gradient, const Tensor& coefficients) {
        retained_.emplace_back(gradient.node_ref());
        retained_.emplace_back(coefficients.node_ref());
        calls_.add(op, nodes, nodes.size() / 2 + 1);
    }
    /// For a new value that is not computed in place.
    void add_assignment(Ref<Node>& destination, Ref<Node> value) {
        assignments_.emplace_back(&destination, std::move(value));
    }

    void run() {
        calls_.run();
        for (auto& [destination, value] : assignments_) *destination = std::move(value);
    }

private:
    ElementwiseBatch calls_;
    AppendBuffer<Ref<Node>> retained_;
    AppendBuffer<std::pair<Ref<Node>*, Ref<Node>>> assignments_;
};

namespace {

void check_update(std::initializer_list<const Variable*> state, const Layout& gradient, DType step_dtype) {
    if (const Variable& weight = **state.begin(); weight.device() != gradient.device)
        fail("update", "a Variable of shape ", weight.shape(), " is on ", weight.device(), ", but its gradient is on ",
             gradient.device);
    for (const Variable* variable : state) {
        const Layout& layout = variable->read_node()->layout;
        if (layout.shape != gradient.shape || layout.dtype != gradient.dtype || layout.dtype != step_dtype) {
            fail("update", "a step in ", step_dtype, " with a gradient in ", gradient.dtype, " of shape ",
                 gradient.shape, " does not match a Variable in ", layout.dtype, " of shape ", layout.shape);
        }
    }
}

}  // namespace

void apply_update(Op op, std::initializer_list<const Variable*> state, const Tensor& gradient,
                  const Tensor& coefficients) {
    check_update(state, gradient.node().layout, coefficients.dtype());
    const Device device = gradient.device();
    for (const Variable* variable : state) {
        if (variable->device() != device) variable->move_to(device);
    }
    Trace* const trace = is_deferring() && prepare_trace(*get_context().trace, device) ? get_context().trace : nullptr;

    constexpr std::size_t max_state_count = 4;
    const std::size_t state_count = state.size();
    std::array<Ref<Node>*, max_state_count> destinations{};
    std::array<const Ref<Node>*, max_state_count + 2> operands{};
    for (std::size_t i = 0; i < state_count; ++i) operands[i] = destinations[i] = &state.begin()[i]->write_node();
    operands[state_count] = &gradient.node_ref();
    operands[state_count + 1] = &coefficients.node_ref();
    const std::span inputs = std::span(operands).first(state_count + 2);

    std::array<Ref<Node>, max_state_count> outputs;  // null for state that is updated in place
    for (std::size_t i = 0; i < state_count; ++i) {
        if (trace != nullptr || !can_overwrite(*destinations[i]))
            outputs[i] = make_node(gradient.shape(), gradient.dtype(), device);
    }
    if (trace != nullptr) {
        append_instruction(*trace, op, {}, inputs, std::span(outputs).first(state_count));
    } else {
        std::array<Node*, 2 * max_state_count + 2> nodes{};
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            nodes[i] = inputs[i]->get();
            if (nodes[i]->pending.load(std::memory_order_acquire) != nullptr) fail_foreign_node(*nodes[i]);
        }
        for (std::size_t i = 0; i < state_count; ++i) {
            if (outputs[i]) allocate_elements(*outputs[i]);
            nodes[inputs.size() + i] = outputs[i] ? outputs[i].get() : nodes[i];
        }
        const std::span used_nodes = std::span(nodes).first(inputs.size() + state_count);
        if (UpdateBatch* const batch = get_context().update_batch) {
            for (std::size_t i = 0; i < state_count; ++i) {
                if (outputs[i]) batch->add_assignment(*destinations[i], std::move(outputs[i]));
            }
            return batch->add(op, used_nodes, gradient, coefficients);
        }
        run_instruction(op, {}, used_nodes, inputs.size());
    }
    for (std::size_t i = 0; i < state_count; ++i) {
        if (outputs[i]) *destinations[i] = std::move(outputs[i]);
    }
}

void update_atomically(std::size_t expected_count, void (*updates)(const void*), const void* context) {
    if (is_deferring()) {
        const UnsplitTraceScope unsplit_scope(*get_context().trace);
        try {
            return updates(context);
        } catch (const std::bad_alloc&) {
            rollback_trace(*get_context().trace);
            throw;
        }
    }
    if (get_context().observer != nullptr) return updates(context);  // an observer must see each update separately
    UpdateBatch batch(expected_count);
    const ScopedValue batch_scope(get_context().update_batch, &batch);
    updates(context);
    batch.run();
}

}  // namespace xg::detail
