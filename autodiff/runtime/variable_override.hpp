#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

#include <unordered_map>

namespace xg::detail {

/// A scope that intercepts this thread's reads and writes of Variables, which include generators' states. With
/// `Writes::stay_private`, writes go to private copies, so a function can be run again without side effects.
class VariableOverrideScope {
public:
    enum class Writes : std::uint8_t { pass_through, stay_private };

    struct Binding {
        Variable variable;
        Ref<Node> value;
        /// The id that receives the gradients of the Variable's reads. Zero means the Variable's own.
        TensorId source_id = 0;
    };

    explicit VariableOverrideScope(Writes writes, const std::vector<Binding>& overrides = {});
    VariableOverrideScope(const VariableOverrideScope&) = delete;
    VariableOverrideScope& operator=(const VariableOverrideScope&) = delete;
    ~VariableOverrideScope();

    /// Each Variable that was accessed without an override, with its value at the first access.
    const std::vector<Binding>& get_initial_values() const { return initial_values_; }

    const Ref<Node>& read(const Variable& variable);
    Ref<Node>& write(const Variable& variable);
    TensorId get_source_id(const Variable& variable) const;

private:
    Writes writes_;
    VariableOverrideScope* outer_;
    std::unordered_map<TensorId, Ref<Node>> values_;  // null for a Variable that is only in `initial_values_`
    std::unordered_map<TensorId, TensorId> source_ids_;
    std::vector<Binding> initial_values_;
};

}  // namespace xg::detail
