// Monte Carlo dropout: the variation of predictions across dropout masks estimates their uncertainty.
#pragma once

#include <xgrad/nn/module.hpp>

#include <functional>

namespace xg::nn {

/// Options of `sample_dropout`.
struct SampleDropoutOptions {
    Index samples = 100;
    /// Applied to each sample before the statistics, such as a softmax that turns logits into probabilities.
    std::function<Tensor(const Tensor&)> transform{};
};

/// The sample mean and standard deviation, each with the shape of one prediction.
struct Ensemble {
    Tensor mean;
    Tensor stddev;
};

/// Returns the statistics of `model(x)` over random masks, with the `Dropout` layers in training mode and all other
/// modules in eval mode. It records no gradient, and restores each module's mode.
Ensemble sample_dropout(Layer& model, const Tensor& x, const SampleDropoutOptions& options = {});

}  // namespace xg::nn
