// Workloads that time complete `fit` calls, to measure their overhead over the compiled step of the same network.
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/sequential.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/train/fit.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

struct FitSpec {
    std::vector<xg::Index> widths;
    xg::Tensor (*loss)(const xg::Tensor&, const xg::Tensor&);
    int batch_size;
    int batch_count;
    int epoch_count;
};

/// The timed call includes shuffling, gathering batches, compiling the step and logging progress to a temporary file.
Step make_fit_step(const FitSpec& spec) {
    const auto model = std::make_shared<xg::nn::Sequential>();
    for (std::size_t i = 1; i < spec.widths.size(); ++i) {
        if (i > 1) model->append(xg::nn::ReLU());
        model->append(xg::nn::Linear(spec.widths[i - 1], spec.widths[i]));
    }
    const auto optimizer = std::make_shared<xg::optim::AdamW>(model->parameters());
    const xg::Tensor inputs = xg::rand({spec.batch_count * spec.batch_size, spec.widths.front()});
    const std::shared_ptr<std::FILE> log(std::tmpfile(), [](std::FILE* file) {
        if (file != nullptr) std::fclose(file);
    });
    return [=](int) {
        const auto loss = [&](const xg::Tensor& x) { return spec.loss((*model)(x), x); };
        const xg::train::History history =
            xg::train::fit(*model, *optimizer, inputs, loss,
                           {.epochs = spec.epoch_count, .batch_size = spec.batch_size, .log = log.get()});
        if (history.stop != xg::train::Stop::finished) throw std::runtime_error(history.message);
    };
}

Workload make_fit_workload(const std::string& name, const FitSpec& spec) {
    return {.name = name,
            .mode = "fit",
            .make_step = [spec] { return make_fit_step(spec); },
            .steps_per_call = spec.batch_count * spec.epoch_count};
}

}  // namespace

std::vector<Workload> make_fit_workloads() {
    using xg::Tensor;
    const auto mse = [](const Tensor& output, const Tensor& x) { return xg::nn::mse_loss(output, x); };
    const auto bce_with_logits = [](const Tensor& output, const Tensor& x) {
        return xg::nn::binary_cross_entropy_with_logits(output, x);
    };
    return {
        make_fit_workload("table-ae", {{30, 64, 32, 8, 32, 64, 30}, mse, 32, 1000, 10}),
        make_fit_workload("image-ae", {{784, 256, 32, 256, 784}, bce_with_logits, 128, 468, 1}),
    };
}

}  // namespace bench
