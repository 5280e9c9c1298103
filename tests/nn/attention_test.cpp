#include "nn/compiled_check.hpp"
#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/embedding.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/transformer.hpp>

#include <cmath>

namespace xg::test {
namespace {

using TensorsFunction = std::function<Tensor(const Tensors&)>;

Tensor make_every_fourth_mask(const Shape& shape) {
    const Tensor indices = reshape(arange(shape.numel()), shape);
    return indices - 4 * floor(indices / 4) == 1;
}

Tensor concat_output_and_weights(const nn::Attended& attended) {
    return cat({flatten(attended.output), flatten(attended.weights)});
}

/// Returns the output of `f`, followed by the gradient of each input and parameter for the upstream gradient of
/// tests/reference/cases.py.
Tensors compute_output_and_gradients(const nn::Module& module, const TensorsFunction& f, const Tensors& inputs) {
    std::vector<Variable> sources;
    for (const Tensor& input : inputs) sources.emplace_back(input);
    for (const Variable& parameter : module.parameters()) sources.push_back(parameter);
    Tape tape;
    Tensors input_values;
    for (std::size_t i = 0; i < inputs.size(); ++i) input_values.push_back(sources[i].value());
    Tensors results{f(input_values)};
    const Tensor indices = reshape(arange(results[0].numel(), f64), results[0].shape());
    const Tensor upstream = 1.25 - 0.5 * (indices - 7 * floor(indices / 7));
    const Gradients gradients = tape.gradient(sum(results[0] * upstream), sources);
    for (const Variable& source : sources) results.push_back(gradients[source]);
    return results;
}

void check_compiled_gradients(const nn::Module& module, const TensorsFunction& f, const Tensors& inputs) {
    check_compiled_matches_eager([&] { return compute_output_and_gradients(module, f, inputs); });
}

/// Compares with a case of tests/reference/attention.py, eagerly and compiled.
void check_attention_case(const std::string& name, nn::Module& module, const TensorsFunction& f) {
    const State& expected = reference("attention/" + name);
    const State state = extract_state_dict(expected);
    Tensors expected_tensors = get_numbered_tensors(expected, "dx");
    expected_tensors.insert(expected_tensors.begin(), expected.at("y"));
    for (const auto& [key, parameter] : module.named_parameters()) expected_tensors.push_back(expected.at("d." + key));
    for (const DType dtype : float_dtypes) {
        INFO(text(name, " in ", dtype));
        module.to(dtype);
        module.load_state(state);
        Tensors inputs = get_numbered_tensors(expected, "x");
        for (Tensor& input : inputs) input = input.to(dtype);
        const Tensors actual = compute_output_and_gradients(module, f, inputs);
        REQUIRE(actual.size() == expected_tensors.size());
        CHECK(actual[0].dtype() == dtype);
        for (std::size_t i = 0; i < actual.size(); ++i)
            CHECK(close(actual[i], expected_tensors[i], 10 * get_tolerance(dtype)));
        check_compiled_gradients(module, f, inputs);
    }
}

TEST_CASE("scaled_dot_product_attention agrees with PyTorch") {
    nn::Module empty_module;
    const auto attend = [](const Tensors& x, const nn::AttentionOptions& options) {
        return nn::scaled_dot_product_attention(x[0], x[1], x[2], options);
    };
    check_attention_case("causal", empty_module, [&](auto& x) { return attend(x, {.is_causal = true, .scale = 0.5}); });
    check_attention_case("boolean", empty_module,
                         [&](auto& x) { return attend(x, {.attn_mask = make_every_fourth_mask({2, 3})}); });
    check_attention_case("additive", empty_module, [&](auto& x) { return attend(x, {.attn_mask = x[3]}); });
}

TEST_CASE("cross_entropy of sequences and images agrees with PyTorch") {
    nn::Module empty_module;
    const Tensor weight = tensor({0.5, 2.0, 1.25});
    check_attention_case("entropy.labels", empty_module, [&](const Tensors& x) {
        return nn::cross_entropy(x[0], tensor({{{2, 0}, {1, 1}}, {{0, 2}, {2, 1}}}),
                                 {.weight = weight, .ignore_index = 1, .label_smoothing = 0.2});
    });
    check_attention_case("entropy.probabilities", empty_module, [&](const Tensors& x) {
        return nn::cross_entropy(x[0], exp(x[1]),
                                 {.weight = weight, .reduction = nn::Reduction::none, .label_smoothing = 0.2});
    });
    CHECK(throws_error([] { nn::cross_entropy(ones({2, 5, 3}), zeros({2, 5}, i64)); }, "cross_entropy",
                       {"(2, 5, 3)", "axis 1", "(2, 3)", "(2, 5)"}));
}

TEST_CASE("Embedding agrees with PyTorch, and reports an out-of-range index") {
    nn::Embedding table(4, 2, {.padding_idx = -2});
    CHECK(has_values(table(tensor(2)), {0, 0}));
    CHECK(table(zeros({0, 3}, i64)).shape() == Shape{0, 3, 2});
    check_attention_case("embedding", table, [&](auto&) { return table(tensor({{3, 2, 0}, {3, 3, 2}})); });
    CHECK(gradcheck({.order = 2}, table, [&](Arg indices) { return sin(table(indices)); }, tensor({3, 0, 3})));
    CHECK(throws_error([&] { table(tensor({1, 4})); }, "embedding", {"index 4", "[0, 4)"}));
    CHECK(throws_error([&] { table(tensor({-1})); }, "embedding", {"index -1"}));
    CHECK(throws_error([&] { table(ones({2})); }, "embedding", {"i64", "f32"}));
    CHECK(throws_error([] { nn::Embedding(4, 2, {.padding_idx = 4}); }, "Embedding", {"padding_idx 4", "4 rows"}));
    CHECK(throws_error([] { nn::Embedding(4, 0); }, "Embedding", {"4 and 0"}));
}

TEST_CASE("MultiheadAttention agrees with PyTorch") {
    nn::MultiheadAttention self_attention(4, 2);
    const nn::AttendOptions masks{.key_padding_mask = make_every_fourth_mask({2, 3}),
                                  .attn_mask = flip(make_every_fourth_mask({4, 3, 3}), 1) & (arange(3) > 0)};
    check_attention_case("self", self_attention,
                         [&](auto& x) { return concat_output_and_weights(self_attention(x[0], x[0], x[0], masks)); });
    nn::MultiheadAttention cross(4, 2, {.bias = false, .kdim = 1, .vdim = 2, .batch_first = true});
    check_attention_case("cross", cross, [&](const Tensors& x) {
        return concat_output_and_weights(
            cross(x[0], x[1], x[2], {.key_padding_mask = x[3], .attn_mask = x[4], .average_attn_weights = false}));
    });
    nn::MultiheadAttention single(2, 2);
    check_attention_case("unbatched", single, [&](const Tensors& x) {
        return concat_output_and_weights(single(x[0], x[1], x[1], {.key_padding_mask = make_every_fourth_mask({3})}));
    });
}

TEST_CASE("transformer layers agree with PyTorch") {
    nn::TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 3, .dropout = 0});
    check_attention_case(
        "layer", layer, [&](auto& x) { return layer(x[0], {.src_key_padding_mask = make_every_fourth_mask({2, 3})}); });
    const nn::TransformerEncoderLayer first(3, 1,
                                            {.dim_feedforward = 2,
                                             .activation = nn::GELU(),
                                             .layer_norm_eps = 0.1,
                                             .batch_first = true,
                                             .norm_first = true,
                                             .bias = false});
    nn::TransformerEncoder stack(first, 2, nn::LayerNorm(3));
    CHECK(is_bitwise_equal(stack.layers[1].linear1.weight, first.linear1.weight));
    stack.eval();
    check_attention_case("stack", stack, [&](auto& x) { return stack(x[0], {.is_causal = true}); });
    check_attention_case("stack", stack, [&](auto& x) { return stack(x[0], {.mask = triu(ones({3, 3}), 1) > 0}); });
}

TEST_CASE("attention with dropout and masks passes gradcheck, and is bitwise identical when compiled") {
    manual_seed(0);
    Sampler sampler;
    nn::TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 3, .activation = nn::GELU(), .batch_first = true});
    const nn::SourceMasks masks{.src_key_padding_mask = tensor({{true, false, false}, {false, false, true}}),
                                .is_causal = true};
    CHECK(gradcheck({.order = 2}, layer, [&](Arg x) { return layer(x, masks); }, sampler.uniform({2, 3, 4})));
    const auto attend = [](Arg q, Arg k, Arg v, Arg mask) {
        return nn::scaled_dot_product_attention(q, k, v, {.attn_mask = mask, .dropout_p = 0.3});
    };
    CHECK(gradcheck({.order = 2}, attend, sampler.uniform({2, 2, 3}), sampler.uniform({1, 4, 3}),
                    sampler.uniform({4, 2}), sampler.uniform({2, 4})));

    nn::TransformerEncoderLayer wide(48, 3, {.dim_feedforward = 70});
    check_compiled_gradients(wide, [&](auto& x) { return wide(x[0], {.is_causal = true}); },
                             {sampler.uniform({37, 5, 48}, f32)});
}

TEST_CASE("attention in blocks of queries matches attention with full weights") {
    Sampler sampler;
    nn::MultiheadAttention attention(4, 2, {.dtype = f64});
    for (const Index key_count : {1, 100, 170}) {
        const Tensors inputs{sampler.uniform({150, 2, 4}), sampler.uniform({key_count, 2, 4}),
                             sampler.uniform({150, key_count})};
        const Tensor padding = sampler.uniform({2, key_count}) > 1;
        for (const bool is_causal : {false, true}) {
            const auto attend = [&](bool need_weights) -> TensorsFunction {
                return [&, need_weights](const Tensors& x) {
                    const Tensor first_output =
                        attention(x[0], x[1], x[1], {padding, need_weights, {}, true, is_causal}).output;
                    return attention(first_output, x[1], x[1], {{}, need_weights, x[2], true, is_causal}).output;
                };
            };
            const Tensors blocked = compute_output_and_gradients(attention, attend(false), inputs);
            const Tensors unblocked = compute_output_and_gradients(attention, attend(true), inputs);
            for (std::size_t i = 0; i < unblocked.size(); ++i) CHECK(close(blocked[i], unblocked[i], 1e-10));
            if (key_count == 100) check_compiled_gradients(attention, attend(false), inputs);
        }
    }
}

TEST_CASE("a fully padded sequence does not affect the other sequences") {
    nn::MultiheadAttention attention(4, 2, {.batch_first = true, .dtype = f64});
    const Tensor x = Sampler().uniform({2, 3, 4});
    const auto attend = [&](const Tensor& padding) {
        return [&attention, padding](const Tensors& inputs) {
            return attention(inputs[0], inputs[0], inputs[0], {.key_padding_mask = padding}).output;
        };
    };
    const Tensors expected = compute_output_and_gradients(attention, attend({}), {narrow(x, 0, 0, 1)});
    for (const Tensor& padding : {tensor({{0, 0, 0}, {1, 1, 1}}, boolean), tensor({{0, 0, 0}, {-inf, -inf, -inf}})}) {
        const Tensors actual = compute_output_and_gradients(attention, attend(padding), {x});
        for (const std::size_t i : {0U, 1U}) CHECK(close(actual[i], cat({expected[i], zeros_like(expected[i])})));
        for (const std::size_t i : {2U, 3U, 4U}) CHECK(close(actual[i], expected[i]));
    }
    CHECK(has_values(nn::scaled_dot_product_attention(ones({1, 2}), ones({0, 2}), ones({0, 2})), {0, 0}));
}

TEST_CASE("MultiheadAttention has PyTorch's initialization, and applies dropout only in training mode") {
    manual_seed(0);
    nn::MultiheadAttention attention(64, 4, {.dropout = 0.25});
    CHECK(has_values(amax(abs(attention.in_proj_weight)), {std::sqrt(6.0 / 256)}, 1e-3));
    CHECK(has_values(norm(attention.in_proj_bias) + norm(attention.out_proj.bias), {0}));
    const Tensor x = randn({40, 2, 64});
    const auto weights = [&] { return attention(x, x, x, {.average_attn_weights = false}).weights; };
    const Tensor dropped = weights();
    CHECK(has_values(mean(dropped == 0), {0.25}, 0.02));
    attention.eval();
    CHECK(close(dropped, where(dropped == 0, 0, weights() / 0.75)));
    CHECK(!attention(x, x, x, {.need_weights = false}).weights.defined());
}

TEST_CASE("attention reports invalid sizes and masks") {
    const std::string layer_name = "MultiheadAttention";
    CHECK(throws_error([] { nn::MultiheadAttention(10, 3); }, layer_name, {"10", "num_heads = 3"}));
    CHECK(throws_error([] { nn::TransformerEncoderLayer(8, 0); }, layer_name, {"8", "num_heads = 0"}));
    CHECK(throws_error([] { nn::MultiheadAttention(4, 2, {.kdim = 0}); }, layer_name, {"0 and 4"}));
    CHECK(throws_error([] { nn::MultiheadAttention(4, 2, {.dropout = 2}); }, layer_name, {"dropout", "2"}));
    nn::MultiheadAttention attention(4, 2);
    const Tensor x = ones({5, 3, 4});
    CHECK(throws_error([&] { attention(x, ones({5, 1, 4}), ones({5, 1, 4})); }, layer_name,
                       {"(S, batch, 4)", "(5, 1, 4)"}));
    CHECK(throws_error([&] { attention(x, x, ones({6, 3, 4})); }, layer_name, {"(6, 3, 4)"}));
    CHECK(throws_error([&] { attention(x, x, x, {.key_padding_mask = ones({5, 3})}); }, layer_name,
                       {"(3, 5)", "(5, 3)"}));
    CHECK(throws_error([&] { attention(x, x, x, {.attn_mask = ones({3, 5, 5})}); }, layer_name,
                       {"(6, 5, 5)", "(3, 5, 5)"}));
    CHECK(
        throws_error([&] { attention(x, x, x, {.attn_mask = ones({5, 5}, i64)}); }, layer_name, {"attn_mask", "i64"}));
    const std::string function = "scaled_dot_product_attention";
    CHECK(
        throws_error([&] { nn::scaled_dot_product_attention(x, ones({3, 2}), x); }, function, {"(5, 3, 4)", "(3, 2)"}));
    CHECK(throws_error([&] { nn::scaled_dot_product_attention(x, x, x, {.attn_mask = ones({2, 5, 3, 3})}); }, function,
                       {"(2, 5, 3, 3)", "(5, 3, 3)"}));
}

}  // namespace
}  // namespace xg::test
