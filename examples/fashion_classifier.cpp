// Trains an MLP classifier to 90% test accuracy on Fashion-MNIST.
// Usage: fashion_classifier [--quick] [DIRECTORY]
#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <print>

#include "fashion_mnist.hpp"

namespace {

using xg::Index;
using xg::Tensor;

/// Writes a PNG of the first 64 rows of `weight`, as 28 x 28 images. Gray is a weight of zero.
void write_filters(const Tensor& weight, const std::filesystem::path& path) {
    const Tensor filters = xg::narrow(weight, 0, 0, 64);
    const Tensor scaled = 0.5 + filters / (2 * xg::amax(xg::abs(filters), 1, true));
    xg::io::write_png(path, xg::io::make_grid(xg::reshape(scaled, {-1, 28, 28}), {.nrow = 16}));
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const Index epoch_count = arguments.quick ? 2 : 40;
    const Index hidden_size = arguments.quick ? 64 : 512;
    const double min_accuracy = arguments.quick ? 0.83 : 0.9;
    constexpr Index batch_size = 250;

    xg::manual_seed(0);
    const auto [training, validation] = xg::train::random_split(arguments.load_split("train"), {55'000, 5'000});
    xg::nn::MLP model({784, hidden_size, hidden_size, 10}, {.batch_norm = true, .input_dropout = 0.1, .dropout = 0.2});
    const auto loss = [&](const Tensor& x, const Tensor& labels) { return xg::nn::cross_entropy(model(x), labels); };
    const auto accuracy = [&](const Tensor& x, const Tensor& labels) { return xg::train::accuracy(model(x), labels); };

    xg::optim::AdamW optimizer(model.parameters(), {.weight_decay = 0.1});
    xg::optim::OneCycleLR schedule(optimizer, 0.004, epoch_count * training.size() / batch_size);
    const xg::train::History history = xg::train::fit(model, optimizer, training, loss,
                                                      {.epochs = epoch_count,
                                                       .batch_size = batch_size,
                                                       .validation = validation,
                                                       .metrics = {{"accuracy", accuracy}},
                                                       .schedule = {&schedule, xg::train::Every::step},
                                                       .stop_on_interrupt = true});

    const double test_accuracy = xg::train::evaluate(model, arguments.load_split("t10k"), accuracy);
    std::println("test accuracy {:.2f}%", 100 * test_accuracy);
    history.plot("classifier_history.svg");
    write_filters(model.at<xg::nn::Linear>(1).weight, "classifier_filters.png");
    std::println("wrote classifier_history.svg and classifier_filters.png");
    return test_accuracy >= min_accuracy ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
