#pragma once

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/sequential.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {

/// A small autoencoder with dropout. Calling it runs one training step, and returns the loss.
struct Trainer {
    static constexpr Index feature_count = 96;

    Tensor operator()(const Tensor& batch) {
        Tape tape;
        Tensor loss = nn::mse_loss(model(batch), batch);
        sgd.step(tape.gradient(loss, sgd.parameters()));
        return loss;
    }

    nn::Sequential model{nn::Linear(feature_count, 80), nn::ReLU(), nn::Dropout(0.1), nn::Linear(80, feature_count)};
    optim::SGD sgd{model.parameters(), {.lr = 0.1, .momentum = 0.9, .weight_decay = 1e-4}};
};

}  // namespace xg::test
