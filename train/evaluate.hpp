// Inference and evaluation. These functions run the model in eval mode, in batches and without gradients, and then
// restore its modes.
#pragma once

#include <xgrad/nn/module.hpp>
#include <xgrad/train/measure.hpp>

namespace xg::train {

/// Options of `predict` and `evaluate`.
struct EvaluateOptions {
    Index batch_size = 1024;
};

/// The model's output for every row of `x`. It is a constant with respect to the parameters, and `gradient` throws if
/// it would have to pass through it to `x`.
Tensor predict(nn::Layer& model, const Tensor& x, EvaluateOptions options = {});
/// Applies another function of the model, such as an autoencoder's `encode`, to every row of `x`.
Tensor predict(nn::Module& model, const Tensor& x, const std::function<Tensor(const Tensor&)>& function,
               EvaluateOptions options = {});

/// The mean of a loss or a metric over all rows.
double evaluate(nn::Module& model, const Dataset& data, const Measure& measure, EvaluateOptions options = {});

/// The fraction of rows of `scores` (rows, classes) whose argmax equals their label. A row with a NaN counts as
/// incorrect.
Tensor accuracy(const Tensor& scores, const Tensor& labels);

}  // namespace xg::train
