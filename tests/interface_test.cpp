// The public API through the umbrella header, and interoperation with xtensor.
#include "support/checks.hpp"

#include <xgrad/xgrad.hpp>

#include <cmath>

namespace {

using xg::test::has_values;
using xg::test::is_bitwise_equal;
using xg::test::throws_error;

template <class A, class B>
concept SupportsArithmetic = requires(A a, B b) { a + b; } || requires(A a, B b) { a - b; } || requires(A a, B b) {
    a * b;
} || requires(A a, B b) { a / b; } || requires(A a, B b) { a < b; };

static_assert(SupportsArithmetic<xg::Tensor, double> && SupportsArithmetic<xg::Variable, xg::Tensor> &&
              SupportsArithmetic<xt::xarray<double>, double>);
static_assert(!SupportsArithmetic<xg::Tensor, xt::xarray<double>> &&
              !SupportsArithmetic<xt::xarray<double>, xg::Tensor>);
static_assert(!SupportsArithmetic<const xg::Variable&, const xt::xarray<float>&>);

TEST_CASE("Tape differentiates an expression of tensors") {
    const xg::Tensor x = xg::tensor({{1.0, 2.0}, {3.0, 4.0}});
    const xg::Tensor w = xg::randn({2, 1}, xg::f64);
    xg::Tape tape;
    const xg::Tensor loss = xg::mean(xg::square(xg::tanh(xg::matmul(x, w)) - 1));
    const auto [dx, dw] = tape.gradient(loss, x, w);

    const xt::xarray<double> weights = xg::to_xarray<double>(w);
    const std::array y{std::tanh(weights(0, 0) + 2 * weights(1, 0)), std::tanh(3 * weights(0, 0) + 4 * weights(1, 0))};
    const std::array derivatives{(y[0] - 1) * (1 - y[0] * y[0]), (y[1] - 1) * (1 - y[1] * y[1])};
    CHECK(loss.item<double>() == doctest::Approx(((y[0] - 1) * (y[0] - 1) + (y[1] - 1) * (y[1] - 1)) / 2));
    CHECK(has_values(dw, {derivatives[0] + 3 * derivatives[1], 2 * derivatives[0] + 4 * derivatives[1]}, 1e-12));
    CHECK(xg::view<double>(dx)(1, 0) == doctest::Approx(derivatives[1] * weights(0, 0)));
}

TEST_CASE("grad and gradcheck take plain functions") {
    const xg::Tensor x = xg::tensor({{1.0, 2.0}});
    const xg::Tensor w = xg::randn({2, 1}, xg::f64);
    const auto f = [](const xg::Tensor& t) { return xg::sum(xg::sin(t) * t); };
    CHECK(has_values(xg::grad(f)(x), {std::cos(1) + std::sin(1), 2 * std::cos(2) + std::sin(2)}, 1e-12));
    CHECK(xg::gradcheck([](const xg::Tensor& a, const xg::Tensor& b) { return xg::matmul(a, b); }, x, w));
    CHECK(xg::gradcheck({.order = 2}, f, x));
}

TEST_CASE("an SGD training loop lowers the loss") {
    xg::manual_seed(0);
    xg::nn::Sequential model{xg::nn::Linear(784, 256), xg::nn::ReLU(), xg::nn::Dropout(0.1), xg::nn::Linear(256, 784)};
    xg::optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9, .weight_decay = 1e-4});
    const auto step = [&](const xg::Tensor& batch) {
        xg::Tape tape;
        xg::Tensor loss = xg::nn::mse_loss(model(batch), batch);
        sgd.step(tape.gradient(loss, sgd.parameters()));
        return loss;
    };
    const xg::Tensor batch = xg::rand({32, 784});
    const double first = step(batch).item();
    for (int i = 0; i < 60; ++i) step(batch);
    CHECK(step(batch).item() < first / 3);
}

struct Net : xg::nn::Layer {
    xg::nn::Linear hidden{784, 256}, out{256, 10};
    xg::Tensor forward(const xg::Tensor& x) override { return out(xg::relu(hidden(x))); }
    void members(xg::nn::Visitor& visit) override {
        visit("hidden", hidden);
        visit("out", out);
    }
};

TEST_CASE("a custom Layer exposes its members' state and parameters") {
    Net net;
    Net other;
    const xg::Tensor x = xg::rand({3, 784});
    other.load_state(net.state());
    CHECK(net.state().at("hidden.weight").shape() == xg::Shape{256, 784});
    CHECK(net.parameters().size() == 4);
    CHECK(is_bitwise_equal(other(x), net(x)));
}

TEST_CASE("tensor copies an lvalue xtensor array and adopts an rvalue") {
    xt::xarray<double> array{{1, 2, 3}, {4, 5, 6}};
    const xg::Tensor copied = xg::tensor(array);
    const xg::Tensor computed = xg::tensor(array * 2, xg::f32);
    array(0, 0) = 9;
    CHECK(is_bitwise_equal(copied, xg::tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}})));
    CHECK(is_bitwise_equal(computed, (copied * 2).to(xg::f32)));

    const double* const memory = array.data();
    const xg::Tensor adopted = xg::tensor(std::move(array));
    CHECK(xg::view<double>(adopted).data() == memory);

    const xt::xarray<int, xt::layout_type::column_major> column_major{{1, 2}, {3, 4}};
    CHECK(is_bitwise_equal(xg::tensor(column_major), xg::tensor({{1, 2}, {3, 4}})));
}

TEST_CASE("view keeps its values when the Variable is updated") {
    const xg::Variable weight(xg::tensor({{1.0, 2.0}, {3.0, 4.0}}));
    const auto weight_view = xg::view<double>(weight);
    const auto transposed_view = xg::view<double>(xg::transpose(weight * 1));
    xg::SgdStep({.lr = 1}, xg::f64)(weight, {}, xg::ones({2, 2}, xg::f64));
    CHECK(has_values(weight, {0, 1, 2, 3}));
    CHECK(weight_view(0, 1) == 2);
    CHECK(transposed_view(0, 1) == 3);
    CHECK(throws_error([&] { xg::view<float>(weight); }, "view", {"f32", "f64"}));
}

TEST_CASE("slice takes xtensor's ranges, all and newaxis") {
    using xt::placeholders::_;
    const xg::Tensor x = xg::reshape(xg::arange(12), {3, 4});
    CHECK(is_bitwise_equal(xg::slice(x, 1), xg::tensor({4, 5, 6, 7})));
    CHECK(is_bitwise_equal(xg::slice(x, xt::all(), -1), xg::tensor({3, 7, 11})));
    CHECK(is_bitwise_equal(xg::slice(x, xt::range(1, _), xt::range(_, _, -2)), xg::tensor({{7, 5}, {11, 9}})));
    CHECK(is_bitwise_equal(xg::slice(x, 0, xt::newaxis(), xt::range(-3, 99)), xg::tensor({{1, 2, 3}})));
    CHECK(xg::slice(x, xt::range(2, 1)).shape() == xg::Shape{0, 4});
    CHECK(throws_error([&] { xg::slice(x, 0, 4); }, "slice", {"index 4", "axis 1", "(3, 4)"}));
    CHECK(
        throws_error([&] { xg::slice(x, xt::newaxis(), xt::range(0, 2, 0)); }, "slice", {"zero", "axis 0", "(3, 4)"}));
}

TEST_CASE("a tensor prints in xtensor's format") {
    CHECK(xg::test::text(xg::transpose(xg::tensor({{1, 2}, {3, 4}}))) == "{{1, 3},\n {2, 4}}");
}

}  // namespace
