// Fits a small network to a sine wave.
#include <xgrad/xgrad.hpp>

#include <iostream>

int main() {
    const xg::Tensor x = xg::unsqueeze(xg::linspace(-3, 3, 100), 1);
    const xg::Tensor y = xg::sin(x);

    xg::nn::Sequential model{xg::nn::Linear(1, 32), xg::nn::Tanh(), xg::nn::Linear(32, 1)};
    xg::optim::AdamW optimizer(model.parameters(), {.lr = 0.01});
    for (int step = 0; step < 1000; ++step) {
        xg::Tape tape;
        const xg::Tensor loss = xg::nn::mse_loss(model(x), y);
        optimizer.step(tape.gradient(loss, optimizer.parameters()));
    }

    const double mse = xg::nn::mse_loss(model(x), y).item();
    std::cout << "MSE " << mse << '\n';
    return mse < 0.01 ? 0 : 1;
}
