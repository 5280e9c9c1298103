// Small models for the tests of `fit`.
#pragma once

#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/sequential.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>
#include <xgrad/train.hpp>

#include "support/checks.hpp"
#include "support/states.hpp"

namespace xg::test {

/// A log stream for `fit` that is deleted when it is closed.
struct TemporaryLog : std::unique_ptr<std::FILE, int (*)(std::FILE*)> {
    TemporaryLog() : unique_ptr(std::tmpfile(), std::fclose) {}
};

/// One weight, initially 0. Each step subtracts the batch's mean from it.
struct ScalarModel : nn::Module {
    void members(nn::Visitor& visit) override { visit("w", w); }
    train::Measure make_loss() const {
        return [this](Arg x) { return mean(w * x); };
    }
    double get_weight() const { return w.value().item(); }

    Variable w{zeros({}, f64)};
    optim::SGD sgd{{w}, {.lr = 1}};
};

/// A classifier with every kind of state: dropout, batch norm and Adam.
struct SignClassifier {
    explicit SignClassifier(std::uint64_t seed = 0) : model(make_seeded_model(seed)) {}

    static nn::Sequential make_seeded_model(std::uint64_t seed) {
        manual_seed(seed);
        return {nn::Linear(3, 8), nn::BatchNorm1d(8), nn::ReLU(), nn::Dropout(0.2), nn::Linear(8, 2)};
    }
    static train::Dataset make_examples(Index row_count, std::uint64_t seed = 1) {
        const Tensor x = randn({row_count, 3}, Generator(seed));
        return {x, (sum(x, 1) > 0).to(i64)};
    }
    train::Measure make_loss() {
        return [this](Arg x, Arg y) { return nn::cross_entropy(model(x), y); };
    }
    train::Measure make_accuracy() {
        return [this](Arg x, Arg y) { return train::accuracy(model(x), y); };
    }

    nn::Sequential model;
    optim::Adam adam{model.parameters(), {.lr = 0.02}};
};

}  // namespace xg::test
