// Beyond the comparison with PyTorch in losses_test.cpp.
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/losses.hpp>

namespace xg::test {
namespace {

TEST_CASE("cross_entropy passes gradcheck to third order") {
    for (const auto reduction : {nn::Reduction::none, nn::Reduction::mean, nn::Reduction::sum}) {
        const auto loss = [&](Arg logits, Arg labels) {
            return nn::cross_entropy(logits, labels, {.reduction = reduction});
        };
        CHECK(gradcheck({.order = 3}, loss, Sampler().uniform({4, 3}), tensor({2, 0, 1, 2})));
    }
}

TEST_CASE("cross_entropy has a finite gradient at extreme logits") {
    const auto loss = [](Arg logits) { return nn::cross_entropy(logits, tensor({1})); };
    CHECK(has_values(grad(loss)(tensor({{1000.0, 0.0, -inf}}, f32)), {1, -1, 0}));
    CHECK(has_values(loss(tensor({{1e6, 1e6}}, f32)), {0.6931472}));
}

TEST_CASE("cross_entropy handles zero rows and one class") {
    CHECK(has_values(nn::cross_entropy(zeros({0, 3}), zeros({0}, i64)), {nan}));
    CHECK(has_values(nn::cross_entropy(zeros({0, 3}), zeros({0}, i64), {.reduction = nn::Reduction::sum}), {0}));
    CHECK(has_values(nn::cross_entropy(ones({2, 1}), zeros({2}, i64)), {0}));
}

TEST_CASE("cross_entropy rejects negative and non-integer labels") {
    CHECK(throws_error([] { nn::cross_entropy(ones({1, 3}), tensor({-1})); }, "cross_entropy", {"label -1", "[0, 3)"}));
    CHECK(throws_error([] { nn::cross_entropy(ones({1, 3}), ones({1})); }, "cross_entropy", {"i64", "f32"}));
}

TEST_CASE("cross_entropy handles extreme logits, and reports an out-of-range label") {
    const Tensor logits = tensor({{1000.0, 0.0, -inf}}, f32);
    CHECK(has_values(nn::cross_entropy(logits, tensor({1})), {1000}));
    CHECK(has_values(nn::cross_entropy(logits, tensor({{0.5, 0.5, 0.0}}, f32)), {500}));
    CHECK(
        throws_error([] { nn::cross_entropy(ones({2, 3}), tensor({0, 3})); }, "cross_entropy", {"label 3", "[0, 3)"}));
    CHECK(throws_error([] { nn::cross_entropy(ones({2, 3}), tensor({0})); }, "cross_entropy", {"(2, 3)", "(1)"}));
}

TEST_CASE("cross_entropy rejects invalid options") {
    const auto make_call = [](const nn::CrossEntropyOptions& options) {
        return [=] { nn::cross_entropy(ones({2, 3}), ones({2, 3}) / 3, options); };
    };
    CHECK(throws_error(make_call({.weight = ones({2})}), "cross_entropy", {"3 classes", "(2)"}));
    CHECK(throws_error(make_call({.ignore_index = 0}), "cross_entropy", {"ignore_index"}));
    CHECK(throws_error(make_call({.label_smoothing = 1.5}), "cross_entropy", {"label_smoothing", "1.5"}));
}

}  // namespace
}  // namespace xg::test
