#include "plugin.hpp"

double train_identity() {
    const xg::Tensor x = xg::randn({512, 128});
    xg::nn::Linear model(128, 128);
    xg::optim::AdamW optimizer(model.parameters(), {.lr = 0.02});
    auto step = xg::compile([&](const xg::Tensor& batch) {
        xg::Tape tape;
        xg::Tensor loss = xg::nn::mse_loss(model(batch), batch);
        optimizer.step(tape.gradient(loss, optimizer.parameters()));
        return loss;
    });
    for (int i = 0; i < 200; ++i) step(x);
    return step(x).item();
}

xg::Tensor cube(const xg::Tensor& x) { return x * x * x; }
