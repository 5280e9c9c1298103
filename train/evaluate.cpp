#include <xgrad/autodiff/backward/cut_paths.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/transforms/copy_if_view.hpp>
#include <xgrad/nn/member_check.hpp>
#include <xgrad/train/evaluate.hpp>

#include <algorithm>

namespace xg {

using detail::fail;

namespace {

template <class Action>
void for_each_batch_in_eval_mode(const char* function_name, nn::Module& model, const train::Dataset& data,
                                 Index batch_size, Action action) {
    const detail::LocalPause no_grad;
    const train::Batches batches(data, {.batch_size = batch_size, .shuffle = false});
    const nn::ModeScope eval_mode(model, false);
    const detail::ModuleCall call(model, function_name);
    const Device device = std::max(model.device(), data.device());
    const DeviceScope device_scope(device);
    // With no rows, runs one empty batch to determine the output's shape.
    if (batches.size() == 0) action(data.to(device).tensors());
    for (const train::Batch& batch : batches)
        action(device == cpu ? batch : train::Dataset(batch).to(device).tensors());
}

}  // namespace

Tensor train::predict(nn::Layer& model, const Tensor& x, EvaluateOptions options) {
    return predict(model, x, std::ref(model), options);
}

Tensor train::predict(nn::Module& model, const Tensor& x, const std::function<Tensor(const Tensor&)>& function,
                      EvaluateOptions options) {
    std::vector<Tensor> outputs;
    for_each_batch_in_eval_mode("predict", model, x, options.batch_size, [&](const Batch& batch) {
        const Tensor& output = outputs.emplace_back(detail::copy_if_view(function(batch[0]).to(x.device())));
        if (output.dim() == 0 || output.size(0) != batch[0].size(0))
            fail("predict", "the output must have one row per input row, but an input of shape ", batch[0].shape(),
                 " gave shape ", output.shape());
    });
    Tensor result = detach(cat(outputs));
    detail::record_cut_path("predict, which is not differentiable; call the model directly, or detach the input",
                            {&x, 1}, result);
    return result;
}

double train::evaluate(nn::Module& model, const Dataset& data, const Measure& measure, EvaluateOptions options) {
    if (data.size() == 0) fail("evaluate", "data has no rows");
    double total = 0;
    for_each_batch_in_eval_mode("evaluate", model, data, options.batch_size, [&](const Batch& batch) {
        total += measure.evaluate(batch, "evaluate", "measure").item() * static_cast<double>(batch[0].size(0));
    });
    return total / static_cast<double>(data.size());
}

Tensor train::accuracy(const Tensor& scores, const Tensor& labels) {
    if (scores.dim() != 2 || scores.size(1) < 2 || labels.shape() != Shape{scores.size(0)}) {
        fail("accuracy", "expected scores (rows, classes) with at least two classes and labels (rows), not ",
             scores.shape(), " and ", labels.shape());
    }
    check_indices("accuracy", "label", labels, scores.size(1));
    return mean(((argmax(scores, 1) == labels) & ~any(isnan(scores), 1)).to(f64));
}

}  // namespace xg
