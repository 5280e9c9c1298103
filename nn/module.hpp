#pragma once

#include <xgrad/autodiff/ir/state.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

#include <memory>

namespace xg::detail {

/// A module's state for nn/member_check.hpp, which synchronizes access to it.
struct MemberCheckState {
    MemberCheckState();

    TensorId id;  ///< identifies the module across moves
    std::shared_ptr<const std::vector<TensorId>> listed_ids;
    std::size_t registered_variable_count = 0;
    std::uint64_t checked_read_hash = 0;
    std::uint32_t tracked_call_count = 0;
    bool is_check_due = true;
};

}  // namespace xg::detail

namespace xg::nn {

class Module;

/// Receives the Variables and submodules that `Module::members` lists.
class Visitor {
public:
    virtual void operator()(std::string_view name, Module& module) = 0;
    /// An undefined Variable is skipped.
    virtual void operator()(std::string_view name, const Variable& variable) = 0;
    /// Visits a Variable that keeps its value if `load_state` finds no entry for it.
    virtual void visit_optional(std::string_view name, const Variable& variable) { (*this)(name, variable); }

protected:
    ~Visitor() = default;
};

/// Options of `Module::load_state`.
struct LoadOptions {
    /// If false, loads the keys that match and reports the others instead of throwing.
    bool strict = true;
};

/// The model's keys that are absent from the state, and the state's keys that are absent from the model.
struct LoadReport {
    std::vector<std::string> missing_keys;
    std::vector<std::string> unexpected_keys;
};

/// The base class of models, which contain Variables and submodules. Modules are move-only, so that weights are never
/// shared by accident; to tie weights, share the Variable.
class Module {
public:
    Module() = default;
    Module(Module&&) = default;
    Module& operator=(Module&&) = default;
    virtual ~Module() = default;

    /// Override it to call `visit(name, member)` for each Variable and submodule.
    virtual void members(Visitor& /*visit*/) {}

    /// The trainable Variables of this module and its submodules, without duplicates, under PyTorch's dotted names.
    NamedVariables named_parameters() const;
    std::vector<Variable> parameters() const;

    /// This module and all its submodules, in pre-order.
    std::vector<Module*> modules();

    /// A snapshot of all Variables, trainable or not, like PyTorch's `state_dict`. It copies no data. A tied weight
    /// appears under its first name.
    State state() const;
    /// Sets the Variables from `state`, or throws and changes none. Values are converted to each Variable's dtype.
    LoadReport load_state(const State& state, LoadOptions options = {});

    /// Converts the floating-point Variables to `dtype`.
    void to(DType dtype);
    /// Moves all Variables to `device`.
    void to(Device device);
    /// The device of the first Variable, or the default device if there is none.
    Device device() const;

    /// Sets the mode of this module and its submodules. Modules start in training mode.
    void train(bool on = true);
    void eval() { train(false); }
    bool is_training() const { return training_; }

    // Internal.
    detail::MemberCheckState& get_member_check_state() const { return member_check_state_; }

private:
    friend class ModeScope;

    bool training_ = true;
    mutable detail::MemberCheckState member_check_state_;
};

/// Within this scope, a layer may use Variables and layers that its `members` does not list, such as a fixed model
/// through which gradients must flow.
class AllowUnlisted {
public:
    [[nodiscard]] AllowUnlisted();
    AllowUnlisted(const AllowUnlisted&) = delete;
    AllowUnlisted& operator=(const AllowUnlisted&) = delete;
    ~AllowUnlisted();

private:
    bool was_allowed_;
};

/// Sets training or eval mode until the end of the scope, and then restores each submodule's previous mode.
class ModeScope {
public:
    [[nodiscard]] ModeScope(Module& module, bool training);
    /// Saves the modes without changing them.
    [[nodiscard]] explicit ModeScope(Module& module);
    ModeScope(const ModeScope&) = delete;
    ModeScope& operator=(const ModeScope&) = delete;
    ~ModeScope();

private:
    std::vector<std::pair<Module*, bool>> saved_modes_;
};

/// A module that maps one tensor to another.
class Layer : public Module {
public:
    /// The forward pass.
    virtual Tensor forward(const Tensor& x) = 0;
    /// Calls `forward` with the device of `x` as the default device, and records the output shape for `summary`.
    /// Throws if `forward` uses a trainable Variable or a mode-dependent layer that `members` does not list.
    Tensor operator()(const Tensor& x);
    /// Whether `forward` differs between training and eval mode, so that a model that calls this layer must list it.
    virtual bool depends_on_mode() const { return false; }
};

}  // namespace xg::nn
