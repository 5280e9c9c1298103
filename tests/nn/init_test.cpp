#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/init.hpp>

#include <cmath>

namespace xg::test {
namespace {

namespace init = nn::init;

TEST_CASE("Xavier and Kaiming initialization have the expected variance and kurtosis") {
    manual_seed(0);
    const Variable weight(zeros({300, 50, 2}));  // fan_in is 100 and fan_out is 600
    const auto has_moments = [&](double variance, double kurtosis) {
        const Tensor z = weight / std::sqrt(variance);
        return has_values(stack({mean(z), mean(square(z)), mean(pow(z, 4)) / 2}), {0, 1, kurtosis / 2}, 0.06);
    };
    constexpr double uniform_kurtosis = 1.8;
    constexpr double normal_kurtosis = 3;

    init::xavier_uniform(weight);
    CHECK(has_moments(2.0 / 700, uniform_kurtosis));
    init::xavier_normal(weight, init::calculate_gain(init::Nonlinearity::tanh));
    CHECK(has_moments(25.0 / 9 * 2 / 700, normal_kurtosis));
    init::kaiming_uniform(weight);
    CHECK(has_moments(2.0 / 100, uniform_kurtosis));
    init::kaiming_uniform(weight, {.a = 2});
    CHECK(has_moments(2.0 / 5 / 100, uniform_kurtosis));
    init::kaiming_normal(weight, {.mode = init::FanMode::fan_out, .nonlinearity = init::Nonlinearity::relu});
    CHECK(has_moments(2.0 / 600, normal_kurtosis));
    init::kaiming_normal(weight, {.nonlinearity = init::Nonlinearity::sigmoid});
    CHECK(has_moments(1.0 / 100, normal_kurtosis));
}

TEST_CASE("orthogonal initialization is orthogonal along the shorter axis") {
    manual_seed(0);
    for (const Shape& shape : {Shape{1, 1}, Shape{3, 8}, Shape{8, 3}, Shape{60, 60}, Shape{5, 2, 3}}) {
        for (const DType dtype : float_dtypes) {
            const Variable weight(zeros(shape, dtype));
            init::orthogonal(weight, 2);
            Tensor rows = flatten(weight, 1);
            if (rows.size(0) > rows.size(1)) rows = transpose(rows);
            CHECK(close(linear(rows, rows), 4 * eye(rows.size(0), dtype)));
        }
    }
}

TEST_CASE("orthogonal initialization has zero mean") {
    manual_seed(0);
    const Variable weight(zeros({2, 2}));
    Tensor total = zeros({2, 2});
    for (int draw = 0; draw < 400; ++draw) {
        init::orthogonal(weight);
        total += weight;
    }
    CHECK(has_values(total / 400, {0, 0, 0, 0}, 0.15));
}

TEST_CASE("initializers are deterministic for a Generator, and reject invalid weights") {
    const Variable first(zeros({3, 3}));
    const Variable second(zeros({3, 3}));
    for (const auto initialize : {init::xavier_uniform, init::xavier_normal, init::orthogonal}) {
        initialize(first, 1, Generator(5));
        initialize(second, 1, Generator(5));
        CHECK(is_bitwise_equal(first, second));
    }
    CHECK(throws_error([] { init::kaiming_normal(Variable(zeros({3}))); }, "kaiming_normal", {"(3)"}));
    CHECK(throws_error([] { init::xavier_normal(Variable(zeros({3, 3}, i64))); }, "xavier_normal", {"i64"}));
    CHECK(throws_error([&] { init::orthogonal(first, nan); }, "orthogonal", {"gain"}));
    CHECK(is_bitwise_equal(first, second));
}

}  // namespace
}  // namespace xg::test
