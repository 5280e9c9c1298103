#include "support/checks.hpp"

#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/normalization.hpp>

namespace xg::test {
namespace {

template <class... Layers>
constexpr bool is_move_only = ((std::movable<Layers> && !std::is_copy_constructible_v<Layers>) && ...);
static_assert(is_move_only<nn::Linear, nn::Dropout, nn::ReLU, nn::Sequential, nn::Autoencoder>);
static_assert(!std::is_constructible_v<nn::Sequential, nn::Linear&, nn::ReLU>, "a layer must be passed as an rvalue");

template <class Named>
std::string join_names(const Named& named) {
    std::string names;
    for (const auto& [name, value] : named) names += text(names.empty() ? "" : " ", name);
    return names;
}

struct TiedModel : nn::Module {
    TiedModel() { second.weight = first.weight; }
    void members(nn::Visitor& visit) override {
        visit("first", first);
        visit("second", second);
        visit("steps", steps);
    }

    nn::Linear first{2, 2};
    nn::Linear second{2, 2, {.bias = false}};
    Variable steps{tensor(0)};
};

TEST_CASE("parameters have PyTorch's dotted names, in order") {
    const nn::Sequential model{nn::Linear(2, 3), [](Arg x) { return x * 2; },
                               nn::Sequential{nn::ReLU(), nn::Linear(3, 1, {.bias = false})}};
    CHECK(join_names(model.named_parameters()) == "0.weight 0.bias 2.1.weight");
    CHECK(join_names(nn::Autoencoder({4, 2}).state()) ==
          "decoder.0.bias decoder.0.weight encoder.0.bias encoder.0.weight");
    CHECK(throws_error([&] { model[3]; }, "Sequential", {"3"}));
    CHECK(throws_error([&] { model.at<nn::Dropout>(0); }, "Sequential", {"type"}));
}

TEST_CASE("a tied weight is listed once, and stays tied after loading") {
    const TiedModel saved;
    CHECK(join_names(saved.named_parameters()) == "first.weight first.bias");
    State state = saved.state();
    CHECK(join_names(state) == "first.bias first.weight steps");

    TiedModel loaded;
    loaded.load_state(state);
    CHECK(loaded.second.weight.is(loaded.first.weight));
    CHECK(is_bitwise_equal(loaded.second.weight, saved.first.weight));

    state["second.weight"] = state.at("first.weight");
    CHECK(loaded.load_state(state).unexpected_keys.empty());
    state["second.weight"] += 1;
    CHECK(throws_error([&] { loaded.load_state(state); }, "load_state", {"second.weight", "tied"}));
}

TEST_CASE("load_state changes nothing when it throws") {
    nn::Linear layer(2, 3);
    const State before = layer.state();
    const Tensor weight = ones({3, 2}, f64);
    const State wrong_shape{{"weight", weight}, {"bias", ones({4})}};
    const State wrong_key{{"weight", weight}, {"gain", ones({3})}};
    CHECK(throws_error([&] { layer.load_state(wrong_shape); }, "load_state", {"bias", "(4)", "(3)"}));
    CHECK(throws_error([&] { layer.load_state(wrong_key); }, "load_state", {"missing 'bias'", "unexpected 'gain'"}));
    CHECK(is_bitwise_equal(layer.weight, before.at("weight")));

    const nn::LoadReport report = layer.load_state(wrong_key, {.strict = false});
    CHECK(report.missing_keys == std::vector<std::string>{"bias"});
    CHECK(report.unexpected_keys == std::vector<std::string>{"gain"});
    CHECK(is_bitwise_equal(layer.weight, ones({3, 2})));
    CHECK_FALSE(is_bitwise_equal(layer.weight, before.at("weight")));
}

TEST_CASE("load_state accepts a state without num_batches_tracked, and keeps the count") {
    nn::Sequential model{nn::BatchNorm1d(2)};
    State state = model.state();
    state.erase("0.num_batches_tracked");
    model(ones({3, 2}));
    CHECK(model.load_state(state).missing_keys.empty());
    CHECK(has_values(model.state().at("0.running_mean"), {0, 0}));
    CHECK(model.state().at("0.num_batches_tracked").item() == 1);
    state.erase("0.running_var");
    CHECK(throws_error([&] { model.load_state(state); }, "load_state", {"0.running_var"}));
}

TEST_CASE("Module::to converts only floating-point Variables") {
    TiedModel model;
    model.to(f64);
    CHECK(model.second.weight.dtype() == f64);
    CHECK(model.steps.dtype() == i64);
    CHECK(throws_error([&] { model.to(i64); }, "to", {"i64"}));
}

TEST_CASE("train and eval apply to nested modules") {
    nn::Sequential model{nn::ReLU(), nn::Sequential{nn::ReLU(), nn::Dropout(1)}};
    CHECK(has_values(model(ones({1})), {0}));
    model.eval();
    CHECK(has_values(model(ones({1})), {1}));
    model.train();
    CHECK(has_values(model(ones({1})), {0}));
}

TEST_CASE("two members cannot share a name") {
    struct DuplicateNames : TiedModel {
        void members(nn::Visitor& visit) override {
            visit("layer", first);
            visit("layer", second);
        }
    };
    CHECK(throws_error([] { DuplicateNames().state(); }, "members", {"layer.weight"}));
}

}  // namespace
}  // namespace xg::test
