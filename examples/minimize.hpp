// Full-batch training, for the examples whose data fits in one batch.
#pragma once

#include <xgrad/xgrad.hpp>

/// Minimizes `loss()` by `step_count` steps of Adam. The learning rate decays linearly from `options.lr` to zero.
template <class Loss>
void minimize(xg::nn::Module& model, Loss loss, int step_count, const xg::optim::AdamOptions& options) {
    xg::optim::Adam optimizer(model.parameters(), options);
    const auto step = xg::compile([&] {
        xg::Tape tape;
        optimizer.step(tape.gradient(loss(), optimizer.parameters()));
    });
    for (int step_index = 0; step_index < step_count; ++step_index) {
        optimizer.set_lr(options.lr * (step_count - step_index) / step_count);
        step();
    }
}
