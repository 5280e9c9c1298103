// Beyond the comparison with PyTorch in layers_test.cpp.
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/sequential.hpp>
#include <xgrad/optim/adam.hpp>

namespace xg::test {
namespace {

TEST_CASE("batch norm passes gradcheck in both modes, and gradcheck leaves its running statistics unchanged") {
    for (const Shape& shape : {Shape{5, 3}, Shape{2, 3, 4}, Shape{1, 3, 5}}) {
        for (const bool affine : {true, false}) {
            nn::BatchNorm1d layer(3, {.affine = affine});
            layer(Sampler(1).uniform(shape, f32));
            for (const bool training : {true, false}) {
                layer.train(training);
                CHECK(gradcheck({.order = 2}, layer, Sampler().uniform(shape, f32)));
            }
            CHECK(has_values(layer.num_batches_tracked, {1}));
        }
    }
}

TEST_CASE("BatchNorm2d equals BatchNorm1d with each pixel as a row") {
    for (const Shape& shape : {Shape{6, 3, 2, 2}, Shape{2, 3, 13, 11}, Shape{5, 3, 1, 1}}) {
        nn::BatchNorm2d image_norm(3);
        nn::BatchNorm1d row_norm(3);
        const auto normalize_as_rows = [&](Arg x) {
            const Tensor pixels = transpose(x, 1, 3);
            return transpose(reshape(row_norm(flatten(pixels, 0, 2)), pixels.shape()), 1, 3);
        };
        const Tensor x = Sampler().uniform(shape, f32, 5, 9);
        for (const bool training : {true, false}) {
            image_norm.train(training);
            row_norm.train(training);
            CHECK(close(image_norm(x), normalize_as_rows(x)));
            CHECK(close(grad([&](Arg t) { return sum(sin(image_norm(t))); })(x),
                        grad([&](Arg t) { return sum(sin(normalize_as_rows(t))); })(x)));
        }
    }
}

TEST_CASE("batch norm without momentum averages all batches") {
    nn::BatchNorm1d layer(1, {.momentum = std::nullopt});
    layer(tensor({{0}, {2}}, f32));
    layer(tensor({{2}, {6}}, f32));
    layer(tensor({{7}, {13}}, f32));
    CHECK(has_values(layer.running_mean, {(1.0 + 4 + 10) / 3}));
    CHECK(has_values(layer.running_var, {(2.0 + 8 + 18) / 3}));
}

TEST_CASE("batch norm takes one row in eval mode, or one sequence in training") {
    nn::BatchNorm1d layer(1, {.eps = 0, .momentum = 1});
    CHECK(has_values(layer(tensor({{{1, 5}}}, f32)), {-1, 1}));
    layer.eval();
    CHECK(has_values(layer(tensor({{7}}, f32)), {1.4142136}));
}

TEST_CASE("batch norm rejects invalid options") {
    CHECK(throws_error([] { return nn::BatchNorm1d(0); }, "BatchNorm1d", {"0"}));
    CHECK(throws_error([] { return nn::BatchNorm1d(1, {.eps = -1}); }, "BatchNorm1d", {"eps"}));
    CHECK(throws_error([] { return nn::BatchNorm1d(1, {.momentum = nan}); }, "BatchNorm1d", {"momentum"}));
}

TEST_CASE("a classifier with batch norm is bitwise identical when compiled and frozen") {
    nn::Sequential model{nn::Linear(7, 20), nn::BatchNorm1d(20), nn::Linear(20, 3)};
    const State initial_state = model.state();
    const auto train_and_predict = [&](bool compiled) {
        model.load_state(initial_state);
        model.train();
        optim::Adam adam(model.parameters());
        const auto step = [&](Arg rows, Arg labels) {
            Tape tape;
            adam.step(tape.gradient(nn::cross_entropy(model(rows), labels), adam.parameters()));
        };
        const auto compiled_step = compile(step);
        Sampler sampler;
        for (int call = 0; call < 5; ++call) {
            const Tensor rows = sampler.uniform({50, 7}, f32);
            const Tensor labels = sampler.uniform({50}, i64, 0, 3);
            compiled ? compiled_step(rows, labels) : step(rows, labels);
        }
        model.eval();
        const Tensor row = sampler.uniform({1, 7}, f32);
        Tensors results{compiled ? freeze(model, zeros({1, 7}))(row) : model(row)};
        for (const auto& [name, value] : model.state()) results.push_back(value);
        return results;
    };
    CHECK(is_bitwise_equal(train_and_predict(true), train_and_predict(false)));
}

}  // namespace
}  // namespace xg::test
