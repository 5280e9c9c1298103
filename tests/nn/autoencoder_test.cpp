#include "nn/compiled_check.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/nn/tied_linear.hpp>
#include <xgrad/optim/adam.hpp>

#include <cmath>

namespace xg::test {
namespace {

using nn::Autoencoder;
using nn::Reconstruction;

Tensor identity(Arg x) { return x; }

void fit_stage(Autoencoder& model, const Tensor& x) {
    optim::Adam adam(model.parameters(), {.lr = 0.02});
    for (int step = 0; step < 300; ++step) {
        Tape tape;
        adam.step(tape.gradient(model.loss(x), adam.parameters()));
    }
}

std::vector<nn::AutoencoderOptions> get_autoencoder_variants() {
    return {{.activation = sigmoid},
            {.activation = sigmoid, .tied = true, .reconstruction = Reconstruction::absolute, .sparsity = 0.3},
            {.activation = sigmoid, .output_activation = sigmoid, .contraction = 0.5, .contraction_probes = 2},
            {.activation = sigmoid,
             .tied = true,
             .reconstruction = Reconstruction::logistic,
             .noise = 0.1,
             .masking = 0.2,
             .sparsity = 0.3,
             .sparsity_target = 0.1,
             .contraction = 0.5,
             .variational = true,
             .beta = 2}};
}

TEST_CASE("Autoencoder variants pass gradcheck and compile to one plan") {
    const Tensor x = Sampler().uniform({3, 4}, f32, 0, 1);
    for (const nn::AutoencoderOptions& options : get_autoencoder_variants()) {
        manual_seed(0);
        Autoencoder model({4, 3, 2}, options);
        CHECK(gradcheck(model, x));
        CHECK(gradcheck(model, [&](Arg rows) { return model.loss(rows); }, x));

        const auto compute_gradients = [&] {
            Tape tape;
            Tensors gradients;
            for (const auto& entry : tape.gradient(model.loss(x), model.parameters()))
                gradients.push_back(entry.gradient);
            return gradients;
        };
        const auto stats = check_compiled_matches_eager(compute_gradients);
        CHECK(stats.hits + stats.misses == 3);
    }
}

TEST_CASE("Autoencoder::loss sums within a row and averages over rows") {
    const auto loss = [](const nn::AutoencoderOptions& options) {
        return Autoencoder([](Arg x) { return 3 * x; }, identity, options).loss(tensor({{1.0, -2.0}, {0.0, 3.0}}));
    };
    CHECK(has_values(loss({}), {28}));
    CHECK(has_values(loss({.reconstruction = Reconstruction::absolute}), {6}));
    CHECK(has_values(loss({.sparsity = 0.5}), {28 + 0.5 * 9}));
    CHECK(has_values(loss({.contraction = 0.5}), {28 + 0.5 * 18}));

    Autoencoder zero_logits(zeros_like, identity, {.reconstruction = Reconstruction::logistic});
    CHECK(has_values(zero_logits(ones({1, 2})), {0.5, 0.5}));
    CHECK(has_values(zero_logits.loss(ones({5, 2})), {2 * std::log(2.0)}));

    Autoencoder sparse(zeros_like, identity, {.sparsity = 3, .sparsity_target = 0.2});
    CHECK(has_values(sparse.loss(full({5, 1}, 0.5, f64)), {3 * (0.2 * std::log(0.4) + 0.8 * std::log(1.6))}));
}

TEST_CASE("a denoising Autoencoder corrupts its input only in training mode, and targets the clean input") {
    manual_seed(0);
    const Tensor x = full({20'000, 1}, 2);
    Autoencoder model(identity, identity, {.noise = 0.5, .masking = 0.25});
    CHECK(has_values(mean(model(x) == 0), {0.25}, 0.01));
    CHECK(has_values(model.loss(x), {0.25 * 4 + 0.75 * 0.25}, 0.04));
    CHECK(is_bitwise_equal(model.encode(x), x));
    model.eval();
    CHECK(is_bitwise_equal(model(x), x));
    CHECK(has_values(model.loss(x), {0}));
}

TEST_CASE("a variational Autoencoder samples its posterior and its prior") {
    manual_seed(0);
    const Tensor x = full({20'000, 1}, 3);
    const auto encoder = [](Arg rows) { return cat({rows, full_like(rows, std::log(4.0))}, 1); };
    Autoencoder model(encoder, identity, {.variational = true, .beta = 2});
    CHECK(has_values(mean(model(x)), {3}, 0.02));
    CHECK(has_values(var(model(x)), {4}, 0.04));
    model.eval();
    CHECK(is_bitwise_equal(model(x), x));
    CHECK(has_values(model.loss(x), {4 + (9 + 4 - 1 - std::log(4.0))}, 0.01));
    CHECK(has_values(var(model.sample(20'000, 1)), {1}, 0.04));
    CHECK(throws_error([&] { model.sample(1); }, "sample", {"width"}));

    Autoencoder dense({5, 4, 2}, {.variational = true});
    dense.to(f64);
    CHECK(dense.sample(7).shape() == Shape{7, 5});
    CHECK(dense.posterior(ones({7, 5})).log_var.shape() == Shape{7, 2});
}

TEST_CASE("a tied Autoencoder lists each weight once, and stays tied after load_state") {
    Autoencoder model({4, 2}, {.tied = true});
    CHECK(model.parameters().size() == 3);
    const Tensor w = Sampler().uniform({2, 4}, f32);
    model.load_state({{"encoder.0.weight", w}, {"encoder.0.bias", zeros({2})}, {"decoder.0.bias", ones({4})}});
    CHECK(close(model(eye(4)), matmul(transpose(w), w) + 1));
    CHECK(throws_error([] { return nn::TiedLinear(nn::Linear(4, 2), 3); }, "TiedLinear", {"[1, 2]", "3"}));
}

TEST_CASE("pretrain fits each layer pair to the previous stage's latent vectors") {
    manual_seed(0);
    const Tensor x = matmul(randn({64, 2}), randn({2, 6}));
    Autoencoder model({6, 12, 8, 2}, {.activation = [](Arg t) { return tanh(t / 2); }, .masking = 0.01});
    model.eval();
    const double initial_loss = model.loss(x).item();
    Tensor expected = x;
    std::vector<Index> widths;
    model.pretrain(x, [&](Autoencoder& stage, Arg inputs) {
        CHECK(stage.is_training());
        CHECK(stage.parameters().size() == 4);
        CHECK(is_bitwise_equal(inputs, expected));
        fit_stage(stage, inputs);
        expected = stage.encode(inputs);
        widths.push_back(expected.size(1));
    });
    CHECK(widths == std::vector<Index>{12, 8, 2});
    CHECK(is_bitwise_equal(model.encode(x), expected));
    CHECK(model.loss(x).item() < initial_loss / 10);
    CHECK_FALSE(model.encoder().is_training());
}

TEST_CASE("pretrain restores each layer's mode") {
    Autoencoder model({4, 3, 2});
    const auto& encoder = dynamic_cast<nn::Sequential&>(model.encoder());
    encoder[0].eval();
    model.pretrain(zeros({3, 4}), [](Autoencoder&, Arg) {});
    CHECK_FALSE(encoder[0].is_training());
    CHECK(encoder[2].is_training());
}

TEST_CASE("pretrain supports every variant, and restores the mode if a stage throws") {
    const Tensor x = Sampler().uniform({3, 4}, f32, 0, 1);
    for (const nn::AutoencoderOptions& options : get_autoencoder_variants()) {
        Autoencoder model({4, 3, 2}, options);
        std::vector<Shape> shapes;
        model.pretrain(x, [&](Autoencoder& stage, Arg inputs) {
            CHECK(std::isfinite(stage.loss(inputs).item()));
            shapes.push_back(stage.encode(inputs).shape());
        });
        CHECK(shapes == std::vector<Shape>{{3, 3}, {3, 2}});
        model.eval();
        CHECK_THROWS_AS(model.pretrain(x, [](Autoencoder&, Arg) { throw std::range_error(""); }), std::range_error);
        CHECK_FALSE(dynamic_cast<nn::Sequential&>(model.encoder())[0].is_training());
    }
}

TEST_CASE("Autoencoder rejects invalid options and inputs") {
    const auto make_factory = [](const nn::AutoencoderOptions& options) {
        return [=] { return Autoencoder(identity, identity, options); };
    };
    CHECK(throws_error([] { return Autoencoder(std::vector<Index>{4}); }, "Autoencoder", {"two entries"}));
    CHECK(throws_error(make_factory({.masking = 1}), "Autoencoder", {"masking", "[0, 1)"}));
    CHECK(throws_error(make_factory({.noise = nan}), "Autoencoder", {"noise"}));
    CHECK(throws_error(make_factory({.tied = true}), "Autoencoder", {"TiedLinear"}));
    CHECK(throws_error(make_factory({.sparsity_target = 0.1}), "Autoencoder", {"requires sparsity > 0"}));
    CHECK(throws_error([&] { make_factory({.variational = true})()(ones({2, 3})); }, "Autoencoder", {"(2, 3)"}));
    CHECK(throws_error([&] { make_factory({})().loss(ones({3})); }, "Autoencoder", {"batch", "(3)"}));
    CHECK(throws_error([&] { make_factory({})().sample(1, 1); }, "sample", {"variational"}));
    CHECK(throws_error([&] { make_factory({})().pretrain(ones({2, 3}), fit_stage); }, "pretrain", {"Sequential"}));
    Autoencoder asymmetric(nn::Sequential{nn::Linear(4, 3), nn::Linear(3, 2)}, nn::Sequential{nn::Linear(2, 4)});
    CHECK(throws_error([&] { asymmetric.pretrain(ones({2, 4}), fit_stage); }, "pretrain", {"has 2", "has 1"}));
}

}  // namespace
}  // namespace xg::test
