#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/layer_norm.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/maxout.hpp>
#include <xgrad/nn/mlp.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/radial_basis.hpp>
#include <xgrad/nn/residual.hpp>
#include <xgrad/nn/sequential.hpp>

namespace xg::test {
namespace {

/// Loads the state of a case from `make_layer_case` in tests/reference/layers.py, and compares the results.
void check_layer(nn::Layer& layer, const std::string& name) {
    const State& expected = reference("layer/" + name);
    for (const DType dtype : float_dtypes) {
        INFO(text(name, " in ", dtype));
        layer.to(dtype);
        layer.load_state(extract_state_dict(expected));
        layer.train();
        Tape tape;
        const Tensor y = layer(expected.at("x").to(dtype));
        const Gradients gradients = tape.gradient(sum(square(y)), layer.parameters());
        CHECK(y.dtype() == dtype);
        CHECK(close(y, expected.at("y")));
        for (const auto& [key, weight] : layer.named_parameters())
            CHECK(close(gradients[weight], expected.at("d." + key)));
        layer.eval();
        CHECK(close(layer(expected.at("x").to(dtype)), expected.at("y_eval")));
    }
}

TEST_CASE("dense layers agree with PyTorch") {
    nn::Sequential dense{nn::Linear(3, 4), nn::Tanh(),       nn::Linear(4, 3, {.bias = false}),
                         nn::ReLU(),       nn::Linear(3, 2), nn::Sigmoid()};
    check_layer(dense, "dense");
}

TEST_CASE("activations agree with PyTorch") {
    const auto check_activation = [](nn::AnyLayer activation, const std::string& name) {
        nn::Sequential model(nn::Linear(2, 4));
        check_layer(model.append(std::move(activation)), name);
    };
    check_activation(nn::LeakyReLU(), "leaky_relu");
    check_activation(nn::LeakyReLU(1.5), "leaky_relu.steep");
    check_activation(nn::ELU(0.75), "elu");
    check_activation(nn::Softplus({.beta = 2, .threshold = 1.3}), "softplus");
    check_activation(nn::GELU(), "gelu");
    check_activation(nn::GELU({.approximate = Approximate::tanh}), "gelu.tanh");
    check_activation(nn::SiLU(), "silu");
    check_activation(nn::Softmax(), "softmax");
    check_activation(nn::LogSoftmax(0), "log_softmax");
}

TEST_CASE("Maxout, LayerNorm, Residual, RadialBasis and MLP agree with PyTorch") {
    const auto check_block = [](const nn::AnyLayer& layer, const std::string& name) { check_layer(*layer, name); };
    check_block(nn::Maxout(3, 2, 3), "maxout");
    check_block(nn::LayerNorm(4), "layer_norm");
    check_block(nn::LayerNorm({3, 2}, {.eps = 0.1, .bias = false}), "layer_norm.axes");
    nn::Residual widening(nn::Linear(2, 3), nn::Linear(2, 3, {.bias = false}));
    check_block(nn::Sequential{nn::Residual(nn::Linear(2, 2)), std::move(widening)}, "residual");
    check_block(nn::RadialBasis(zeros({3, 2}), {.learn_widths = true}), "radial_basis");
    check_block(nn::MLP({2, 3, 3, 1}, {.activation = nn::GELU(), .batch_norm = true}), "mlp");
}

TEST_CASE("batch norm agrees with PyTorch") {
    nn::BatchNorm1d standard(3);
    nn::BatchNorm1d averaging(3, {.eps = 0.1, .momentum = std::nullopt});
    nn::BatchNorm1d untracked(3, {.track_running_stats = false});
    check_layer(standard, "batch_norm");
    check_layer(averaging, "batch_norm.sequences");
    check_layer(untracked, "batch_norm.untracked");
}

TEST_CASE("batch norm handles a large mean, and rejects one row without changing its state") {
    nn::BatchNorm1d layer(1);
    CHECK(has_values(layer(tensor({{10'000}, {10'002}, {10'004}}, f32)), {-1.22474, 0, 1.22474}, 1e-5));
    CHECK(throws_error([&] { layer(ones({1, 1})); }, "BatchNorm1d", {"(1, 1)"}));
    CHECK(throws_error([&] { layer(ones({4, 2})); }, "BatchNorm1d", {"(4, 2)"}));
    CHECK(has_values(layer.running_mean, {1000.2}));
    CHECK(has_values(layer.running_var, {1.3}));
    CHECK(has_values(layer.num_batches_tracked, {1}));
}

TEST_CASE("Linear is initialized uniformly within 1 / sqrt(in_features)") {
    manual_seed(0);
    nn::Linear layer(100, 2000);
    for (const Variable& weights : layer.parameters()) {
        CHECK(amax(abs(weights)).item() <= 0.1F);
        CHECK(has_values(mean(weights), {0}, 0.005));
        CHECK(has_values(var(weights) * 300, {1}, 0.08));
    }
    CHECK(throws_error([&] { layer(ones({5, 99})); }, "linear", {"(5, 99)", "(2000, 100)"}));
    CHECK(throws_error([] { return nn::Linear(0, 3); }, "Linear", {"0"}));
}

TEST_CASE("dropout preserves the mean, and its gradient uses the same mask") {
    manual_seed(0);
    const Tensor x = ones({100'000});
    nn::Dropout layer(0.2);
    Tape tape;
    const Tensor y = layer(x);
    CHECK(is_bitwise_equal(tape.gradient(sum(y), x), y));
    CHECK(all((y == 0) | (y == 1.25)).item<bool>());
    CHECK(has_values(mean(y), {1}, 0.007));
    CHECK_FALSE(is_bitwise_equal(layer(x), y));
    layer.eval();
    CHECK(is_bitwise_equal(layer(x), x));
}

TEST_CASE("dropout accepts p = 0 and p = 1, and rejects an out-of-range p") {
    const Tensor x = Sampler().uniform({50}, f32);
    CHECK(is_bitwise_equal(nn::dropout(x, 0), x));
    CHECK(close(nn::dropout(x, 1), zeros_like(x), 0));
    CHECK(close(grad([](Arg t) { return sum(nn::dropout(t, 1)); })(x), zeros_like(x), 0));
    for (const double p : {1.5, -0.1, nan}) {
        CHECK(throws_error([&] { nn::dropout(x, p, false); }, "dropout", {"[0, 1]"}));
        CHECK(throws_error([&] { return nn::Dropout(p); }, "dropout", {"[0, 1]"}));
    }
}

}  // namespace
}  // namespace xg::test
