// Trains a 784-1000-500-250-30 autoencoder on Fashion-MNIST, with and without greedy layer-wise pretraining.
// Usage: deep_autoencoder [--quick] [DIRECTORY]
#include "fashion_mnist.hpp"

#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <print>

namespace {

using xg::nn::Autoencoder;

constexpr xg::Index batch_size = 128;
constexpr double peak_lr = 0.002;

/// Trains with a linear warm-up and decay of the learning rate.
xg::train::History train_model(Autoencoder& model, const xg::Tensor& inputs, xg::Index epoch_count,
                               const xg::train::Dataset& validation = {}) {
    xg::optim::AdamW optimizer(model.parameters(), {.weight_decay = 0.1});
    const xg::Index step_count = epoch_count * (inputs.size(0) / batch_size);
    xg::optim::OneCycleLR schedule(
        optimizer, peak_lr, step_count,
        {.pct_start = 0.1, .anneal_strategy = xg::optim::Anneal::linear, .cycle_momentum = false});
    return xg::train::fit(model, optimizer, inputs, [&](const xg::Tensor& batch) { return model.loss(batch); },
                          {.epochs = epoch_count,
                           .batch_size = batch_size,
                           .drop_last = true,
                           .validation = validation,
                           .schedule = {&schedule, xg::train::Every::step}});
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const bool quick = arguments.quick;
    const xg::Tensor images = arguments.load_split("train")[0];
    const xg::Tensor training = xg::narrow(images, 0, 0, quick ? 3'072 : 55'000);
    const xg::Tensor validation = xg::narrow(images, 0, 55'000, quick ? 500 : 5'000);
    const xg::Tensor test = xg::narrow(arguments.load_split("t10k")[0], 0, 0, quick ? 500 : 10'000);
    const xg::Index epoch_count = quick ? 2 : 12;

    // Predicting the mean image has an error equal to the total variance. A quick run only has to halve that error.
    const double total_variance = xg::sum(xg::var(test, 0)).item();
    const double max_error = quick ? total_variance / 2 : 6.1;

    bool passed = true;
    xg::io::Plot plot{.x_label = "epoch", .y_label = "squared error per validation image", .log_y = true};
    std::vector<xg::Tensor> grid_images{xg::narrow(test, 0, 0, 16)};
    for (const bool pretrained : {false, true}) {
        xg::manual_seed(0);
        Autoencoder model({784, 1000, 500, 250, 30}, {.activation = xg::silu, .output_activation = xg::sigmoid});
        if (pretrained) {
            model.pretrain(training, [&](Autoencoder& stage, const xg::Tensor& inputs) {
                train_model(stage, inputs, quick ? 1 : 2);
            });
        }
        const std::vector<double> validation_losses = train_model(model, training, epoch_count, validation)["val_loss"];

        model.eval();
        const double error = model.loss(test).item();
        const std::string name = pretrained ? "pretrained" : "random initialization";
        std::println("{:21}  squared error per image: {:.2f} on validation, {:.2f} on test", name,
                     validation_losses.back(), error);
        passed = passed && error <= max_error;
        plot.series.push_back({name, xg::to_vector<double>(xg::arange(1, epoch_count + 1)), validation_losses});
        grid_images.push_back(model(grid_images.front()));
    }

    xg::io::write_plot("deep_autoencoder.svg", plot);
    xg::io::write_png("deep_autoencoder.png",
                      xg::io::make_grid(xg::reshape(xg::cat(grid_images), {-1, 28, 28}), {.nrow = 16}));
    std::println("test error limit {:.2f}: {}; wrote deep_autoencoder.svg and .png", max_error,
                 passed ? "passed" : "failed");
    return passed ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
