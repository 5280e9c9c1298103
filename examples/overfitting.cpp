// Overfits an MLP to a small subset of Fashion-MNIST, and compares five regularization methods.
// Usage: overfitting [--quick] [DIRECTORY]
#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <algorithm>
#include <format>
#include <map>
#include <print>

#include "fashion_mnist.hpp"

namespace {

using xg::Index;
using xg::Tensor;
using xg::train::Dataset;

struct Regularization {
    double l2 = 0;
    double l1 = 0;
    Index patience = 0;
    /// Drops 20% of the inputs and 50% of the hidden units.
    bool dropout = false;
    /// Standard deviation of input noise. If positive, images are also randomly flipped and shifted by up to 1 pixel.
    double noise_stddev = 0;
};

struct Experiment {
    Dataset training;
    Dataset validation;
    Index hidden_size;
    Index epoch_count;
};

struct TrainingResult {
    Regularization regularization;
    xg::nn::MLP model;
    std::vector<double> validation_losses{};
    /// The validation loss of the final weights, which early stopping may have restored from an earlier epoch.
    double validation_loss = 0;
};

double compute_accuracy(xg::nn::Layer& model, const Dataset& dataset) {
    return xg::train::accuracy(xg::train::predict(model, dataset[0]), dataset[1]).item();
}

Tensor augment_images(const Tensor& inputs, double noise_stddev) {
    const Tensor images = xg::train::random_shift(xg::train::random_flip(xg::reshape(inputs, {-1, 28, 28})), 1);
    return xg::train::add_noise(xg::flatten(images, 1), noise_stddev);
}

TrainingResult train_model(const Experiment& experiment, const Regularization& regularization) {
    xg::manual_seed(0);
    xg::nn::MLP model({784, experiment.hidden_size, experiment.hidden_size, 10},
                      {.input_dropout = regularization.dropout ? 0.2 : 0, .dropout = regularization.dropout ? 0.5 : 0});
    xg::optim::Adam optimizer(model.parameters(), {.lr = 0.002});
    xg::optim::CosineAnnealingLR schedule(optimizer, experiment.epoch_count);
    const auto loss = [&](const Tensor& x, const Tensor& labels) {
        Tensor value = xg::nn::cross_entropy(model(x), labels);
        if (!model.is_training()) return value;
        if (regularization.l2 > 0) value += regularization.l2 * xg::nn::l2_penalty(optimizer.parameters());
        if (regularization.l1 > 0) value += regularization.l1 * xg::nn::l1_penalty(optimizer.parameters());
        return value;
    };
    xg::train::FitOptions options{.epochs = experiment.epoch_count,
                                  .batch_size = 100,
                                  .validation = experiment.validation,
                                  .early_stopping = {.patience = regularization.patience},
                                  .schedule = {&schedule},
                                  .progress = false};
    if (regularization.noise_stddev > 0)
        options.augment = [&](const Tensor& x) { return augment_images(x, regularization.noise_stddev); };
    const xg::train::History history = xg::train::fit(model, optimizer, experiment.training, loss, options);
    const double validation_loss = xg::train::evaluate(model, experiment.validation, loss);
    return {regularization, std::move(model), history["val_loss"], validation_loss};
}

/// Prints the test accuracy of Monte Carlo dropout and of one pass in evaluation mode. Returns whether they are within
/// 2 percentage points at 25 samples.
bool check_monte_carlo_dropout(xg::nn::Layer& model, const Dataset& test) {
    const auto probabilities = [](const Tensor& logits) { return xg::softmax(logits, 1); };
    const double eval_accuracy = compute_accuracy(model, test);
    double sampled_accuracy = 0;
    for (const Index sample_count : {2, 5, 25}) {
        const Tensor mean = xg::nn::sample_dropout(model, test[0], {sample_count, probabilities}).mean;
        sampled_accuracy = xg::train::accuracy(mean, test[1]).item();
        std::println("dropout, mean of {:2} masks: test accuracy {:.1f}%", sample_count, 100 * sampled_accuracy);
    }
    std::println("dropout, evaluation mode:  test accuracy {:.1f}%", 100 * eval_accuracy);
    return std::abs(sampled_accuracy - eval_accuracy) < 0.02;
}

}  // namespace

int main(int argc, char** argv) try {
    const fashion::Arguments arguments(argc, argv);
    const Dataset full_training_set = arguments.load_split("train");
    const Dataset test = arguments.load_split("t10k").narrow(0, arguments.quick ? 2000 : 10'000);
    const Experiment experiment =
        arguments.quick
            ? Experiment{full_training_set.narrow(0, 300), full_training_set.narrow(50'000, 300), 64, 250}
            : Experiment{full_training_set.narrow(0, 1000), full_training_set.narrow(50'000, 2000), 256, 150};

    // The validation loss selects among each method's candidate strengths. A quick run uses only the first.
    const std::vector<std::pair<std::string, std::vector<Regularization>>> methods{
        {"none", {{}}},
        {"L2", {{.l2 = 3e-3}, {.l2 = 1e-3}, {.l2 = 1e-2}}},
        {"L1", {{.l1 = 3e-4}, {.l1 = 1e-4}, {.l1 = 1e-3}}},
        {"early stopping", {{.patience = 10}}},
        {"dropout", {{.dropout = true}}},
        {"augmentation", {{.noise_stddev = 0.3}, {.noise_stddev = 0.1}}},
    };
    xg::io::Plot plot{.title = "Overfitting a small sample", .x_label = "epoch", .y_label = "validation loss"};
    std::map<std::string, TrainingResult> best_results;
    std::map<std::string, double> test_losses;
    std::println("{:<16}{:>8}{:>16}{:>16}{:>12}", "", "strength", "train accuracy", "test accuracy", "test loss");
    for (const auto& [name, candidates] : methods) {
        TrainingResult& best = best_results.emplace(name, train_model(experiment, candidates.front())).first->second;
        for (std::size_t i = 1; i < candidates.size() && !arguments.quick; ++i) {
            TrainingResult result = train_model(experiment, candidates[i]);
            if (result.validation_loss < best.validation_loss) best = std::move(result);
        }
        const double train_accuracy = compute_accuracy(best.model, experiment.training);
        const double accuracy = compute_accuracy(best.model, test);
        const double loss = xg::nn::cross_entropy(xg::train::predict(best.model, test[0]), test[1]).item();
        const double strength = best.regularization.l2 + best.regularization.l1 + best.regularization.noise_stddev;
        std::println("{:<16}{:>8}{:>15.1f}%{:>15.1f}%{:>12.3f}", name,
                     strength > 0 ? std::format("{:g}", strength) : "", 100 * train_accuracy, 100 * accuracy, loss);
        test_losses[name] = loss;
        plot.series.push_back({.name = name, .y = best.validation_losses});
    }
    xg::io::write_plot("overfitting.svg", plot);

    const bool all_beat_baseline = std::ranges::all_of(
        test_losses, [&](const auto& entry) { return entry.first == "none" || entry.second < test_losses.at("none"); });
    return check_monte_carlo_dropout(best_results.at("dropout").model, test) && all_beat_baseline ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
