#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/nn/sequential.hpp>

#include <cmath>

namespace xg::test {
namespace {

template <class Argument>
concept CanCheckAt = requires(Tensor (*f)(Arg), Argument argument) { gradcheck(f, argument); };
static_assert(CanCheckAt<Tensor> && CanCheckAt<Variable> && !CanCheckAt<double> && !CanCheckAt<GradcheckOptions>);

/// Has value 0 and derivative 1, for injecting an error into a gradient.
Tensor gradient_offset(Arg x) { return x - detach(x); }

bool contains_text(const GradcheckReport& report, const std::string& fragment) {
    return text(report).contains(fragment);
}

TEST_CASE("gradcheck reports a 0.1% gradient error with its input, element and both values") {
    const Tensor error = tensor({{0.0, 0.0, 0.0}, {0.0, 0.0, 1e-3}});
    const auto f = [&](Arg a, Arg b) { return a * (b + error * gradient_offset(b)); };
    const GradcheckReport report = gradcheck(f, Sampler(1).uniform({2, 3}), Sampler(2).uniform({2, 3}));
    CHECK_FALSE(report);
    REQUIRE(report.wrong.has_value());
    CHECK(report.wrong->order == 1);
    CHECK(report.wrong->analytic / report.wrong->numeric == doctest::Approx(1.001).epsilon(1e-7));
    for (const char* fragment : {"input 1", "element (1, 2)", "analytic", "numeric"})
        CHECK(contains_text(report, fragment));
}

TEST_CASE("gradcheck reports the order of an incorrect higher derivative") {
    const Tensor x = tensor({0.3, -1.2, 0.8});
    for (const int order : {2, 3}) {
        const auto f = [=](Arg t) {
            return exp(t) * (1 + 1e-3 / std::tgamma(order + 1) * pow(gradient_offset(t), order));
        };
        CHECK(gradcheck({.order = order - 1}, f, x));
        const GradcheckReport report = gradcheck({.order = 3}, f, x);
        REQUIRE(report.wrong.has_value());
        CHECK(report.wrong->order == order);
        CHECK(report.wrong->input == "input 0");
    }
}

TEST_CASE("gradcheck locates one incorrect element among 10,000") {
    const Tensor x = Sampler().uniform({100, 100}, f32);
    for (const Index flat_index : {0, 1234, 5000, 7777, 9999}) {
        const Tensor error = reshape(arange(10'000) == flat_index, x.shape()).to(f64) * 1e-3;
        const auto elementwise = [&](Arg t) { return exp(t + error * gradient_offset(t)); };
        const auto reduced = [&](Arg t) { return mean(elementwise(t)); };
        for (const GradcheckReport& report : {gradcheck(elementwise, x), gradcheck(reduced, x)}) {
            INFO(flat_index, ": ", report);
            CHECK((report.wrong && report.wrong->element == Shape{flat_index / 100, flat_index % 100}));
        }
    }
    CHECK(gradcheck({.order = 2}, [](Arg t) { return mean(exp(t)); }, x));
}

TEST_CASE("gradcheck detects a missing, NaN or transposed gradient") {
    const Tensor x = Sampler().uniform({5, 5});
    CHECK(gradcheck(detach, x).wrong.has_value());
    CHECK(gradcheck([](Arg t) { return t + where(t > 9, sqrt(t - 9), 0); }, x).wrong.has_value());
    CHECK(gradcheck([](Arg t) { return detach(t) + transpose(gradient_offset(t)); }, x).wrong.has_value());
}

TEST_CASE("gradcheck reports a non-differentiable point as a kink, not as a mismatch") {
    const Tensor x = tensor({-1.5, 0.0, 0.5});
    for (const auto f : std::initializer_list<Tensor (*)(Arg)>{relu, floor, sign}) {
        const GradcheckReport report = gradcheck(f, x);
        CHECK(report);
        REQUIRE(report.kinks.size() == 1);
        CHECK(report.kinks[0].element == Shape{1});
        CHECK(contains_text(report, "non-differentiable"));
    }
    const GradcheckReport only_kinks = gradcheck(relu, tensor(0.0));
    CHECK_FALSE(only_kinks);
    CHECK_FALSE(only_kinks.wrong.has_value());
    CHECK(contains_text(only_kinks, "non-differentiable"));
}

TEST_CASE("gradcheck detects an incorrect gradient next to a kink") {
    const auto f = [](Arg t) { return relu(t + 1e-3 * gradient_offset(t)); };
    for (const double neighbor : {1.0, 1e-4, 3e-6}) {
        const GradcheckReport report = gradcheck(f, tensor({0.0, neighbor}));
        INFO(neighbor, ": ", report);
        CHECK((report.wrong && report.wrong->element == Shape{1}));
    }
}

TEST_CASE("gradcheck accepts correct gradients near kinks and poles, and at any scale") {
    CHECK(gradcheck(relu, tensor({1e-6, -1e-7})).kinks.empty());
    CHECK(gradcheck({.order = 2}, log, tensor({1e-3, 1e-7, 1e9})));
    CHECK(gradcheck([](Arg t) { return sum(sin(t)) + 1e9; }, tensor({0.3, 0.7})));
    CHECK(gradcheck([](Arg t) { return sin(1e4 * t); }, tensor({0.3, 0.7})));
    CHECK(gradcheck([](Arg t) { return logsumexp(t); }, tensor({-inf, 0.3, 0.7})));
}

TEST_CASE("gradcheck reports why a function cannot be checked") {
    const Tensor x = tensor({-1.0, 2.0});
    int call_count = 0;
    for (const auto& [report, reason] : {
             std::pair{gradcheck(square, tensor({1, 2})), "no f32 or f64 input"},
             std::pair{gradcheck([](Arg t) { return t.to(f32); }, x), "finite differences need f64"},
             std::pair{gradcheck(log, x), "NaN"},
             std::pair{gradcheck([&](Arg t) { return t * ++call_count; }, x), "different results"},
         }) {
        CHECK_FALSE(report);
        CHECK(contains_text(report, reason));
    }
    CHECK(throws_error([&] { gradcheck({.order = 0}, square, x); }, "gradcheck", {"order"}));
    CHECK(throws_error([&] { gradcheck({.eps = -1}, square, x); }, "gradcheck", {"eps is -1"}));
}

TEST_CASE("gradcheck accepts an f32 model with dropout and batch norm, and does not modify it") {
    manual_seed(0);
    nn::Sequential model{nn::Linear(5, 7), nn::Tanh(), nn::Dropout(0.4), nn::BatchNorm1d(7), nn::Linear(7, 5)};
    const Tensor x = randn({6, 5});
    const State initial_state = model.state();
    const Tensor generator_state = default_generator().get_state();

    CHECK(gradcheck({.order = 2}, model, x));
    CHECK(gradcheck(model, [&] { return nn::mse_loss(model(x), x); }));
    CHECK(is_bitwise_equal(default_generator().get_state(), generator_state));
    for (const auto& [name, value] : model.state()) CHECK(is_bitwise_equal(value, initial_state.at(name)));
}

TEST_CASE("gradcheck names the incorrect parameter, or the shape of an unregistered one") {
    nn::Sequential model{nn::Linear(2, 2), nn::Linear(2, 2)};
    const Variable bias = model.at<nn::Linear>(1).bias;
    const Tensor x = ones({3, 2});
    CHECK(contains_text(gradcheck(model, [&] { return model(x) + 1e-3 * gradient_offset(bias); }), "1.bias"));

    const Variable unregistered(ones({1, 2}));
    model.append([=](Arg y) { return y * unregistered; });
    const GradcheckReport report = gradcheck(model, x);
    CHECK_FALSE(report);
    CHECK(contains_text(report, "(1, 2) that members() does not visit"));
}

TEST_CASE("gradcheck of a module and its loss treats a sibling module as a constant") {
    manual_seed(1);
    nn::Linear encoder(3, 2);
    nn::Linear decoder(2, 3);
    const Tensor x = ones({4, 3});
    CHECK(gradcheck(decoder, [&] { return sum(square(decoder(encoder(x)) - x)); }));
    CHECK(gradcheck(encoder, [&](Arg t) { return sum(square(decoder(encoder(t)) - t)); }, x));
    CHECK(
        contains_text(gradcheck(decoder, [&] { return decoder(encoder(x)) + gradient_offset(decoder.bias); }), "bias"));
}

/// One step of a random program over square matrices. Each is smooth, and keeps values of moderate size.
constexpr std::array<Tensor (*)(Arg, Arg), 16> smooth_steps{
    [](Arg a, Arg b) { return a - b / 2; },
    [](Arg a, Arg b) { return a * tanh(b); },
    [](Arg a, Arg b) { return a / (1 + square(b)); },
    [](Arg a, Arg b) { return sin(matmul(a, b)); },
    [](Arg a, Arg b) { return linear(sigmoid(a), cos(b), select(a, 1, 0)); },
    [](Arg a, Arg b) { return transpose(a) + mean(b, 0); },
    [](Arg a, Arg b) { return softmax(a, 0) * flip(b, 1); },
    [](Arg a, Arg b) { return logsumexp(stack({a, b}), 0); },
    [](Arg a, Arg b) { return narrow(cat({a, b}, 1), 1, 1, 3); },
    [](Arg a, Arg b) { return tril(a) + diag(atan(diag(b))); },
    [](Arg a, Arg b) { return pow(1 + sigmoid(a), erf(b)); },
    [](Arg a, Arg b) { return cumsum(a, 1) / sqrt(1 + var(b, 1, {.keepdim = true})); },
    [](Arg a, Arg b) { return solve(tanh(a) + 4 * eye(3), b); },
    [](Arg a, Arg b) { return where(eye(3, boolean), softplus(a), log1p(square(b))); },
    [](Arg a, Arg b) { return outer(prod(cos(a), 0), mean(b, 1)); },
    [](Arg a, Arg b) { return broadcast_to(select(a, 0, 2), {3, 3}) * exp(-square(b)); },
};

TEST_CASE("random expressions pass gradcheck up to third order") {
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
        const auto program = [seed](Arg x, Arg y) {
            Sampler op_sampler(seed);
            Tensors values{x, y, x + y};
            const auto pick_value = [&] { return values[op_sampler.next_word() % values.size()]; };
            for (int i = 0; i < 7; ++i) {
                const auto step = smooth_steps.at(op_sampler.next_word() % smooth_steps.size());
                const Tensors operands{values.back(), pick_value()};
                const std::size_t first = op_sampler.next_word() % 2;
                values.push_back(step(operands[first], operands[1 - first]));
            }
            return values.back();
        };
        Sampler sampler(seed);
        const Tensor x = sampler.uniform({3, 3});
        const GradcheckReport report = gradcheck({.order = 3}, program, x, sampler.uniform({3, 3}));
        CAPTURE(seed);
        CHECK(report);
        CHECK(report.kinks.empty());
    }
}

}  // namespace
}  // namespace xg::test
