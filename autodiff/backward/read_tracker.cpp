#include <xgrad/autodiff/backward/read_tracker.hpp>
#include <xgrad/autodiff/backward/recording.hpp>
#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/variable_override.hpp>

#include <unordered_set>

namespace xg::detail {

bool is_recording_forward_pass() { return has_active_tape() && get_context().backward_op_name == nullptr; }

struct ReadTracker::Scopes {
    VariableOverrideScope accesses{VariableOverrideScope::Writes::pass_through};
    Recording dependencies{/*saves_values=*/false};
};

ReadTracker::ReadTracker() : scopes_(std::make_unique<Scopes>()) {}
ReadTracker::~ReadTracker() = default;

std::size_t ReadTracker::size() const { return scopes_->accesses.get_initial_values().size(); }

ReadTracker::Read ReadTracker::get_read(std::size_t index) const {
    const auto& [variable, initial_value, source_id] = scopes_->accesses.get_initial_values()[index];
    return {.variable = variable,
            .is_assigned = variable.read_node().get() != initial_value.get(),
            .is_local = variable.id() > scopes_->dependencies.id() && variable.id() < make_tensor_id()};
}

bool ReadTracker::has_path(const Variable& variable, const Tensor& result) const {
    const Recording& recording = scopes_->dependencies;
    std::unordered_set<TensorId> required_ids{result.id()};
    for (std::size_t i = recording.entries().size(); i-- > 0;) {
        const Recording::Entry& entry = recording.entries()[i];
        if (!required_ids.contains(entry.result.id())) continue;
        for (const RecordedValue& input : recording.get_inputs(entry)) required_ids.insert(input.id());
    }
    return required_ids.contains(variable.id());
}

TapePosition::TapePosition() : tape_(get_context().newest_tape), entry_count_(tape_->entries().size()) {}

std::optional<std::uint64_t> TapePosition::hash_variable_reads() const {
    if (get_context().newest_tape != tape_ || tape_->entries().size() < entry_count_) return {};
    std::uint64_t hash = 1;
    for (const Recording::Entry& entry : tape_->entries().subspan(entry_count_)) {
        if (entry.op == op_id<primitives::ReadVariable>) hash = hash_combine(hash, tape_->get_inputs(entry)[0].id());
    }
    return hash;
}

}  // namespace xg::detail
