#include <xgrad/autodiff/backward/thread_log.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/autodiff/transforms/captured_call.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>

namespace xg::detail {
namespace {

/// The rule of a gradient that was computed without ops, and so cannot be differentiated again.
class OpaqueRule final : public CustomRule {
public:
    using CustomRule::CustomRule;

    Tensors compute_gradients(const Tensor& /*upstream*/, const std::vector<bool>& /*needs_gradient*/) const override {
        fail(name(), "its backward function reads values instead of composing ops, so it cannot be differentiated");
    }
};

/// Its tape entry has the op's inputs, followed by the tensors that `forward` captured.
class UserRule final : public CustomRule {
public:
    UserRule(const CustomOp& op, Tensors inputs, Tensor result)
        : CustomRule(op.name), backward_(op.backward), inputs_(std::move(inputs)), result_(std::move(result)) {}

    Tensors compute_gradients(const Tensor& upstream, const std::vector<bool>& needs_gradient) const override {
        if (std::ranges::contains(needs_gradient.begin() + std::ssize(inputs_), needs_gradient.end(), true)) {
            fail(name(), "it reads a tensor or Variable that needs a gradient but is not one of its inputs");
        }
        const std::uint64_t initial_read_count = thread_state.host_read_count;
        Tensors gradients = backward_(upstream, result_, inputs_);
        const bool is_opaque = thread_state.host_read_count != initial_read_count;
        if (gradients.size() != inputs_.size()) {
            fail(name(), "backward returned ", gradients.size(), " gradients for ", inputs_.size(), " inputs");
        }
        for (std::size_t i = 0; i < inputs_.size(); ++i) {
            if (!needs_gradient[i] || !gradients[i].defined()) continue;
            if (gradients[i].shape() != inputs_[i].shape()) {
                fail(name(), "input ", i, " has shape ", inputs_[i].shape(), " but its gradient has ",
                     gradients[i].shape());
            }
            gradients[i] = gradients[i].to(inputs_[i].dtype());
            if (!is_opaque) continue;
            Tensors arguments = inputs_;
            arguments.insert(arguments.end(), {upstream, result_});
            detect_anomaly("backward function", arguments, gradients[i]);
            gradients[i] = record_as_opaque(gradients[i], arguments);
        }
        gradients.resize(needs_gradient.size());
        return gradients;
    }

private:
    /// Records `gradient` as depending on all `arguments` of `backward`, through a rule that throws.
    Tensor record_as_opaque(const Tensor& gradient, const Tensors& arguments) const {
        std::vector<TensorId> input_ids{gradient.id()};
        for (const Tensor& argument : arguments) input_ids.push_back(argument.id());
        Tensor result = detach(gradient);
        record_custom(std::make_shared<OpaqueRule>(name()), input_ids, result);
        return result;
    }

    decltype(CustomOp::backward) backward_;
    Tensors inputs_;
    Tensor result_;
};

}  // namespace

Tensor apply_custom_op(const CustomOp& op, const Tensors& inputs) {
    Tensors detached;
    const auto run_forward = [&] {
        // New ids distinguish the inputs from captures of the same tensors.
        for (const Tensor& input : inputs) detached.push_back(detach(input));
        Tensor result = op.forward(detached);
        detect_anomaly(op.name, inputs, result);
        return result;
    };
    std::vector<TensorId> input_ids;
    for (const Tensor& input : inputs) input_ids.push_back(input.id());
    if (!has_active_tape()) {
        const Tensor value = run_forward();
        input_ids.push_back(value.id());  // for what `forward` captured
        Tensor result = detach(value);
        if (is_logging() && is_floating(result.dtype())) log_dependencies(result.id(), input_ids);
        return result;
    }

    const std::uint64_t initial_read_count = thread_state.host_read_count;
    std::vector<TensorId> host_tensor_ids;
    CapturedCall call([&] {
        const ScopedValue collecting_scope(get_context().host_tensor_ids, &host_tensor_ids);
        return run_forward();
    });
    for (std::size_t i = 0; i < inputs.size(); ++i) call.dependencies.add(detached[i].id(), {&input_ids[i], 1});
    // If `forward` reads values, then the tensors that it makes from C++ data may depend on any input.
    if (thread_state.host_read_count != initial_read_count) {
        for (const TensorId id : host_tensor_ids) call.dependencies.add(id, input_ids);
    }
    input_ids.append_range(call.signature.capture_ids);
    record_custom(std::make_shared<UserRule>(op, inputs, call.result), input_ids, call.result);
    call.record_side_outputs("a tensor that the forward function of " + op.name +
                             " saved; compute it from the arguments of backward, or detach it");
    return call.result;
}

}  // namespace xg::detail
