// Running a trace through its plan.
#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/compile/plan.hpp>

namespace xg::detail {
namespace {

class TraceBinder final : public AddressBinder {
public:
    TraceBinder(const Plan& plan, Trace& trace) : plan_(plan), trace_(trace) {}

    void bind(std::byte* arena, std::byte** addresses) const override {
        std::fill_n(addresses, plan_.slot_count, arena);  // for values that have no elements
        for (const int slot : plan_.inputs) addresses[slot] = trace_[slot].node->data;
        for (const auto& [slot, offset] : plan_.temporaries) addresses[slot] = arena + offset;
        for (const Plan::Output& output : plan_.outputs) {
            // An output lacks a node if a live value was merged with one from a replayed backward pass.
            if (!trace_[output.slot].node) trace_.make_all_nodes();
            Node& node = *trace_[output.slot].node;
            if (can_run_in_place(output)) {
                node.data = trace_[output.overwritten_slot].node->data;
            } else {
                allocate_elements(node);
            }
            addresses[output.slot] = node.data;
        }
        for (const auto& [slot, base_slot] : plan_.slices)
            addresses[slot] = addresses[base_slot] + trace_[slot].node->offset;
    }

private:
    /// Whether only the trace refers to the memory that `output` would overwrite.
    bool can_run_in_place(const Plan::Output& output) const {
        return output.overwritten_slot != no_slot &&
               trace_[output.overwritten_slot].node->storage.use_count() == std::ssize(output.aliases) &&
               std::ranges::all_of(output.aliases, [&](int slot) { return trace_[slot].node.unique(); });
    }

    const Plan& plan_;
    Trace& trace_;
};

}  // namespace

void run_plan(const Plan& plan, Trace& trace) {
    plan.executable->run(TraceBinder(plan, trace));
    // Old values own their storage until this point, after which nothing can fail and require a rollback.
    for (const Plan::Output& output : plan.outputs) {
        Node& node = *trace[output.slot].node;
        if (!node.storage) node.storage = std::move(trace[output.overwritten_slot].node->storage);
    }
    for (const auto& [slot, base_slot] : plan.live_views) {
        share_storage(*trace[slot].node, *trace[base_slot].node, trace[slot].node->offset);
    }
}

}  // namespace xg::detail
