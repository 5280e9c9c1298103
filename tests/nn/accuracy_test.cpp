// Layers and losses that reduce, against textbook formulas in f64, along long axes and at extreme scales.
#include "support/accuracy.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/nn/layer_norm.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/radial_basis.hpp>

namespace xg::test {
namespace {

using TensorFunction = std::function<Tensor(Arg)>;

/// Checks the value and the input's gradient of `function(x)` against those of `reference` in f64.
void check_matches_f64(const TensorFunction& function, const TensorFunction& reference, Arg x) {
    const auto evaluate = [](const TensorFunction& f, Arg input) {
        Tape tape;
        const Tensor y = f(input);
        return Tensors{y, tape.gradient(sum(y * Sampler(9).uniform(y.shape(), f32)), input)};
    };
    const Tensors actual = evaluate(function, x);
    const Tensors expected = evaluate(reference, x.to(f64));
    CHECK(is_relatively_close(actual[0], expected[0], 1e-5));
    CHECK(is_relatively_close(actual[1], expected[1], 1e-5));
}

Tensor standardize_along(Arg x, Index axis) {
    const Tensor centered = x - sum(x, axis, true) / x.size(axis);
    return centered / sqrt(sum(square(centered), axis, true) / x.size(axis) + 1e-5);
}

TEST_CASE("layer norm and batch norm match f64 for a tiny variance and for one whose sum overflows") {
    constexpr Index length = 3000;
    for (const double scale : {1e-25, 1.0, 1e18}) {
        CAPTURE(scale);
        const Tensor x = Sampler(1).uniform({2, length}, f32, -scale, scale);
        check_matches_f64([](Arg rows) { return nn::layer_norm(rows, {length}); },
                          [](Arg rows) { return standardize_along(rows, 1); }, x);
        nn::BatchNorm1d batch_norm(2);
        check_matches_f64([&](Arg rows) { return batch_norm(rows); },
                          [](Arg rows) { return standardize_along(rows, 0); }, contiguous(transpose(x)));
    }
}

TEST_CASE("batch norm matches f64 for a large mean") {
    nn::BatchNorm1d batch_norm(2);
    check_matches_f64([&](Arg rows) { return batch_norm(rows); }, [](Arg rows) { return standardize_along(rows, 0); },
                      Sampler(1).uniform({3000, 2}, f32, 1e6 - 1, 1e6 + 1));
    CHECK(has_values(batch_norm(full({777, 2}, 1.3e12)), Numbers(777UL * 2, 0)));
}

TEST_CASE("layer norm and batch norm are NaN if the variance overflows") {
    const Tensor x = tensor({1e25, -1e25}, f32);
    CHECK(has_values(nn::layer_norm(x, {2}), {nan, nan}));
    CHECK(has_values(nn::BatchNorm1d(1)(unsqueeze(x, 1)), {nan, nan}));
}

TEST_CASE("losses match f64 on a long batch") {
    const Tensor x = Sampler(2).uniform({50'000, 2}, f32);
    const Tensor target = Sampler(3).uniform(x.shape(), f32, 0, 1);
    const Tensor labels = argmax(target, 1);
    for (const TensorFunction& loss : std::vector<TensorFunction>{
             [&](Arg y) { return nn::mse_loss(y, target); }, [&](Arg y) { return nn::l1_loss(y, target); },
             [&](Arg y) { return nn::huber_loss(y, target); },
             [&](Arg y) { return nn::binary_cross_entropy_with_logits(y, target); },
             [&](Arg y) { return nn::cross_entropy(y, labels); },
             [&](Arg y) { return nn::multi_margin_loss(y, labels); },
             [&](Arg y) { return nn::gaussian_kl(y, target); }}) {
        check_matches_f64(loss, loss, x);
    }
}

TEST_CASE("RadialBasis is exactly 1 at its centers, however far apart they are") {
    for (const DType dtype : float_dtypes) {
        for (const double spread : {1e3, 1e9, 1e30}) {
            const Tensor centers = Sampler(4).uniform({6, 20}, dtype, 0, spread);
            nn::RadialBasis layer(centers, {.learn_widths = true});
            Tape tape;
            const Tensor y = layer(centers);
            CHECK(is_bitwise_equal(y, eye(6, 6, dtype)));
            CHECK(has_values(tape.gradient(sum(y), layer.log_widths), Numbers(6, 0), 0));
        }
    }
}

TEST_CASE("RadialBasis matches f64 within clusters that are far apart, for any width") {
    const Tensor cluster_offsets = tensor({{1e6}, {1e6}, {-1e6}, {-1e6}});
    for (const double width : {1.0, 1e-25, 1e25}) {
        CAPTURE(width);
        const auto sample_points = [&](std::uint64_t seed) {
            return ((cluster_offsets + Sampler(seed).uniform({4, 37}, f64, -0.3, 0.3)) * width).to(f32);
        };
        const Tensor centers = sample_points(5);
        nn::RadialBasis layer(centers, {.width = width});
        const Tensor widths = exp(layer.log_widths.value().to(f64));
        check_matches_f64([&](Arg x) { return layer(x); },
                          [&](Arg x) { return exp(sum(square(unsqueeze(x, 1) - centers), 2) / (-2 * square(widths))); },
                          sample_points(6));
    }
}

TEST_CASE("RadialBasis needs far less memory than rows x centers x features") {
    constexpr std::size_t row_count = 64;
    constexpr std::size_t center_count = 128;
    constexpr std::size_t feature_count = 512;
    const Tensor x = Sampler(7).uniform({row_count, feature_count}, f32);
    nn::RadialBasis layer(Sampler(8).uniform({center_count, feature_count}, f32), {.width = 20});
    release_memory();
    const std::size_t initial_bytes = memory_usage().used;
    Tape tape;
    tape.gradient(sum(layer(x)), layer.centres);
    CHECK(memory_usage().peak - initial_bytes < row_count * center_count * feature_count * sizeof(float) / 4);
}

}  // namespace
}  // namespace xg::test
