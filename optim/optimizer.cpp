#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/optimizer.hpp>
#include <xgrad/optim/registration.hpp>
#include <xgrad/optim/state_reader.hpp>

#include <charconv>
#include <unordered_set>

namespace xg::optim {

using detail::copy_counts;
using detail::fail;
using detail::get_counts;

namespace {

constexpr std::array<std::pair<std::string_view, double ParamGroup::*>, 4> group_settings{{
    {"lr", &ParamGroup::lr},
    {"momentum", &ParamGroup::momentum},
    {"weight_decay", &ParamGroup::weight_decay},
    {"initial_lr", &ParamGroup::initial_lr},
}};

ParamGroup apply_overrides(const ParamGroup& group, const GroupOptions& options) {
    return {options.lr.value_or(group.lr), options.momentum.value_or(group.momentum),
            options.weight_decay.value_or(group.weight_decay), options.lr.value_or(group.initial_lr)};
}

}  // namespace

Optimizer::Optimizer(std::string_view name, const ParamGroup& defaults, std::vector<Buffer> buffers)
    : name_(name),
      defaults_(defaults),
      buffer_specs_(std::move(buffers)),
      step_counts_(tensor(std::vector<Index>())),
      registration_(std::make_shared<detail::OptimizerRegistration>()) {}

void Optimizer::add_param_group(const std::vector<Variable>& parameters, const GroupOptions& options) {
    if (parameters.empty()) fail(name_, "parameters is empty; does the module's members() list them?");
    const ParamGroup group = validate_group(apply_overrides(defaults_, options));
    std::unordered_set<detail::TensorId> parameter_ids;
    for (const Variable& parameter : parameters_) parameter_ids.insert(parameter.id());
    for (const Variable& parameter : parameters) {
        if (!parameter.trainable()) fail(name_, "a Variable of shape ", parameter.shape(), " is not trainable");
        if (parameter_ids.contains(parameter.id())) {
            fail(name_, "a Variable of shape ", parameter.shape(), " is already in another group");
        }
    }
    std::vector<Variable> all_parameters = parameters_;
    std::vector<ParameterState> parameter_states = parameter_states_;
    for (const Variable& parameter : parameters) {
        if (!parameter_ids.insert(parameter.id()).second) continue;
        all_parameters.push_back(parameter);
        parameter_states.push_back({groups_.size(), Buffers(buffer_specs_.size())});
        make_buffers(parameter, group, parameter_states.back().buffers);
    }
    Variable step_counts(copy_counts(step_counts_, all_parameters.size()));
    groups_.reserve(groups_.size() + 1);
    registration_->set_parameters(all_parameters);  // the last operation that can throw
    groups_.push_back(group);
    parameters_ = std::move(all_parameters);
    parameter_states_ = std::move(parameter_states);
    step_counts_ = std::move(step_counts);
}

void Optimizer::set_param_group(std::size_t group, const GroupOptions& options) {
    if (group >= groups_.size()) fail(name_, "group index ", group, " is not in [0, ", groups_.size(), ')');
    const ParamGroup updated_group = validate_group(apply_overrides(groups_[group], options));
    for (std::size_t i = 0; i < parameter_states_.size() && groups_[group].momentum == 0; ++i) {
        if (parameter_states_[i].group == group)
            make_buffers(parameters_[i], updated_group, parameter_states_[i].buffers);
    }
    groups_[group] = updated_group;
}

void Optimizer::set_lr(double lr) {
    check_setting("lr", lr);
    for (ParamGroup& group : groups_) group.lr = group.initial_lr = lr;
}

State Optimizer::state() const {
    State state;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
        for (const auto& [name, setting] : group_settings) {
            state[make_state_key("param_groups", i, name)] = tensor(groups_[i].*setting);
        }
    }
    const Tensor step_counts = copy_counts(step_counts_, parameter_states_.size());
    for (std::size_t i = 0; i < parameter_states_.size(); ++i) {
        state[make_state_key("state", i, "step")] = tensor(get_counts(step_counts)[i]);
        for (std::size_t j = 0; j < buffer_specs_.size(); ++j) {
            const Variable& buffer = parameter_states_[i].buffers[j];
            if (buffer.defined()) state[make_state_key("state", i, buffer_specs_[j].name)] = detach(buffer);
        }
    }
    return state;
}

void Optimizer::load_state(const State& state) {
    StateReader reader(name_, state);
    std::vector<ParamGroup> groups = groups_;
    for (std::size_t i = 0; i < groups.size(); ++i) {
        for (const auto& [name, setting] : group_settings) {
            groups[i].*setting = reader.read_number(make_state_key("param_groups", i, name));
        }
        validate_group(groups[i]);
    }
    std::vector<ParameterState> parameter_states = parameter_states_;
    const Tensor step_counts = copy_counts(step_counts_, parameter_states.size());
    for (std::size_t i = 0; i < parameter_states.size(); ++i) {
        auto& [group, buffers] = parameter_states[i];
        get_counts(step_counts)[i] = reader.read_count(make_state_key("state", i, "step"));
        for (std::size_t j = 0; j < buffers.size(); ++j) {
            const std::string key = make_state_key("state", i, buffer_specs_[j].name);
            const bool is_unused =
                buffer_specs_[j].needs_momentum && groups[group].momentum == 0 && !state.contains(key);
            buffers[j] = is_unused ? Variable()
                                   : Variable(reader.read_tensor(key, parameters_[i].shape(), parameters_[i].dtype()),
                                              {.trainable = false});
        }
    }
    reader.check_all_read();
    step_counts_ = Variable(step_counts);
    groups_ = std::move(groups);
    parameter_states_ = std::move(parameter_states);
}

void Optimizer::describe_options(std::initializer_list<std::pair<std::string_view, double>> options) {
    for (const auto& [name, value] : options) {
        std::array<char, 32> digits{};
        char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
        description_.append(" ").append(name).append("=").append(digits.data(), end);
    }
}

void Optimizer::check_gradients(const Gradients& gradients) {
    registration_->check_gradients(name_, parameters_, gradients);
}

void Optimizer::check_setting(std::string_view setting, double value, double limit) const {
    if (!(value >= 0 && value < limit)) fail(name_, setting, " must be in [0, ", limit, "), not ", value);
}

ParamGroup Optimizer::validate_group(const ParamGroup& group) const {
    for (const auto& [name, setting] : group_settings) check_setting(name, group.*setting);
    check_group(group);
    return group;
}

void Optimizer::make_buffers(const Variable& weight, const ParamGroup& group, Buffers& buffers) const {
    for (std::size_t j = 0; j < buffers.size(); ++j) {
        if (buffers[j].defined() || (buffer_specs_[j].needs_momentum && group.momentum == 0)) continue;
        buffers[j] = detail::make_state_like(weight, buffer_specs_[j].initial);
    }
}

}  // namespace xg::optim
