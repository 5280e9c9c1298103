#include <xgrad/autodiff/runtime/execution_context.hpp>
#include <xgrad/autodiff/runtime/variable_override.hpp>

namespace xg::detail {

VariableOverrideScope::VariableOverrideScope(Writes writes, const std::vector<Binding>& overrides)
    : writes_(writes), outer_(get_context().variable_override) {
    for (const auto& [variable, value, source_id] : overrides) {
        values_[variable.id()] = value;
        if (source_id != 0) source_ids_[variable.id()] = source_id;
    }
    get_context().variable_override = this;
}

VariableOverrideScope::~VariableOverrideScope() { get_context().variable_override = outer_; }

const Ref<Node>& VariableOverrideScope::read(const Variable& variable) {
    const auto [entry, is_first_access] = values_.try_emplace(variable.id());
    if (entry->second) return entry->second;
    const Ref<Node>& value = outer_ != nullptr ? outer_->read(variable) : variable.cell().value;
    if (is_first_access) initial_values_.push_back({variable, value, get_source_id(variable)});
    return value;
}

Ref<Node>& VariableOverrideScope::write(const Variable& variable) {
    const Ref<Node>& value = read(variable);
    if (writes_ == Writes::stay_private) return values_[variable.id()] = value;
    return outer_ != nullptr ? outer_->write(variable) : variable.cell().value;
}

TensorId VariableOverrideScope::get_source_id(const Variable& variable) const {
    if (const auto entry = source_ids_.find(variable.id()); entry != source_ids_.end()) return entry->second;
    return outer_ != nullptr ? outer_->get_source_id(variable) : variable.id();
}

}  // namespace xg::detail
