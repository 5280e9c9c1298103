#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ir/state.hpp>

#include <memory>
#include <optional>
#include <tuple>
#include <vector>

namespace xg::detail {
class OptimizerRegistration;
}  // namespace xg::detail

namespace xg::optim {

/// The settings that may differ between groups of parameters, and change between steps.
struct ParamGroup {
    double lr;
    /// For Adam, this is `betas[0]`.
    double momentum = 0;
    double weight_decay = 0;
    /// The learning rate before any scheduler changed it.
    double initial_lr = lr;
};

/// An unset field keeps its current value, which for a new group is that of the optimizer's constructor.
struct GroupOptions {
    std::optional<double> lr{};
    std::optional<double> momentum{};
    std::optional<double> weight_decay{};
};

/// Updates Variables from their gradients.
class Optimizer {
public:
    Optimizer(Optimizer&&) = default;
    Optimizer& operator=(Optimizer&&) = default;
    virtual ~Optimizer() = default;

    /// The parameters of all groups, without duplicates.
    const std::vector<Variable>& parameters() const { return parameters_; }
    /// Updates the parameters. One without a gradient keeps its value and its state. If memory runs out, nothing
    /// changes. Throws if `gradients` has entries, but none for this optimizer or for another that shares them.
    virtual void step(const Gradients& gradients) = 0;

    /// Adds a parameter group. The constructor's parameters are group 0.
    void add_param_group(const std::vector<Variable>& parameters, const GroupOptions& options = {});
    /// The current settings of each group.
    const std::vector<ParamGroup>& param_groups() const { return groups_; }
    /// Changes the fields that are set in `options`.
    void set_param_group(std::size_t group, const GroupOptions& options);

    /// The learning rate of group 0.
    double lr() const { return groups_.front().lr; }
    /// Sets the learning rate of every group.
    void set_lr(double lr);

    /// The buffers, step counts and group settings, which suffice to resume training with bitwise identical results.
    virtual State state() const;
    /// Loads the state of an optimizer of the same type with parameters of the same shapes. If it throws, nothing
    /// changes.
    virtual void load_state(const State& state);
    /// The name and the options that `state` omits, such as "SGD dampening=0 nesterov=0". Checkpoints store this text.
    const std::string& get_description() const { return description_; }

protected:
    /// Describes a per-parameter state tensor.
    struct Buffer {
        std::string_view name;
        double initial = 0;
        /// If true, the buffer is undefined until its group has nonzero momentum.
        bool needs_momentum = false;
    };
    /// One parameter's state tensors, in the order of the constructor's `buffers`.
    using Buffers = std::vector<Variable>;

    /// A derived class's constructor must then call `add_param_group`.
    Optimizer(std::string_view name, const ParamGroup& defaults, std::vector<Buffer> buffers);

    /// Appends the options that are fixed at construction to the description.
    void describe_options(std::initializer_list<std::pair<std::string_view, double>> options);
    /// Throws unless `value` is a finite number in [0, limit).
    void check_setting(std::string_view setting, double value, double limit = unlimited) const;
    /// Throws if this optimizer does not support the settings of `group`, which are already finite and non-negative.
    virtual void check_group(const ParamGroup& /*group*/) const {}

    /// Calls `rule(weight, buffers, gradient)` for each parameter that has a gradient. `make_rule(group, dtype, step)`
    /// creates the rule, once per run of consecutive parameters with equal arguments. `step` counts from 1. The rules'
    /// fused updates, such as `SgdStep`, execute together at the end.
    template <class MakeRule>
    void update(const Gradients& gradients, MakeRule make_rule) {
        check_gradients(gradients);
        const Tensor step_counts = detail::copy_counts(step_counts_, parameters_.size());
        detail::update_atomically(parameters_.size(), [&] {
            std::optional<decltype(make_rule(defaults_, f32, Index()))> rule;
            std::tuple<std::size_t, DType, Index> rule_key;
            for (std::size_t i = 0; i < parameters_.size(); ++i) {
                const Variable& weight = parameters_[i];
                const Tensor* gradient = gradients.find(weight, i);
                if (gradient == nullptr) continue;
                const auto& [group, buffers] = parameter_states_[i];
                const DType dtype = weight.dtype();
                const Index step = ++detail::get_counts(step_counts)[i];
                if (const std::tuple key(group, dtype, step); !rule || key != rule_key) {
                    rule_key = key;
                    rule.emplace(make_rule(groups_[group], dtype, step));
                }
                for (const Variable& buffer : buffers) {
                    if (buffer.defined() && buffer.dtype() != dtype) buffer.convert(dtype);
                }
                (*rule)(weight, buffers, *gradient);
            }
        });
        detail::set_counts(step_counts_, step_counts);
    }

private:
    friend class LRScheduler;

    struct ParameterState {
        std::size_t group;
        Buffers buffers;
    };

    static constexpr double unlimited = __builtin_huge_val();

    void check_gradients(const Gradients& gradients);
    ParamGroup validate_group(const ParamGroup& group) const;
    /// Creates the undefined entries of `buffers` that `group` requires.
    void make_buffers(const Variable& weight, const ParamGroup& group, Buffers& buffers) const;

    std::string_view name_;
    std::string description_{name_};
    ParamGroup defaults_;
    std::vector<Buffer> buffer_specs_;
    std::vector<ParamGroup> groups_;
    std::vector<Variable> parameters_;
    std::vector<ParameterState> parameter_states_;
    Variable step_counts_;  // one per parameter
    std::shared_ptr<detail::OptimizerRegistration> registration_;
};

}  // namespace xg::optim
