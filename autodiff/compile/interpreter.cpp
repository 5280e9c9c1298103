#include <xgrad/autodiff/compile/trace.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/elementwise_batch.hpp>

namespace xg::detail {
namespace {

/// Variables' old values must stay intact while an allocation can still fail. So the updates whose outputs no step
/// reads run last, as one batch, and only they overwrite those values.
class Interpreter {
public:
    explicit Interpreter(Trace& trace)
        : trace_(trace), program_(trace.program()), use_counts_(static_cast<std::size_t>(trace.size())) {
        for (const Program::Step& step : program_.steps) {
            for (const int slot : program_.get_inputs(step)) ++get_use_count(get_owner(slot));
        }
        for (const Program::Step& step : program_.steps) {
            const auto output_uses =
                std::span(use_counts_).subspan(static_cast<std::size_t>(step.first_output), step.output_count);
            const bool is_final_update = get_primitive(step.op).has_coefficients && std::ranges::max(output_uses) == 0;
            (is_final_update ? final_updates_ : other_steps_).push_back(&step);
        }
        for (const int slot : program_.live_slots) ++get_use_count(get_owner(slot));
    }

    void run() {
        for (const Trace::Write& write : trace_.writes()) ++get_use_count(write.old_value_slot);
        for (const Program::Step* step : other_steps_) {
            run_instruction(step->op, step->params, prepare_operands(*step), program_.get_inputs(*step).size());
            release_operands(*step);
        }
        for (const Trace::Write& write : trace_.writes()) --get_use_count(write.old_value_slot);

        ElementwiseBatch updates;
        for (const Program::Step* step : final_updates_)
            updates.add(step->op, prepare_operands(*step), program_.get_inputs(*step).size());
        updates.run();
        for (const int slot : program_.live_slots) {
            Node& node = *trace_[slot].node;
            if (get_owner(slot) != slot) share_storage(node, *trace_[get_owner(slot)].node, node.offset);
        }
    }

private:
    int& get_use_count(int slot) { return use_counts_[static_cast<std::size_t>(slot)]; }
    /// The slot that keeps the storage of `slot` alive.
    int get_owner(int slot) const { return trace_[slot].role == Trace::Role::input ? slot : trace_[slot].base_slot; }

    /// Resolves the addresses of the step's inputs and allocates its outputs. Returns both, in that order.
    std::span<Node* const> prepare_operands(const Program::Step& step) {
        const std::span<const int> inputs = program_.get_inputs(step);
        nodes_.clear();
        for (const int slot : inputs) {
            Node& node = *nodes_.emplace_back(trace_[slot].node.get());
            if (get_owner(slot) != slot) node.data = trace_[get_owner(slot)].node->data + node.offset;
        }
        for (int i = 0; i < step.output_count; ++i) {
            Node& output = *nodes_.emplace_back(trace_[step.first_output + i].node.get());
            const int old_slot =
                get_primitive(step.op).has_coefficients ? inputs[static_cast<std::size_t>(i)] : no_slot;
            if (old_slot != no_slot && get_owner(old_slot) == old_slot && get_use_count(old_slot) == 1 &&
                can_overwrite(trace_[old_slot].node)) {
                share_storage(output, *trace_[old_slot].node);
            } else {
                allocate_elements(output);
            }
        }
        return nodes_;
    }

    void release_operands(const Program::Step& step) {
        for (const int slot : program_.get_inputs(step)) {
            if (--get_use_count(get_owner(slot)) == 0) trace_[get_owner(slot)].node = {};
        }
        for (int slot = step.first_output; slot < step.first_output + step.output_count; ++slot) {
            if (get_use_count(slot) == 0) trace_[slot].node = {};
        }
    }

    Trace& trace_;
    const Program& program_;
    PoolVector<int> use_counts_;  // remaining uses, by slot
    PoolVector<const Program::Step*> other_steps_;
    PoolVector<const Program::Step*> final_updates_;
    PoolVector<Node*> nodes_;
};

}  // namespace

void interpret(Trace& trace) { Interpreter(trace).run(); }

}  // namespace xg::detail
