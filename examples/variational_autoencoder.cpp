// Compares images decoded from standard normal latent vectors by a variational autoencoder and by a deterministic
// autoencoder with the same layer sizes, both trained on Fashion-MNIST.
// Usage: variational_autoencoder [--quick] [DIRECTORY]
#include "fashion_mnist.hpp"

#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <print>

namespace {

constexpr xg::Index latent_size = 16;

/// Returns the mean squared Euclidean distance from each row of `queries` to its nearest row of `candidates`.
double compute_nearest_distance(const xg::Tensor& queries, const xg::Tensor& candidates) {
    const xg::Tensor squared_norms = xg::sum(xg::square(queries), 1, true) + xg::sum(xg::square(candidates), 1);
    return xg::mean(xg::amin(squared_norms - 2 * xg::linear(queries, candidates), 1)).item();
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const xg::Tensor training = xg::narrow(arguments.load_split("train")[0], 0, 0, arguments.quick ? 10'000 : 60'000);
    const xg::Tensor test = xg::narrow(arguments.load_split("t10k")[0], 0, 0, arguments.quick ? 1'000 : 10'000);

    std::vector<double> distances;
    std::vector<xg::Tensor> grid_images;
    for (const bool variational : {true, false}) {
        xg::manual_seed(0);
        xg::nn::Autoencoder model({784, 256, latent_size},
                                  {.reconstruction = xg::nn::Reconstruction::logistic, .variational = variational});
        xg::optim::Adam optimizer(model.parameters(), {.lr = 0.002});
        xg::train::fit(model, optimizer, training, [&](const xg::Tensor& batch) { return model.loss(batch); },
                       {.epochs = arguments.quick ? 3 : 10, .batch_size = 128});

        // Measures coverage: the distance is small if every test image is close to some sample.
        model.eval();
        const xg::Tensor samples = variational ? model.sample(1000) : model.decode(xg::randn({1000, latent_size}));
        distances.push_back(compute_nearest_distance(test, samples));
        grid_images.push_back(xg::narrow(samples, 0, 0, 48));
        std::println("{:13}  test loss {:.1f} nats; squared distance from a test image to the nearest sample {:.1f}",
                     variational ? "variational" : "deterministic", model.loss(test).item(), distances.back());
    }

    xg::io::write_png("samples.png", xg::io::make_grid(xg::reshape(xg::cat(grid_images), {-1, 28, 28}), {.nrow = 16}));
    std::println("wrote samples.png: three rows per model");
    return distances[0] < 0.95 * distances[1] ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
