// Layers and functions create their constants on their input's device, whatever the default device is. These tests
// need no GPU: the inputs are on the CPU, so a constant on the default device `cuda` either throws or moves the result.
#include "support/checks.hpp"

#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

/// Checks that `function` returns the same CPU tensor with the default devices `cpu` and `cuda`.
CheckResult ignores_default_device(const std::function<Tensor()>& function) {
    manual_seed(0);
    const Tensor expected = function();
    manual_seed(0);
    const Tensor actual = [&] {
        const DeviceScope device_scope(cuda);
        return function();
    }();
    if (actual.device() != cpu) return {text("the result is on ", actual.device())};
    return is_bitwise_equal(actual, expected);
}

TEST_CASE("attention creates its masks on the query's device") {
    const Tensor x = rand({3, 2, 4});
    const Tensor mask = eye(3) > 0;
    const Tensor padding = zeros({2, 3}, boolean);
    nn::MultiheadAttention attention(4, 2);
    nn::TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 3});
    const Tensor sequence = select(x, 1, 0);
    CHECK(ignores_default_device([&] {
        return nn::scaled_dot_product_attention(sequence, sequence, sequence, {.attn_mask = mask, .is_causal = true});
    }));
    CHECK(ignores_default_device([&] {
        return attention(x, x, x, {.key_padding_mask = padding, .attn_mask = mask, .is_causal = true}).output;
    }));
    CHECK(ignores_default_device([&] { return layer(x, {.is_causal = true}); }));
    CHECK(ignores_default_device([&] { return layer.clone().linear1.weight.value(); }));
}

TEST_CASE("losses and penalties create their constants on the input's device") {
    const Tensor x = rand({2, 3});
    const Tensor labels = tensor({2, 0});
    nn::Autoencoder autoencoder({3, 2}, {.noise = 0.1, .masking = 0.2, .contraction = 0.5, .variational = true});
    CHECK(ignores_default_device([&] { return nn::cross_entropy(x, labels, {.ignore_index = 0}); }));
    CHECK(ignores_default_device([&] { return nn::multi_margin_loss(x, labels); }));
    CHECK(ignores_default_device([&] { return nn::jacobian_penalty(sigmoid, x); }));
    CHECK(ignores_default_device([&] { return nn::jacobian_penalty(sigmoid, x, {.probes = 2}); }));
    CHECK(ignores_default_device([&] { return autoencoder.loss(x); }));
}

TEST_CASE("layers create their constants on the input's device without Layer::operator()") {
    const Tensor x = rand({2, 3, 5});
    const Tensor lengths = tensor({2, 1, 2});
    const nn::LSTM lstm(5, 4);
    nn::BatchNorm1d batch_norm(3);
    CHECK(ignores_default_device([&] { return lstm(x, {}, lengths).output; }));
    CHECK(ignores_default_device([&] { return batch_norm.forward(x); }));
    CHECK(ignores_default_device([&] { return adaptive_avg_pool1d(x, 2); }));
    CHECK(ignores_default_device([&] { return interpolate(x, {.size = 7, .mode = Interpolation::linear}); }));
    CHECK(ignores_default_device([&] { return nn::dropout(x); }));
    CHECK(ignores_default_device([&] { return nn::gaussian_noise(x, 0.1); }));
}

TEST_CASE("layers built from existing tensors create their parameters on those tensors' device") {
    const Tensor centers = eye(2);
    const nn::Linear source(2, 3);
    CHECK(ignores_default_device([&] { return nn::RadialBasis(centers).log_widths.value(); }));
    CHECK(ignores_default_device([&] { return nn::TiedLinear(source).bias.value(); }));
}

}  // namespace
}  // namespace xg::test
