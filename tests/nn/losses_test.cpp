#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/penalties.hpp>

#include <cmath>

namespace xg::test {
namespace {

using nn::Reduction;
using LossFunction = std::function<Tensor(Arg, Arg, Reduction)>;

template <class Options>
LossFunction bind_loss_options(Tensor (*loss)(Arg, Arg, Options), std::remove_cvref_t<Options> options = {}) {
    return [=](Arg prediction, Arg target, Reduction reduction) mutable {
        options.reduction = reduction;
        return loss(prediction, target, options);
    };
}

/// The cases of tests/reference/losses.py.
std::map<std::string, LossFunction> get_loss_cases() {
    const Tensor weight = tensor({0.5, 2.0, 1.25});
    return {
        {"mse", bind_loss_options(nn::mse_loss)},
        {"l1", bind_loss_options(nn::l1_loss)},
        {"huber", bind_loss_options(nn::huber_loss, {.delta = 0.7})},
        {"logistic", bind_loss_options(nn::binary_cross_entropy_with_logits)},
        {"logistic.weights",
         bind_loss_options(nn::binary_cross_entropy_with_logits, {.weight = weight + 1, .pos_weight = weight})},
        {"labels", bind_loss_options(nn::cross_entropy)},
        {"labels.weight", bind_loss_options(nn::cross_entropy, {.weight = weight})},
        {"labels.ignore", bind_loss_options(nn::cross_entropy, {.ignore_index = 0})},
        {"labels.all",
         bind_loss_options(nn::cross_entropy, {.weight = weight, .ignore_index = 1, .label_smoothing = 0.2})},
        {"probabilities", bind_loss_options(nn::cross_entropy)},
        {"probabilities.all", bind_loss_options(nn::cross_entropy, {.weight = weight, .label_smoothing = 0.2})},
        {"hinge", bind_loss_options(nn::hinge_loss, {.margin = 0.7})},
        {"multi_margin", bind_loss_options(nn::multi_margin_loss, {.margin = 0.7})},
        {"multi_margin.squared", bind_loss_options(nn::multi_margin_loss, {.p = 2, .margin = 0.7})},
        {"gaussian_kl", bind_loss_options(nn::gaussian_kl)},
    };
}

TEST_CASE("losses agree with PyTorch") {
    const std::map<std::string, Reduction> reductions{
        {"none", Reduction::none}, {"mean", Reduction::mean}, {"sum", Reduction::sum}};
    CHECK(get_loss_cases().size() == get_reference_names("loss/").size());
    for (const auto& [name, loss] : get_loss_cases()) {
        const State& expected = reference("loss/" + name);
        const Tensor& target = expected.at("target");
        for (const auto& [reduction_name, reduction] : reductions) {
            for (const DType dtype : float_dtypes) {
                const std::string description = text(name, ", ", reduction_name, ", ", dtype);
                INFO(description);
                const Tensor prediction = expected.at("prediction").to(dtype);
                Tape tape;
                const Tensor value = loss(prediction, target.dtype() == i64 ? target : target.to(dtype), reduction);
                CHECK(value.dtype() == dtype);
                CHECK(close(value, expected.at(reduction_name)));
                CHECK(close(tape.gradient(sum(value), prediction), expected.at("d." + reduction_name)));
            }
        }
    }
}

TEST_CASE("losses pass gradcheck, and are bitwise identical when compiled") {
    for (const auto& entry : get_loss_cases()) {
        INFO(entry.first);
        const State& sample = reference("loss/" + entry.first);
        const Tensor& prediction = sample.at("prediction");
        const Tensor target = sample.at("target").to(entry.first == "hinge" ? i64 : sample.at("target").dtype());
        const auto loss = [&](Arg p, Arg t) { return entry.second(p, t, Reduction::mean); };
        CHECK(gradcheck({.order = 2}, loss, prediction, target));

        const auto compute_gradient = grad([&](Arg p) { return loss(p, target); });
        const auto compiled = compile(compute_gradient);
        for (int call = 0; call < 3; ++call)
            CHECK(is_bitwise_equal(compiled(prediction), compute_gradient(prediction)));
    }
}

TEST_CASE("a loss does not broadcast its target") {
    const std::map<std::string, std::string> functions{
        {"mse", "mse_loss"},           {"l1", "l1_loss"},
        {"huber", "huber_loss"},       {"logistic", "binary_cross_entropy_with_logits"},
        {"hinge", "hinge_loss"},       {"multi_margin", "multi_margin_loss"},
        {"gaussian_kl", "gaussian_kl"}};
    for (const auto& [name, function] : functions) {
        const LossFunction loss = get_loss_cases().at(name);
        CHECK(throws_error([&] { loss(ones({5, 1}), ones({4}), Reduction::mean); }, function, {"(5, 1)", "(4)"}));
        if (name != "multi_margin")
            CHECK(throws_error([&] { loss(ones({5, 1}), ones({5}), Reduction::mean); }, function));
    }
}

TEST_CASE("losses reject invalid options") {
    const Tensor x = ones({2, 3});
    CHECK(throws_error([&] { nn::huber_loss(x, x, {.delta = 0}); }, "huber_loss", {"delta"}));
    CHECK(throws_error([&] { nn::hinge_loss(x, x, {.p = 3}); }, "hinge_loss", {"1 or 2"}));
    CHECK(throws_error([&] { nn::multi_margin_loss(x, tensor({0, 3})); }, "multi_margin_loss", {"label 3"}));
    const auto use_oversized_weight = [&] {
        nn::binary_cross_entropy_with_logits(x, x, {.pos_weight = ones({4, 1, 3})});
    };
    CHECK(throws_error(use_oversized_weight, "binary_cross_entropy_with_logits", {"pos_weight", "(4, 1, 3)"}));
}

TEST_CASE("losses are correct at extreme values") {
    const auto huber = [](Arg x) { return nn::huber_loss(x, zeros_like(x), {.reduction = Reduction::sum}); };
    CHECK(has_values(huber(tensor({1e30}, f32)), {1e30}));
    CHECK(has_values(grad(huber)(tensor({-1e30, -1.0, 0.0, 1.0, 1e30}, f32)), {-1, -1, 0, 1, 1}));
    CHECK(has_values(nn::binary_cross_entropy_with_logits(tensor({-200.0, 200.0}, f32), ones({2}),
                                                          {.reduction = Reduction::none, .pos_weight = full({}, 3)}),
                     {600, 0}));
    CHECK(has_values(nn::hinge_loss(tensor({0.5, 0.5, 0.5}), tensor({-1, 0, 1}), {.reduction = Reduction::none}),
                     {1.5, 1.5, 0.5}));
}

TEST_CASE("l1_penalty and l2_penalty have the expected values and gradients") {
    const std::vector weights{Variable(tensor({1.0, -2.0, 0.0})), Variable(tensor({{3.0}}))};
    Tape tape({.persistent = true});
    const Tensor l1 = nn::l1_penalty(weights);
    const Tensor l2 = nn::l2_penalty(weights);
    CHECK(has_values(l1, {6}));
    CHECK(has_values(l2, {14}));
    CHECK(has_values(tape.gradient(l1, weights[0]), {1, -1, 0}));
    CHECK(has_values(tape.gradient(l2, weights[0]), {2, -4, 0}));
    CHECK(throws_error([] { nn::l1_penalty({}); }, "l1_penalty", {"parameters is empty"}));
}

TEST_CASE("sparsity_penalty is zero on target, and finite for dead and saturated units") {
    const auto penalty = [](Arg activations) { return nn::sparsity_penalty(activations, 0.2); };
    const double expected = 0.2 * std::log(0.2 / 0.5) + 0.8 * std::log(0.8 / 0.5);
    CHECK(has_values(penalty(tensor({{0.1, 0.9}, {0.3, 0.1}})), {expected}));
    CHECK(gradcheck({.order = 2}, penalty, Sampler().uniform({4, 3}, f64, 0.1, 0.9)));
    CHECK(all(isfinite(grad(penalty)(tensor({{0.0, 1.0}}, f32)))).item<bool>());
    CHECK(throws_error([] { nn::sparsity_penalty(ones({2, 2}), 1); }, "sparsity_penalty", {"(0, 1)"}));
}

TEST_CASE("jacobian_penalty has the closed form of a tanh layer, and its estimate converges to it") {
    Sampler sampler;
    const Tensor w = sampler.uniform({3, 4}, f64, -1, 1);
    const Tensor x = sampler.uniform({50, 4});
    const auto layer = [&](Arg rows) { return tanh(linear(rows, w)); };
    const Tensor expected = sum(square(1 - square(layer(x))) * sum(square(w), 1)) / 50;
    CHECK(close(nn::jacobian_penalty(layer, x), expected));
    manual_seed(0);
    CHECK(close(nn::jacobian_penalty(layer, x, {.probes = 200}), expected, 0.03));
    CHECK(throws_error([&] { nn::jacobian_penalty([](Arg rows) { return sum(rows); }, x); }, "jacobian_penalty",
                       {"rows"}));
}

}  // namespace
}  // namespace xg::test
