#include "support/checks.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/noise.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/sequential.hpp>

#include <future>

namespace xg::test {
namespace {

/// The gradient of the sum of `layer`'s output with respect to an input of ones, of shape (2, 2).
Tensor compute_input_gradient(nn::Layer& layer) {
    const Tensor x = ones({2, 2});
    Tape tape;
    return tape.gradient(sum(layer(x)), x);
}

CheckResult reports_unlisted(nn::Layer& layer, const std::string& fragment) {
    return throws_error([&] { compute_input_gradient(layer); }, "forward", {"members()", fragment});
}

/// A layer that doubles its input.
nn::Linear make_doubling_layer() {
    nn::Linear layer(2, 2, {.bias = false});
    layer.weight.assign(2 * eye(2));
    return layer;
}

struct IncompleteModel : nn::Layer {
    Tensor forward(const Tensor& x) override { return unlisted(listed(x)); }
    void members(nn::Visitor& visit) override { visit("listed", listed); }

    nn::Linear listed{2, 2};
    nn::Linear unlisted{2, 3, {.bias = false}};
};

TEST_CASE("every call under a tape rejects a trainable Variable that members() omits") {
    IncompleteModel model;
    CHECK(reports_unlisted(model, "(3, 2)"));
    CHECK(reports_unlisted(model, "(3, 2)"));
    CHECK(throws_error(compile([&] { compute_input_gradient(model); }), "forward", {"(3, 2)"}));

    nn::Sequential nested{nn::Sequential{nn::Linear(2, 2), IncompleteModel()}, nn::Linear(3, 1)};
    CHECK(reports_unlisted(nested, "(3, 2)"));

    const Variable scale(ones({2}));
    nn::Sequential capturing{[&](Arg x) { return x * scale; }};
    CHECK(reports_unlisted(capturing, "(2)"));
    nn::Sequential checkpointed{[&](Arg x) { return checkpoint([&, x] { return x * scale; }); }};
    CHECK(reports_unlisted(checkpointed, "(2)"));
}

TEST_CASE("an unlisted Variable that only later calls read is rejected") {
    const Variable scale(ones({2}));
    int call_count = 0;
    nn::Sequential model{[&](Arg x) {
        ++call_count;
        return call_count > 100 && call_count % 2 == 0 ? x * scale : x * 1;
    }};
    const auto run_calls = [&] {
        for (int i = 0; i < 200; ++i) compute_input_gradient(model);
    };
    CHECK(throws_error(run_calls, "forward", {"members()"}));
    CHECK(call_count == 104);
}

TEST_CASE("an unlisted non-trainable Variable is rejected only if the layer assigns to it") {
    const Variable offset(ones({2}), {.trainable = false});
    nn::Sequential reading{[&](Arg x) { return x * offset; }};
    CHECK(has_values(compute_input_gradient(reading), {1, 1, 1, 1}));
    nn::Sequential assigning{[&](Arg x) {
        offset.assign(mean(x, 0));
        return x - offset;
    }};
    CHECK(reports_unlisted(assigning, "(2)"));
}

TEST_CASE("a layer may use a fixed teacher through Pause, detach or AllowUnlisted") {
    nn::Linear teacher = make_doubling_layer();
    const auto run_paused = [&](Arg x) {
        const Pause pause;
        return teacher(x);
    };
    const auto run_allowed = [&](Arg x) {
        const nn::AllowUnlisted allow_unlisted;
        return teacher(x);
    };
    nn::Sequential paused{[&](Arg x) { return x * run_paused(x); }};
    nn::Sequential detached{[&](Arg x) { return x * detach(teacher(x)); }};
    nn::Sequential allowed{[&](Arg x) { return x * run_allowed(x); }};
    CHECK(has_values(compute_input_gradient(paused), {2, 2, 2, 2}));
    CHECK(has_values(compute_input_gradient(detached), {2, 2, 2, 2}));
    CHECK(has_values(compute_input_gradient(allowed), {4, 4, 4, 4}));

    nn::Sequential incomplete{run_allowed, IncompleteModel()};
    CHECK(reports_unlisted(incomplete, "(3, 2)"));
}

TEST_CASE("a lambda layer may use a sibling that the parent module lists") {
    struct Parent : nn::Module {
        void members(nn::Visitor& visit) override {
            visit("shared", shared);
            visit("dropout", dropout);
            visit("body", body);
        }

        nn::Linear shared = make_doubling_layer();
        nn::Dropout dropout{1};
        nn::Sequential body{[this](Arg x) { return shared(x) + dropout(x); }};
    } parent;
    CHECK(parent.parameters().size() == 1);
    CHECK(has_values(compute_input_gradient(parent.body), {2, 2, 2, 2}));
}

TEST_CASE("an unlisted mode-dependent layer in training mode is rejected under a tape and in eval mode") {
    const nn::AnyLayer layers[] = {nn::Dropout(0.5), nn::GaussianNoise(1), nn::BatchNorm1d(2, {.affine = false})};
    for (const nn::AnyLayer& unlisted : layers) {
        nn::Sequential model{nn::Sequential{[&](Arg x) { return (*unlisted)(x); }}, nn::Dropout(0)};
        const State initial_state = unlisted->state();
        CHECK(reports_unlisted(model, "training mode"));
        model.eval();
        CHECK(throws_error([&] { model(ones({2, 2})); }, "forward", {"training mode"}));
        {
            const nn::AllowUnlisted allow_unlisted;
            CHECK_NOTHROW(model(ones({2, 2})));
        }
        unlisted->load_state(initial_state);
        unlisted->eval();
        CHECK(close(model(ones({2, 2})), ones({2, 2}), 1e-4));
    }
}

TEST_CASE("threads can make the first calls of a shared model") {
    nn::Sequential model{make_doubling_layer(), nn::Dropout(0.5), make_doubling_layer()};
    model.eval();
    std::vector<std::future<Tensor>> gradients(4);
    for (std::future<Tensor>& gradient : gradients) {
        gradient = std::async(std::launch::async, [&] {
            model.parameters();
            return compute_input_gradient(model);
        });
    }
    for (std::future<Tensor>& gradient : gradients) CHECK(has_values(gradient.get(), {4, 4, 4, 4}));
}

}  // namespace
}  // namespace xg::test
