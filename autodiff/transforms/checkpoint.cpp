#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>
#include <xgrad/autodiff/runtime/variable_override.hpp>
#include <xgrad/autodiff/transforms/captured_call.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>

namespace xg::detail {
namespace {

/// Calls a copy of `function`, so that a stateful function starts from the same state each time.
/// Sets `scalar_hash` to the hash of the C++ numbers, and under `compile` the arrays, that the call converted to
/// tensors.
Tensor call_copy(const std::function<Tensor()>& function, std::uint64_t& scalar_hash) {
    const ScopedValue hashing_scope(get_context().hashes_host_data, get_context().trace != nullptr);
    const std::uint64_t outer_hash = std::exchange(thread_state.scalar_hash, 0);
    Tensor result = std::function(function)();
    scalar_hash = thread_state.scalar_hash;
    thread_state.scalar_hash = hash_combine(outer_hash, scalar_hash);
    return result;
}

class RecomputeRule final : public CustomRule {
public:
    RecomputeRule(std::function<Tensor()> function, const CapturedCall& first_call, std::uint64_t scalar_hash,
                  std::vector<VariableOverrideScope::Binding> variables)
        : CustomRule("checkpoint"),
          function_(std::move(function)),
          signature_(first_call.signature),
          result_(first_call.result),
          scalar_hash_(scalar_hash),
          variables_(std::move(variables)) {}

    Tensors compute_gradients(const Tensor& upstream, const std::vector<bool>& needs_gradient) const override {
        insert_fence();  // or `compile` would merge the two calls, and so retain the first one's intermediates
        Recording recording;
        std::uint64_t scalar_hash = 0;
        const Tensor result = [&] {
            const VariableOverrideScope variable_scope(VariableOverrideScope::Writes::stay_private, variables_);
            const PrecisionScope precision_scope(forward_context_.precision);
            const DeviceScope device_scope(forward_context_.device);
            return pass_through(call_copy(function_, scalar_hash));
        }();
        recording.close();
        if (CallSignature(recording) != signature_ || result.shape() != upstream.shape() ||
            differs_from_first_call(result, scalar_hash)) {
            fail(name(),
                 "the function behaved differently when it was recomputed for the backward pass; did a capture ",
                 "or a module's mode change?");
        }

        std::vector<TensorId> source_ids = signature_.capture_ids;
        for (std::size_t i = 0; i < source_ids.size(); ++i) {
            if (!needs_gradient[i]) source_ids[i] = make_tensor_id();  // an id that matches nothing
        }
        check_cut_paths(recording, result, source_ids);
        Tensors gradients(source_ids.size());
        run_backward(recording, {result, upstream, source_ids, gradients, /*consume=*/true});
        return gradients;
    }

private:
    /// Comparing values flushes the trace, so under `compile` they are compared only if the hash has changed.
    bool differs_from_first_call(const Tensor& result, std::uint64_t scalar_hash) const {
        if (get_context().trace != nullptr && scalar_hash == scalar_hash_) return false;
        const LocalPause pause;
        return !evaluate_condition(name(), all((result == result_) | (isnan(result) & isnan(result_))));
    }

    std::function<Tensor()> function_;
    CallSignature signature_;  // of the first call
    Tensor result_;
    std::uint64_t scalar_hash_;
    std::vector<VariableOverrideScope::Binding> variables_;
    ExecutionContext forward_context_ = get_context();
};

}  // namespace

Tensor checkpoint(std::function<Tensor()> function) {
    if (!has_active_tape()) return pass_through(function());
    const VariableOverrideScope accesses(VariableOverrideScope::Writes::pass_through);
    std::uint64_t scalar_hash = 0;
    CapturedCall call([&] { return call_copy(function, scalar_hash); });
    // An outer checkpoint records this call as one op, so it learns of changes inside through the hash.
    thread_state.scalar_hash = hash_combine(thread_state.scalar_hash, call.signature.op_hash);
    record_custom(
        std::make_shared<RecomputeRule>(std::move(function), call, scalar_hash, accesses.get_initial_values()),
        call.signature.capture_ids, call.result);
    call.record_side_outputs(
        "a tensor that left checkpoint through a capture; return it from the function, or detach it");
    return call.result;
}

}  // namespace xg::detail
