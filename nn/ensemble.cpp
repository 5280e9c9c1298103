#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/ensemble.hpp>

namespace xg::nn {

Ensemble sample_dropout(Layer& model, const Tensor& x, const SampleDropoutOptions& options) {
    if (options.samples < 2)
        detail::fail("sample_dropout", "options.samples must be at least 2, not ", options.samples);
    const detail::LocalPause no_grad;
    const AllowUnlisted allow_unlisted;  // dropout is meant to stay on, also within a model in eval mode
    const ModeScope eval_mode(model, false);
    bool has_dropout = false;
    for (Module* module : model.modules()) {
        if (dynamic_cast<Dropout*>(module) == nullptr) continue;
        module->train();
        has_dropout = true;
    }
    if (!has_dropout) detail::fail("sample_dropout", "the model has no Dropout layer among its members");

    // Welford's algorithm stores one sample at a time and avoids cancellation.
    const auto draw_sample = [&] { return options.transform ? options.transform(model(x)) : model(x); };
    Tensor running_mean = draw_sample();
    Tensor squared_deviations = zeros_like(running_mean);
    for (Index count = 2; count <= options.samples; ++count) {
        const Tensor sample = draw_sample();
        const Tensor delta = sample - running_mean;
        running_mean += delta / count;
        squared_deviations += delta * (sample - running_mean);
    }
    return {running_mean, sqrt(squared_deviations / (options.samples - 1))};
}

}  // namespace xg::nn
