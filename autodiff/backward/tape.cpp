#include <xgrad/autodiff/backward/backward_pass.hpp>
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg {

using detail::fail;
using detail::PoolVector;
using detail::Recording;
using detail::TensorId;

namespace {

/// The gradient with which the backward pass starts.
Tensor make_initial_gradient(const Tensor& upstream, const Tensor& result) {
    if (!is_floating(result.dtype())) fail("gradient", "the result must be f32 or f64, not ", result.dtype());
    if (!upstream.defined()) {
        if (result.numel() != 1) {
            fail("gradient", "the result has shape ", result.shape(), ", but must have one element",
                 OptionHint{.name = "upstream", .condition = "to the gradient of a larger result"});
        }
        return ones_like(result);
    }
    if (upstream.shape() != result.shape()) {
        fail("gradient", "the result has shape ", result.shape(), " but upstream has shape ", upstream.shape());
    }
    return Operand(upstream).to(result.dtype());
}

void check_source_dtype(std::size_t index, DType dtype) {
    if (!is_floating(dtype)) fail("gradient", "source ", index, " must be f32 or f64, not ", dtype);
}

void move_gradient(Tensor& gradient, Device device) {
    if (gradient.defined() && gradient.device() != device) gradient = gradient.to(device);
}

/// Only its own thread may close a tape, because that thread may be appending to it.
void check_thread(std::string_view function_name, const Recording& recording) {
    if (recording.is_open_on_other_thread())
        fail(function_name, "the tape is still open on the thread that created it; call close() on that thread first");
}

[[noreturn]] void fail_unrecorded() {
    fail("gradient", "the result is not on the tape: it was computed before the tape opened, after it closed, ",
         "under a Pause or by detach");
}

}  // namespace

Tape::Tape(TapeOptions options) : recording_(Recording::create()), is_persistent_(options.persistent) {}

Tape::~Tape() { Recording::destroy(recording_); }

void Tape::close() {
    check_thread("close", *recording_);
    recording_->close();
}

bool Tape::run_backward_pass(const GradientOptions& options, const Tensor& result, std::span<const TensorId> source_ids,
                             std::span<Tensor> gradients) {
    check_thread("gradient", *recording_);
    if (is_consumed_) {
        fail("gradient", "this tape was consumed by an earlier backward pass, so open a new one inside the loop",
             OptionHint{"persistent", "true", "to call gradient twice on one tape"});
    }
    detail::BackwardRequest request{result, make_initial_gradient(options.upstream, result), source_ids, gradients,
                                    !is_persistent_};
    recording_->close();
    check_cut_paths(*recording_, result, source_ids);
    is_consumed_ = !is_persistent_;
    if (detail::is_deferring() && !detail::has_active_tape()) {
        run_cached_backward(*detail::get_context().trace, *recording_, std::move(request));
    } else {
        run_backward(*recording_, std::move(request));
    }
    const bool is_recorded = std::ranges::any_of(gradients, &Tensor::defined) || recording_->has_result(result.id());
    if (is_consumed_) recording_->clear();
    return is_recorded;
}

void Tape::compute_gradients(const GradientOptions& options, const Tensor& result, std::span<const Source> sources,
                             std::span<Tensor> gradients) {
    PoolVector<TensorId> source_ids(sources.size());
    for (std::size_t i = 0; i < sources.size(); ++i) {
        check_source_dtype(i, sources[i].dtype);
        source_ids[i] = sources[i].id;
    }
    const bool is_recorded = run_backward_pass(options, result, source_ids, gradients);
    for (std::size_t i = 0; i < sources.size(); ++i) {
        move_gradient(gradients[i], sources[i].device);
        if (gradients[i].defined()) continue;
        if (!options.allow_unused && !is_recorded) fail_unrecorded();
        if (!options.allow_unused) {
            fail("gradient", "the result does not depend on source ", i, " of shape ", sources[i].shape,
                 OptionHint{"allow_unused", "true", "to get zeros for it"});
        }
        const DeviceScope device_scope(sources[i].device);
        gradients[i] = zeros(sources[i].shape, sources[i].dtype);
    }
}

std::vector<Tensor> Tape::gradient(const GradientOptions& options, const Tensor& result,
                                   const std::vector<Tensor>& sources) {
    std::vector<Tensor> gradients(sources.size());
    compute_gradients(options, result, PoolVector<Source>(sources.begin(), sources.end()), gradients);
    return gradients;
}

Gradients Tape::gradient(const GradientOptions& options, const Tensor& result,
                         const std::vector<Variable>& parameters) {
    PoolVector<TensorId> source_ids(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        check_source_dtype(i, parameters[i].dtype());
        source_ids[i] = parameters[i].get_source_id();
    }
    PoolVector<Tensor> values(parameters.size());
    const bool is_recorded = run_backward_pass(options, result, source_ids, values);

    Gradients gradients;
    gradients.entries_.reserve(parameters.size());
    detail::SlotMap first_indices(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const bool is_duplicate = first_indices.find_or_add(source_ids[i], static_cast<int>(i)) != static_cast<int>(i);
        move_gradient(values[i], parameters[i].device());
        if (values[i].defined() && !is_duplicate) gradients.entries_.push_back({parameters[i], std::move(values[i])});
    }
    if (gradients.empty() && !options.allow_unused) {
        if (!is_recorded) fail_unrecorded();
        fail("gradient", "the result depends on none of the ", parameters.size(), " parameters");
    }
    return gradients;
}

}  // namespace xg
