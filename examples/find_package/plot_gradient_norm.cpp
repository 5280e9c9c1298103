// Fits a network to f(x, y) = x^2 + y^2, and writes the norm of its input gradient to gradient_norm.png.
#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <iostream>

using xg::Tensor;

int main() {
    const Tensor points = 2 * xg::rand({1024, 2}) - 1;
    const Tensor targets = xg::unsqueeze(xg::sum(points * points, 1), 1);

    xg::nn::MLP model({2, 64, 1});
    xg::optim::AdamW optimizer(model.parameters(), {.lr = 0.01});
    const auto loss = [&](const Tensor& x, const Tensor& y) { return xg::nn::mse_loss(model(x), y); };
    xg::train::fit(model, optimizer, {points, targets}, loss, {.epochs = 20});

    const Tensor x_coordinates = xg::linspace(-1, 1, 128) + xg::zeros({128, 1});
    const Tensor grid = xg::reshape(xg::stack({x_coordinates, xg::transpose(x_coordinates, 0, 1)}, 2), {-1, 2});
    const Tensor gradients = xg::grad([&](const Tensor& x) { return xg::sum(model(x)); })(grid);
    // The exact squared norm is at most 8 on this grid, so dividing by 8 scales the image to [0, 1].
    xg::io::write_png("gradient_norm.png", xg::reshape(xg::sqrt(xg::sum(gradients * gradients, 1) / 8), {128, 128}));

    const double mse = loss(points, targets).item();
    std::cout << "MSE " << mse << '\n';
    return mse < 0.01 ? 0 : 1;
}
