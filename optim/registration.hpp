// Detects an optimizer step whose gradients are for other Variables.
#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>
#include <xgrad/autodiff/runtime/execution_context.hpp>

#include <atomic>
#include <vector>

namespace xg::detail {

/// An optimizer's entry in the process-wide list of optimizers. Optimizers may share one `Gradients`, so one that finds
/// no gradient of its own looks here for another that will apply them.
class OptimizerRegistration {
public:
    OptimizerRegistration();
    OptimizerRegistration(const OptimizerRegistration&) = delete;
    OptimizerRegistration& operator=(const OptimizerRegistration&) = delete;
    ~OptimizerRegistration();

    void set_parameters(const std::vector<Variable>& parameters);
    /// Throws if `gradients` is not empty, has none of `parameters`, and is not for another optimizer either.
    void check_gradients(std::string_view name, const std::vector<Variable>& parameters, const Gradients& gradients);

private:
    bool has_other_recipient(const Gradients& gradients) const;

    TensorId id_ = make_tensor_id();
    std::atomic<bool> has_updated_ = false;
    // The list's mutex guards these.
    std::vector<TensorId> parameter_ids_;  // sorted
    /// The optimizers that have skipped gradients for this one before its first update.
    std::vector<TensorId> sender_ids_;
    OptimizerRegistration* next_;
};

}  // namespace xg::detail
