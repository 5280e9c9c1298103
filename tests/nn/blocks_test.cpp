// LayerNorm, Residual, MLP and RadialBasis, beyond the comparison with PyTorch in layers_test.cpp.
#include "nn/compiled_check.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/layer_norm.hpp>
#include <xgrad/nn/maxout.hpp>
#include <xgrad/nn/mlp.hpp>
#include <xgrad/nn/noise.hpp>
#include <xgrad/nn/radial_basis.hpp>
#include <xgrad/nn/residual.hpp>

namespace xg::test {
namespace {

/// Layers that take three features.
nn::Sequential make_test_layers() {
    manual_seed(0);
    return {nn::LeakyReLU(0.2),
            nn::ELU(),
            nn::Softplus(),
            nn::GELU(),
            nn::GELU({.approximate = Approximate::tanh}),
            nn::SiLU(),
            nn::Softmax(),
            nn::LogSoftmax(),
            nn::Maxout(3, 2, 3),
            nn::Dropout(0.3),
            nn::GaussianNoise(0.3),
            nn::LayerNorm(3),
            nn::Residual(nn::Linear(3, 3)),
            nn::MLP({3, 4, 2}, {.activation = xg::tanh, .batch_norm = true, .input_dropout = 0.2, .dropout = 0.2}),
            nn::RadialBasis(randn({4, 3}), {.learn_widths = true})};
}

TEST_CASE("every layer passes gradcheck") {
    const nn::Sequential layers = make_test_layers();
    for (std::size_t i = 0; i < layers.size(); ++i) {
        CAPTURE(i);
        CHECK(gradcheck({.order = 2}, layers[i], Sampler().uniform({4, 3}, f32)));
    }
}

TEST_CASE("every layer compiles to one plan, with bitwise identical results") {
    const nn::Sequential layers = make_test_layers();
    const Tensor x = Sampler().uniform({4, 3}, f32);
    for (std::size_t i = 0; i < layers.size(); ++i) {
        CAPTURE(i);
        const auto eager = [&] {
            Tape tape;
            const Tensor y = layers[i](x);
            return Tensors{y, tape.gradient(sum(square(y)), x)};
        };
        const auto stats = check_compiled_matches_eager(eager);
        CHECK(stats.hits + stats.misses == 3);
    }
}

TEST_CASE("LayerNorm handles a large mean and a constant row, and reports a wrong shape") {
    nn::LayerNorm layer(3, {.elementwise_affine = false});
    CHECK(layer.state().empty());
    CHECK(has_values(layer(tensor({{10'000, 10'002, 10'004}, {7, 7, 7}}, f32)), {-1.22474, 0, 1.22474, 0, 0, 0}, 1e-5));
    CHECK(throws_error([&] { layer(ones({3, 1})); }, "layer_norm", {"(3, 1)", "(3)"}));
    CHECK(throws_error([&] { layer(ones({})); }, "layer_norm", {"(3)"}));
    CHECK(throws_error([] { nn::layer_norm(ones({2, 3}), {3}, ones({2, 3})); }, "layer_norm", {"weight", "(2, 3)"}));
    CHECK(throws_error([] { return nn::LayerNorm({2, 0}); }, "LayerNorm", {"(2, 0)"}));
    CHECK(throws_error([] { return nn::LayerNorm(2, {.eps = nan}); }, "LayerNorm", {"eps"}));
}

TEST_CASE("Residual does not broadcast") {
    nn::Residual narrowing(nn::Linear(3, 1));
    CHECK(throws_error([&] { narrowing(ones({5, 3})); }, "Residual", {"(5, 1)", "(5, 3)"}));
}

TEST_CASE("MLP equals the corresponding Sequential") {
    const auto compute_output = [](auto make_model) {
        manual_seed(0);
        return make_model()(Sampler().uniform({5, 2}, f32));
    };
    const auto make_mlp = [] { return nn::MLP({2, 9, 1}, {.input_dropout = 0.2, .dropout = 0.5, .bias = false}); };
    const auto make_sequential = [] {
        return nn::Sequential{nn::Dropout(0.2), nn::Linear(2, 9, {.bias = false}), nn::ReLU(), nn::Dropout(0.5),
                              nn::Linear(9, 1, {.bias = false})};
    };
    CHECK(is_bitwise_equal(compute_output(make_mlp), compute_output(make_sequential)));
    CHECK(nn::MLP({2, 3}).size() == 1);
    CHECK(nn::MLP({2, 3}, {.dtype = f64}).at<nn::Linear>(0).weight.dtype() == f64);

    CHECK(throws_error([] { return nn::MLP({4}); }, "MLP", {"two entries"}));
    CHECK(throws_error([] { return nn::MLP({2, 2, 1}, {.activation = nn::Maxout(2, 2)}); }, "MLP", {"Variables"}));
    CHECK(throws_error([] { return nn::MLP({2, 2, 1}, {.dropout = -0.5}); }, "dropout", {"[0, 1]"}));
}

TEST_CASE("RadialBasis is accurate far from the origin, with few and with many features") {
    for (const Index feature_count : {2, 12}) {
        const Tensor centers = Sampler(1).uniform({3, feature_count}, f32, 999, 1001);
        const Tensor x = cat({centers, Sampler(2).uniform({2, feature_count}, f32, 999, 1001)});
        nn::RadialBasis layer(centers, {.width = 2});
        const Tensor differences = unsqueeze(x, 1).to(f64) - centers;
        CHECK(close(layer(x), exp(-sum(square(differences), 2) / 8)));
        CHECK(amax(layer(x)).item() <= 1);
        CHECK(close(layer(select(x, 0, 4)), select(layer(x), 0, 4)));
    }
}

TEST_CASE("RadialBasis is twice differentiable at its centers") {
    for (const Index feature_count : {2, 9}) {
        const Tensor centers = Sampler().uniform({2, feature_count}, f64, -1, 1);
        nn::RadialBasis layer(centers, {.learn_widths = true});
        const GradcheckReport report = gradcheck({.order = 2}, layer, centers);
        CHECK(report);
        CHECK(report.kinks.empty());
    }
}

TEST_CASE("RadialBasis's fixed centers are in its state but not its parameters") {
    nn::RadialBasis layer(eye(2), {.learn_centres = false});
    CHECK(layer.parameters().empty());
    CHECK(is_bitwise_equal(layer.state().at("centres"), eye(2)));
    CHECK(throws_error([&] { layer(ones({4, 1})); }, "RadialBasis", {"(..., 2)", "(4, 1)"}));
    CHECK(throws_error([] { return nn::RadialBasis(ones({4})); }, "RadialBasis", {"(4)"}));
    CHECK(throws_error([] { return nn::RadialBasis(eye(2), {.width = 0}); }, "RadialBasis", {"width"}));
}

}  // namespace
}  // namespace xg::test
