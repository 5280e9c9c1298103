#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/member_check.hpp>
#include <xgrad/nn/module.hpp>
#include <xgrad/nn/output_log.hpp>

#include <set>
#include <unordered_map>

namespace xg::nn {
namespace {

using detail::fail;

/// Collects the Variables of a module and its submodules.
class VariableCollector final : public Visitor {
public:
    struct Entry {
        Variable variable;
        std::vector<std::string> names;  ///< more than one for a tied weight
        bool is_optional = false;
    };

    // `members` is non-const because some visitors modify the module. This visitor only reads it.
    explicit VariableCollector(const Module& root) {
        (*this)("", const_cast<Module&>(root));
        detail::register_members(const_cast<Module&>(root), entries.size());
    }

    void operator()(std::string_view name, Module& module) override {
        const std::string outer_prefix = prefix_;
        if (!name.empty()) prefix_.append(name).push_back('.');
        module.members(*this);
        prefix_ = outer_prefix;
    }

    void operator()(std::string_view name, const Variable& variable) override {
        if (!variable.defined()) return;
        const std::string path = prefix_ + std::string(name);
        if (!names.insert(path).second) fail("members", "two Variables are named '", path, '\'');
        const auto [iterator, is_new] = entry_indices_.try_emplace(variable.id(), entries.size());
        if (is_new) entries.push_back({variable, {}});
        entries[iterator->second].names.push_back(path);
    }

    void visit_optional(std::string_view name, const Variable& variable) override {
        (*this)(name, variable);
        if (variable.defined()) entries[entry_indices_.at(variable.id())].is_optional = true;
    }

    std::vector<Entry> entries;
    std::set<std::string> names;

private:
    std::string prefix_;
    std::unordered_map<detail::TensorId, std::size_t> entry_indices_;
};

/// Returns the value in `state` under any of the entry's names, or an undefined tensor.
Tensor find_state_value(const VariableCollector::Entry& entry, const State& state) {
    Tensor value;
    for (const std::string& name : entry.names) {
        const auto found = state.find(name);
        if (found == state.end()) continue;
        const Tensor& candidate = found->second;
        if (candidate.shape() != entry.variable.shape()) {
            fail("load_state", '\'', name, "' has shape ", candidate.shape(), " but the model's has ",
                 entry.variable.shape());
        }
        if (value.defined() && !allclose(value, candidate, {.rtol = 0, .atol = 0, .equal_nan = true})) {
            fail("load_state", '\'', name, "' is tied to '", entry.names.front(), "' but the two values differ");
        }
        value = candidate;
    }
    return value;
}

std::string format_name_list(std::string_view label, const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) text.append(text.empty() ? label : ",").append(" '").append(name).append("'");
    return text;
}

}  // namespace

NamedVariables Module::named_parameters() const {
    NamedVariables named;
    for (const auto& [variable, names, is_optional] : VariableCollector(*this).entries) {
        if (variable.trainable()) named.emplace_back(names.front(), variable);
    }
    return named;
}

std::vector<Variable> Module::parameters() const {
    std::vector<Variable> variables;
    for (const auto& [name, variable] : named_parameters()) variables.push_back(variable);
    return variables;
}

std::vector<Module*> Module::modules() {
    struct ModuleCollector final : Visitor {
        void operator()(std::string_view /*name*/, Module& module) override {
            modules.push_back(&module);
            module.members(*this);
        }
        void operator()(std::string_view /*name*/, const Variable& /*variable*/) override {}

        std::vector<Module*> modules;
    } collector;
    collector("", *this);
    return std::move(collector.modules);
}

State Module::state() const {
    State state;
    for (const auto& [variable, names, is_optional] : VariableCollector(*this).entries)
        state[names.front()] = detach(variable);
    return state;
}

LoadReport Module::load_state(const State& state, LoadOptions options) {
    const detail::LocalPause no_grad;
    const VariableCollector collector(*this);
    LoadReport report;
    std::vector<std::pair<Variable, Tensor>> assignments;
    for (const VariableCollector::Entry& entry : collector.entries) {
        if (const Tensor value = find_state_value(entry, state); value.defined()) {
            assignments.emplace_back(entry.variable, value.to(entry.variable.dtype()).to(entry.variable.device()));
        } else if (!entry.is_optional) {
            report.missing_keys.push_back(entry.names.front());
        }
    }
    for (const auto& [name, value] : state) {
        if (!collector.names.contains(name)) report.unexpected_keys.push_back(name);
    }
    if (options.strict && !(report.missing_keys.empty() && report.unexpected_keys.empty())) {
        fail("load_state", "the state's keys differ from the model's",
             format_name_list("; missing", report.missing_keys),
             format_name_list("; unexpected", report.unexpected_keys));
    }
    for (const auto& [variable, value] : assignments) variable.assign(value);
    return report;
}

void Module::to(DType dtype) {
    if (!is_floating(dtype)) fail("to", "dtype must be f32 or f64, not ", dtype);
    for (const auto& [variable, names, is_optional] : VariableCollector(*this).entries) {
        if (is_floating(variable.dtype())) variable.convert(dtype);
    }
}

void Module::to(Device device) {
    // Copies every Variable before replacing any, so that running out of device memory leaves the module unchanged.
    const detail::LocalPause no_grad;
    std::vector<std::pair<Variable, Variable>> transfers;
    for (const auto& [variable, names, is_optional] : VariableCollector(*this).entries)
        transfers.emplace_back(variable, variable.value().to(device));
    for (const auto& [variable, transferred] : transfers) variable.write_node() = transferred.read_node();
}

Device Module::device() const {
    const VariableCollector collector(*this);
    return collector.entries.empty() ? default_device() : collector.entries.front().variable.device();
}

void Module::train(bool on) {
    for (Module* module : modules()) module->training_ = on;
}

ModeScope::ModeScope(Module& module) {
    for (Module* submodule : module.modules()) saved_modes_.emplace_back(submodule, submodule->training_);
}

ModeScope::ModeScope(Module& module, bool training) : ModeScope(module) {
    for (const auto& [submodule, was_training] : saved_modes_) {
        if (was_training != training) submodule->training_ = training;
    }
}

// Writes only the modes that differ, so that threads can open scopes on a shared model in eval mode without a data
// race.
ModeScope::~ModeScope() {
    for (const auto& [submodule, was_training] : saved_modes_) {
        if (submodule->training_ != was_training) submodule->training_ = was_training;
    }
}

Tensor Layer::operator()(const Tensor& x) {
    const DeviceScope device_scope(x.device());
    Tensor y = detail::ModuleCall::run_forward(*this, x);
    if (detail::OutputLog* log = detail::OutputLog::current) log->shapes[this].push_back(y.shape());
    return y;
}

}  // namespace xg::nn
