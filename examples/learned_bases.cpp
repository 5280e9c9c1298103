// Compares fixed and learned radial basis functions (RBFs) on a chirp whose frequency rises toward x = 0. A kernel
// method spaces fixed RBFs evenly, while training moves learned RBFs to the high-frequency region. The fixed
// baselines match the learned model in RBF count and in parameter count. Writes learned_bases.svg.
#include "minimize.hpp"

#include <xgrad/io.hpp>
#include <xgrad/xgrad.hpp>

#include <format>
#include <limits>
#include <print>

namespace nn = xg::nn;

namespace {

xg::Tensor compute_chirp(const xg::Tensor& x) { return xg::sin(3 / (x + 0.1)); }
xg::Tensor make_uniform_grid(int count) { return xg::unsqueeze(xg::linspace(0, 1, count, xg::f64), 1); }

struct NoisyDataset {
    explicit NoisyDataset(int count)
        : x(xg::rand({count, 1}, xg::f64)), y(compute_chirp(x) + 0.05 * xg::randn_like(x)) {}
    xg::Tensor compute_mse(nn::Layer& model) const { return nn::mse_loss(model(x), y); }

    xg::Tensor x;
    xg::Tensor y;
};

/// Returns a model of `count` evenly spaced RBFs, whose output weights are the ridge regression solution on `train`.
nn::Sequential fit_fixed_bases(int count, const nn::RadialBasisOptions& options, const NoisyDataset& train) {
    nn::RadialBasis bases(make_uniform_grid(count), options);
    nn::Linear output(count, 1, {.bias = false, .dtype = xg::f64});
    const xg::Tensor features = xg::transpose(bases(train.x));
    const xg::Tensor gram = xg::linear(features, features) + 1e-3 * xg::eye(count, xg::f64);
    output.weight.assign(xg::transpose(xg::solve(gram, xg::matmul(features, train.y))));
    return {std::move(bases), std::move(output)};
}

}  // namespace

int main() {
    xg::manual_seed(0);
    const NoisyDataset train(400);
    const NoisyDataset validation(400);
    const NoisyDataset test(5000);

    const xg::Tensor plot_x = make_uniform_grid(1000);
    const auto make_series = [&](const std::string& name, const xg::Tensor& y) {
        return xg::io::Series{.name = name, .x = xg::to_vector<double>(plot_x), .y = xg::to_vector<double>(y)};
    };
    xg::io::Plot plot{
        .title = "Fixed and learned bases", .x_label = "x", .series = {make_series("target", compute_chirp(plot_x))}};

    // Selects the RBF width by validation MSE, prints and plots that model, and returns its test MSE.
    const auto run_experiment = [&](int count, bool learned) {
        nn::Sequential best_model;
        double best_validation_mse = std::numeric_limits<double>::infinity();
        for (const double relative_width : {0.35, 0.5, 0.7, 1.0, 1.5}) {
            const nn::RadialBasisOptions options{
                .width = relative_width / count, .learn_centres = learned, .learn_widths = learned};
            nn::Sequential model = fit_fixed_bases(count, options, train);
            const auto loss = [&] { return train.compute_mse(model); };
            if (learned) minimize(model, loss, 5000, {.lr = 0.01});
            if (const double mse = validation.compute_mse(model).item(); mse < best_validation_mse) {
                best_validation_mse = mse;
                best_model = std::move(model);
            }
        }
        const std::string name = std::format("{} {} RBFs", count, learned ? "learned" : "fixed");
        const double mse = test.compute_mse(best_model).item();
        std::println("{:17} {} parameters   test MSE {:.4f}", name, nn::summary(best_model).trainable, mse);
        plot.series.push_back(make_series(name, best_model(plot_x)));
        return mse;
    };

    const double same_basis_count_mse = run_experiment(12, false);
    const double same_parameter_count_mse = run_experiment(36, false);
    const double learned_mse = run_experiment(12, true);
    std::println("The noise variance, a lower bound on the expected test MSE, is 0.0025.");
    xg::io::write_plot("learned_bases.svg", plot);
    return learned_mse < same_basis_count_mse / 2 && learned_mse < same_parameter_count_mse ? 0 : 1;
}
