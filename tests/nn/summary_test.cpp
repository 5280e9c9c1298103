#include "support/checks.hpp"

#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/mlp.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/residual.hpp>
#include <xgrad/nn/summary.hpp>

namespace xg::test {
namespace {

TEST_CASE("summary lists each module's output shape, and leaves the model unchanged") {
    nn::Sequential model{nn::MLP({784, 16, 4, 2}), nn::Residual(nn::BatchNorm1d(2)), [](Arg x) { return sum(x, 1); }};
    CHECK(text('\n', nn::summary(model, zeros({1, 784}))) == R"(
name        type         output   parameters  variables
            Sequential   (1)
0           MLP          (1, 2)
0.0         Linear       (1, 16)      12,560  weight (16, 784), bias (16)
0.1         ReLU         (1, 16)
0.2         Linear       (1, 4)           68  weight (4, 16), bias (4)
0.3         ReLU         (1, 4)
0.4         Linear       (1, 2)           10  weight (2, 4), bias (2)
1           Residual     (1, 2)
1.body      BatchNorm1d  (1, 2)            4  weight (2), bias (2), running_mean (2), running_var (2), num_batches_tracked ()
1.shortcut  Identity     (1, 2)
2           Lambda       (1)
12,642 trainable and 5 fixed numbers, in 50,592 bytes
)");
    CHECK(throws_error([&] { nn::summary(model, zeros({1, 3})); }, "linear"));
    CHECK(model[1].is_training());
    CHECK(has_values(model.state().at("1.body.num_batches_tracked"), {0}));
}

TEST_CASE("a summary counts a tied weight once") {
    nn::Sequential model{nn::Linear(3, 3, {.bias = false}), nn::Linear(3, 3)};
    model.at<nn::Linear>(1).weight = model.at<nn::Linear>(0).weight;
    CHECK(text('\n', nn::summary(model)) == R"(
name  type        parameters  variables
      Sequential
0     Linear               9  weight (3, 3)
1     Linear               3  weight (3, 3) tied, bias (3)
12 trainable and 0 fixed numbers, in 48 bytes
)");
}

}  // namespace
}  // namespace xg::test
