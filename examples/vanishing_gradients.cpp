// Shows vanishing gradients: each sigmoid layer shrinks the gradient in the backward pass, so the first layers learn
// slowly. Prints the gradient norm per layer of a 20-layer network at initialization, with sigmoid and with four
// alternatives, and writes vanishing_gradients.svg.
#include <xgrad/io.hpp>
#include <xgrad/xgrad.hpp>

#include <print>

namespace nn = xg::nn;

namespace {

constexpr int layer_count = 20;
constexpr int hidden_size = 64;

/// Returns `layer` with zero bias and weights of variance gain^2 / fan_in, which preserves the activations' variance.
template <class DenseLayer>
DenseLayer initialize_kaiming(DenseLayer layer, nn::init::Nonlinearity nonlinearity) {
    nn::init::kaiming_normal(layer.weight, {.nonlinearity = nonlinearity});
    layer.bias.assign(0);
    return layer;
}

/// Returns the gradient norm of each weight matrix in a stack of `layer_count` blocks from `make_block`.
std::vector<double> compute_gradient_norms(const std::function<nn::AnyLayer()>& make_block) {
    xg::manual_seed(0);
    const xg::Tensor x = xg::randn({256, hidden_size});
    const xg::Tensor labels = xg::randint(10, {256});
    nn::Linear classifier(hidden_size, 10);
    nn::Sequential model;
    for (int layer = 0; layer < layer_count; ++layer) model.append(make_block());

    xg::Tape tape;
    std::vector<double> norms;
    const xg::Gradients gradients = tape.gradient(nn::cross_entropy(classifier(model(x)), labels), model.parameters());
    for (const xg::Variable& parameter : model.parameters()) {
        if (parameter.shape().size() == 2) norms.push_back(xg::norm(gradients[parameter]).item());
    }
    return norms;
}

}  // namespace

int main() {
    using enum nn::init::Nonlinearity;
    const auto make_linear = [](nn::init::Nonlinearity nonlinearity) {
        return initialize_kaiming(nn::Linear(hidden_size, hidden_size), nonlinearity);
    };
    const auto make_sigmoid_block = [&] { return nn::Sequential{make_linear(sigmoid), nn::Sigmoid()}; };
    const std::vector<std::pair<std::string, std::function<nn::AnyLayer()>>> blocks{
        {"sigmoid", make_sigmoid_block},
        {"ReLU", [&] { return nn::Sequential{make_linear(relu), nn::ReLU()}; }},
        {"maxout", [&] { return initialize_kaiming(nn::Maxout(hidden_size, hidden_size, 2), linear); }},
        {"sigmoid, residual", [&] { return nn::Residual(make_sigmoid_block()); }},
        {"sigmoid, batch norm",
         [&] { return nn::Sequential{make_linear(sigmoid), nn::BatchNorm1d(hidden_size), nn::Sigmoid()}; }},
    };

    xg::io::Plot plot{
        .title = "Gradient norms at initialization", .x_label = "layer", .y_label = "norm", .log_y = true};
    bool passed = true;
    std::println("{:20} {:>9} {:>9} {:>9} {:>13}", "", "layer 1", "layer 10", "layer 20", "first / last");
    for (const auto& [name, make_block] : blocks) {
        const std::vector<double> norms = compute_gradient_norms(make_block);
        const double ratio = norms.front() / norms.back();
        std::println("{:20} {:9.1e} {:9.1e} {:9.1e} {:13.1e}", name, norms[0], norms[9], norms[19], ratio);
        plot.series.push_back({.name = name, .x = xg::to_vector<double>(xg::arange(1, layer_count + 1)), .y = norms});
        passed &= name == "sigmoid" ? ratio < 1e-9 : ratio > 0.01 && ratio < 100;
    }
    xg::io::write_plot("vanishing_gradients.svg", plot);
    return passed ? 0 : 1;
}
