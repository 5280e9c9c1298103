// Trains an autoencoder with 32 latent dimensions on Fashion-MNIST, in a compiled custom training loop.
// Usage: fashion_autoencoder [DIRECTORY]
#include "fashion_mnist.hpp"

#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <format>
#include <print>

namespace {

constexpr int epoch_count = 10;
constexpr int batch_size = 128;
constexpr double peak_lr = 0.01;

/// Linear warm-up over the first 10% of training, then linear decay to zero. `progress` is in [0, 1].
double compute_learning_rate(double progress) { return peak_lr * std::min(progress / 0.1, (1 - progress) / 0.9); }

void train_model(xg::nn::Layer& model, const xg::Tensor& images) {
    xg::optim::AdamW optimizer(model.parameters());
    const auto step = xg::compile([&](const xg::Tensor& batch) {
        xg::Tape tape;
        xg::Tensor loss = xg::nn::mse_loss(model(batch), batch);
        optimizer.step(tape.gradient(loss, optimizer.parameters()));
        return loss;
    });

    const xg::Index image_count = images.size(0);
    double processed_count = 0;
    for (int epoch = 1; epoch <= epoch_count; ++epoch) {
        xg::train::ProgressBar progress_bar(std::format("epoch {:2}/{}", epoch, epoch_count), image_count);
        for (const xg::Tensor& indices : xg::split(xg::randperm(image_count), batch_size)) {
            optimizer.set_lr(compute_learning_rate(processed_count / static_cast<double>(epoch_count * image_count)));
            const xg::Tensor loss = step(xg::index_select(images, 0, indices));
            processed_count += static_cast<double>(indices.numel());
            progress_bar.set_status(std::format("batch MSE {:.5f}", loss.item()));
            progress_bar.advance(indices.numel());
        }
    }
}

/// Writes a PNG of the first 16 originals above their reconstructions.
void write_reconstructions(const std::filesystem::path& path, const xg::Tensor& originals,
                           const xg::Tensor& reconstructions) {
    constexpr int column_count = 16;
    const xg::Tensor images =
        xg::cat({xg::narrow(originals, 0, 0, column_count), xg::narrow(reconstructions, 0, 0, column_count)});
    xg::io::write_png(path, xg::io::make_grid(xg::reshape(images, {-1, 28, 28}), {.nrow = column_count}));
    std::println(stderr, "wrote {}: originals above their reconstructions", std::filesystem::absolute(path).string());
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const xg::Tensor train_images = arguments.load_split("train")[0];
    const xg::Tensor test_images = arguments.load_split("t10k")[0];

    xg::manual_seed(0);
    xg::nn::Sequential model{xg::nn::Autoencoder({784, 256, 32}), xg::nn::Sigmoid()};
    train_model(model, train_images);

    const xg::Tensor reconstructions = model(test_images);
    const double test_mse = xg::nn::mse_loss(reconstructions, test_images).item();
    std::println("test MSE {:.5f}", test_mse);
    write_reconstructions("reconstructions.png", test_images, reconstructions);
    return test_mse < 0.0097 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
