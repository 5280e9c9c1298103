// Shows the effect of model capacity on the two-spirals problem: a linear model and a narrow MLP underfit, and a wide
// MLP overfits unless it has weight decay. Writes the decision boundaries, in the order printed, to two_spirals.png.
// Usage: two_spirals [--quick]
#include "minimize.hpp"

#include <xgrad/io.hpp>
#include <xgrad/xgrad.hpp>

#include <format>
#include <numbers>
#include <print>

namespace {

struct Points {
    xg::Tensor x;      // (count, 2)
    xg::Tensor label;  // (count, 1), 0 or 1
};

struct Metrics {
    double accuracy;  // percent
    double loss;
};

Points make_spirals(int count) {
    const xg::Tensor label = xg::unsqueeze(xg::arange(count) < count / 2, 1).to(xg::f32);
    const xg::Tensor radius = 3 * xg::sqrt(xg::rand({count, 1}));
    const xg::Tensor angle = std::numbers::pi * (radius + label);
    return {radius * xg::cat({xg::cos(angle), xg::sin(angle)}, 1) + 0.25 * xg::randn({count, 2}), label};
}

xg::Tensor compute_loss(xg::nn::Layer& model, const Points& points) {
    return xg::nn::binary_cross_entropy_with_logits(model(points.x), points.label);
}

/// Returns an RGB image of shape (3, 160, 160). The background is the predicted probability, from light blue to light
/// orange, and `points` are drawn over it in darker shades.
xg::Tensor render_decision_boundary(xg::nn::Layer& model, const Points& points) {
    constexpr int image_size = 160;
    constexpr double extent = 3.6;
    const xg::Tensor x_coordinates =
        xg::broadcast_to(xg::linspace(-extent, extent, image_size), {image_size, image_size});
    const xg::Tensor pixels = xg::reshape(xg::stack({x_coordinates, -xg::transpose(x_coordinates)}, 2), {-1, 2});
    xg::nn::RadialBasis markers(points.x, {.width = 0.045});
    const xg::Tensor marker_intensity = xg::matmul(markers(pixels), xg::cat({1 - points.label, points.label}, 1));
    const xg::Tensor class_colors = xg::tensor({{0.1, 0.35, 0.7}, {0.85, 0.4, 0.05}}, xg::f32);
    const xg::Tensor probability = xg::sigmoid(model(pixels));
    const xg::Tensor intensity = 0.3 * xg::cat({1 - probability, probability}, 1) + marker_intensity;
    return xg::reshape(xg::transpose(1 - xg::matmul(intensity, 1 - class_colors)), {3, image_size, image_size});
}

}  // namespace

int main(int argc, char** argv) {
    const bool quick = argc > 1 && std::string_view(argv[1]) == "--quick";
    const int step_count = quick ? 1500 : 5000;
    const int wide_size = quick ? 64 : 128;
    xg::manual_seed(0);
    const Points train = make_spirals(300);
    const Points validation = make_spirals(1000);
    const Points test = make_spirals(5000);

    const auto train_model = [&](const std::vector<xg::Index>& widths, double weight_decay) {
        xg::nn::MLP model(widths, {.activation = xg::tanh});
        const auto loss = [&] { return compute_loss(model, train); };
        minimize(model, loss, step_count, {.lr = 0.03, .weight_decay = weight_decay});
        return model;
    };
    std::vector<xg::Tensor> images;
    const auto evaluate_model = [&](const std::string& name, xg::nn::MLP model) {
        const auto accuracy = [&](const Points& points) {
            return 100 * xg::mean(((model(points.x) > 0) == points.label).to(xg::f64)).item();
        };
        const Metrics metrics{accuracy(test), compute_loss(model, test).item()};
        std::println("{:27} train {:5.1f}%   test {:4.1f}%   test loss {:.3f}", name, accuracy(train), metrics.accuracy,
                     metrics.loss);
        images.push_back(render_decision_boundary(model, train));
        return metrics;
    };

    const Metrics linear = evaluate_model("linear", train_model({2, 1}, 0));
    const Metrics narrow = evaluate_model("4 hidden units", train_model({2, 4, 1}, 0));
    evaluate_model("8 hidden units", train_model({2, 8, 1}, 0));
    const Metrics medium = evaluate_model("32 hidden units", train_model({2, 32, 1}, 0));
    const Metrics unregularized =
        evaluate_model(std::format("2 x {} units", wide_size), train_model({2, wide_size, wide_size, 1}, 0));

    xg::nn::MLP best_model({2, 1});
    double best_decay = 0;
    for (const double decay : {3e-4, 1e-3, 3e-3}) {
        xg::nn::MLP model = train_model({2, wide_size, wide_size, 1}, decay);
        if (best_decay != 0 && compute_loss(model, validation).item() >= compute_loss(best_model, validation).item())
            continue;
        best_model = std::move(model);
        best_decay = decay;
    }
    const Metrics regularized =
        evaluate_model(std::format("2 x {} units, decay {:g}", wide_size, best_decay), std::move(best_model));

    xg::io::write_png("two_spirals.png", xg::io::make_grid(xg::stack(images), {.nrow = 6, .pad_value = 1}));
    const bool width_improves_accuracy = linear.accuracy < 75 && medium.accuracy > narrow.accuracy + 5;
    const bool decay_reduces_loss = regularized.accuracy > 90 && regularized.loss < 0.75 * unregularized.loss;
    return width_improves_accuracy && decay_reduces_loss ? 0 : 1;
}
