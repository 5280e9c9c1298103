#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/ensemble.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/mlp.hpp>
#include <xgrad/nn/noise.hpp>
#include <xgrad/nn/normalization.hpp>

#include <cmath>

namespace xg::test {
namespace {

TEST_CASE("dropout's scaling in training equals scaling the weights by 1 - p at test time") {
    constexpr double keep_input = 0.8;
    constexpr double keep_hidden = 0.5;
    nn::MLP model({3, 8, 2}, {.input_dropout = 1 - keep_input, .dropout = 1 - keep_hidden, .dtype = f64});
    const auto& first = model.at<nn::Linear>(1);
    const auto& second = model.at<nn::Linear>(4);
    const Tensor x = Sampler().uniform({20, 3});

    // Classic dropout masks without scaling. With these weights it is the same network for every mask.
    const Tensor w1 = first.weight / keep_input;
    const Tensor w2 = second.weight / keep_hidden;
    manual_seed(1);
    const Tensor hidden = relu(linear(x * random_mask({20, 3}, keep_input), w1, first.bias));
    const Tensor masked = linear(hidden * random_mask({20, 8}, keep_hidden), w2, second.bias);
    manual_seed(1);
    CHECK(close(model(x), masked));

    // Classic dropout scales its weights at test time, which matches eval mode.
    model.eval();
    CHECK(close(model(x), linear(relu(linear(x, keep_input * w1, first.bias)), keep_hidden * w2, second.bias)));
    CHECK_FALSE(close(model(x), masked));
}

TEST_CASE("sample_dropout of a linear map matches the closed-form mean and standard deviation") {
    manual_seed(0);
    nn::Sequential model{nn::Dropout(0.2), [](Arg x) { return sum(x, 1); }};
    const auto [average, deviation] = nn::sample_dropout(model, tensor({{3.0, 4.0}, {0.0, 0.0}}), {.samples = 4000});
    CHECK(has_values(average, {7, 0}, 0.02));
    CHECK(has_values(deviation, {5 * std::sqrt(0.2 / 0.8), 0}, 0.04));
}

TEST_CASE("sample_dropout takes the statistics of the transformed samples") {
    nn::Dropout layer;
    double call_count = 0;
    const auto return_call_count = [&](Arg y) { return full_like(y, 1e6 + ++call_count); };
    const nn::Ensemble ensemble = nn::sample_dropout(layer, ones({1}), {.samples = 3, .transform = return_call_count});
    CHECK(has_values(ensemble.mean, {1e6 + 2}, 0));
    CHECK(has_values(ensemble.stddev, {1}));
}

TEST_CASE("sample_dropout preserves running statistics and modes, even when it throws") {
    nn::Sequential model{nn::BatchNorm1d(2), nn::GaussianNoise(1), nn::Dropout(0)};
    model[2].eval();
    CHECK(has_values(nn::sample_dropout(model, ones({1, 2})).stddev, {0, 0}));
    CHECK(throws_error([&] { nn::sample_dropout(model, ones({1, 3})); }, "BatchNorm1d"));
    CHECK(has_values(model.at<nn::BatchNorm1d>(0).num_batches_tracked, {0}));
    CHECK((model.is_training() && model[0].is_training() && !model[2].is_training()));

    CHECK(throws_error([&] { nn::sample_dropout(model[0], ones({1, 2})); }, "sample_dropout", {"no Dropout"}));
    CHECK(throws_error([&] { nn::sample_dropout(model, ones({1, 2}), {.samples = 1}); }, "sample_dropout",
                       {"at least 2"}));
}

TEST_CASE("GaussianNoise adds noise with the given stddev only in training mode") {
    manual_seed(0);
    nn::GaussianNoise layer(0.3);
    const Tensor x = ones({100'000});
    const Tensor y = layer(x);
    CHECK(y.dtype() == f32);
    CHECK(has_values(mean(y), {1}, 0.004));
    CHECK(has_values(stddev(y), {0.3}, 0.003));
    CHECK_FALSE(is_bitwise_equal(layer(x), y));
    layer.eval();
    CHECK(is_bitwise_equal(layer(x), x));
    for (const double invalid_stddev : {-0.1, nan, inf}) {
        CHECK(throws_error([&] { return nn::GaussianNoise(invalid_stddev); }, "gaussian_noise", {"stddev"}));
    }
}

}  // namespace
}  // namespace xg::test
