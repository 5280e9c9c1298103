// Trains a convolutional network to over 93% test accuracy on Fashion-MNIST.
// Usage: fashion_convnet [--quick] [DIRECTORY]
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <print>

#include "fashion_mnist.hpp"

namespace {

namespace nn = xg::nn;
using xg::Index;
using xg::Tensor;

/// Pooling precedes batch norm and ReLU, so that they process a quarter of the pixels. The convolution has no bias,
/// because batch norm adds one.
nn::Sequential make_conv_block(Index in_channels, Index out_channels, bool downsample) {
    nn::Sequential layers(nn::Conv2d(in_channels, out_channels, 3, {.padding = 1, .bias = false}));
    if (downsample) layers.append(nn::MaxPool2d(2));
    layers.append(nn::BatchNorm2d(out_channels)).append(nn::ReLU());
    return layers;
}

nn::Sequential make_network(Index channel_count) {
    return {make_conv_block(1, channel_count, /*downsample=*/true),                       // 14 x 14
            make_conv_block(channel_count, 2 * channel_count, /*downsample=*/true),       // 7 x 7
            make_conv_block(2 * channel_count, 4 * channel_count, /*downsample=*/false),  // 7 x 7
            nn::Flatten(),
            nn::Dropout(0.3),
            nn::Linear(4 * channel_count * 7 * 7, 128, {.bias = false}),
            nn::BatchNorm1d(128),
            nn::ReLU(),
            nn::Linear(128, 10)};
}

/// Reshapes the inputs from (N, 784) to (N, 1, 28, 28).
xg::train::Dataset reshape_to_images(const xg::train::Dataset& dataset) {
    return {xg::unflatten(dataset[0], 1, {1, 28, 28}), dataset[1]};
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const Index epoch_count = arguments.quick ? 1 : 12;
    const double min_accuracy = arguments.quick ? 0.85 : 0.93;
    constexpr Index batch_size = 100;

    xg::manual_seed(0);
    const xg::train::Dataset training = reshape_to_images(arguments.load_split("train"));
    nn::Sequential model = make_network(arguments.quick ? 4 : 32);
    const auto loss = [&](const Tensor& x, const Tensor& labels) {
        return nn::cross_entropy(model(x), labels, {.label_smoothing = 0.1});
    };
    const auto accuracy = [&](const Tensor& x, const Tensor& labels) { return xg::train::accuracy(model(x), labels); };

    xg::optim::AdamW optimizer(model.parameters(), {.weight_decay = 0.1});
    xg::optim::OneCycleLR schedule(optimizer, 0.005, epoch_count * training.size() / batch_size);
    xg::train::fit(model, optimizer, training, loss,
                   {.epochs = epoch_count,
                    .batch_size = batch_size,
                    .augment = [](const Tensor& images) { return xg::train::random_flip(images); },
                    .schedule = {&schedule, xg::train::Every::step},
                    .stop_on_interrupt = true});

    const double test_accuracy = xg::train::evaluate(model, reshape_to_images(arguments.load_split("t10k")), accuracy);
    std::println("test accuracy {:.2f}%", 100 * test_accuracy);
    return test_accuracy >= min_accuracy ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
