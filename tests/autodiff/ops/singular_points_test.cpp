// Values and derivatives at points where formulas divide by zero, overflow or tie.
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

#include <numbers>

namespace xg::test {
namespace {

using std::numbers::ln2;

Tensor make_f32_vector(const Numbers& numbers) { return make_tensor_from_values(numbers, {numbers.size()}, f32); }

/// Whether `f(point)` equals `values`, and the gradient of its sum equals `derivatives`.
CheckResult has_values_and_derivatives(const std::function<Tensor(Arg)>& f, const Numbers& point, const Numbers& values,
                                       const Numbers& derivatives) {
    if (const CheckResult check = has_values(f(make_f32_vector(point)), values); !check)
        return {text("value: ", check)};
    const CheckResult check = has_values(grad([&](Arg x) { return sum(f(x)); })(make_f32_vector(point)), derivatives);
    return check ? check : CheckResult{text("derivative: ", check)};
}

TEST_CASE("pow has the documented values and gradients at a base of zero") {
    const auto [base_gradient, exponent_gradient] =
        grad([](Arg a, Arg b) { return sum(pow(a, b)); })(make_f32_vector({0, 2}), make_f32_vector({1, 1}));
    CHECK(has_values(base_gradient, {1, 1}));
    CHECK(has_values(exponent_gradient, {0, 2 * ln2}));

    for (const auto& [power, value, derivative] : std::initializer_list<std::array<double, 3>>{
             {0, 1, 0}, {1, 0, 1}, {2, 0, 0}, {0.5, 0, inf}, {-1, inf, -inf}}) {
        const double exponent = power;
        CAPTURE(exponent);
        CHECK(has_values_and_derivatives([=](Arg x) { return pow(x, exponent); }, {0}, {value}, {derivative}));
        CHECK(has_values_and_derivatives([=](Arg x) { return pow(x, make_f32_vector({exponent})); }, {0}, {value},
                                         {derivative}));
    }
}

TEST_CASE("pow of a negative base is finite for integer exponents and NaN otherwise") {
    CHECK(has_values_and_derivatives([](Arg x) { return pow(x, 2); }, {-2}, {4}, {-4}));
    CHECK(has_values_and_derivatives([](Arg x) { return pow(x, make_f32_vector({2, 3, 0.5})); }, {-2, -2, -2},
                                     {4, -8, nan}, {-4, 12, nan}));
}

TEST_CASE("pow with an integer exponent has finite higher-order derivatives at zero") {
    const auto cube = [](Arg x) { return pow(x, tensor(3.0)); };
    CHECK(has_values(grad(grad(cube))(0.0), {0}));
    CHECK(has_values(grad(grad(grad(cube)))(0.0), {6}));
    CHECK(has_values(grad(grad(grad(grad(cube))))(0.0), {0}));
}

TEST_CASE("norm and stddev have zero gradients where they are zero") {
    for (const double p : {2.0, 1.0, 0.0, 0.5, 3.0, -1.0, inf}) {
        CHECK_MESSAGE(has_values_and_derivatives([=](Arg x) { return norm(x, p); }, {0, 0}, {0}, {0, 0}), "order ", p);
    }
    CHECK(has_values_and_derivatives([](Arg x) { return stddev(x); }, {1, 1, 1}, {0}, {0, 0, 0}));
    CHECK(has_values(norm(make_f32_vector({nan, 0, 1}), 0), {2}));
}

TEST_CASE("second derivatives through a norm or stddev of zero are NaN") {
    const auto square_norm = [](Arg x) { return square(norm(x)); };
    const Tensor origin = zeros({2}, f64);
    CHECK(has_values(hessian(square_norm, origin), {nan, 0, 0, nan}));
    CHECK(has_values(jvp(grad(square_norm), origin, ones_like(origin)).second, {nan, nan}));
    CHECK(has_values(hessian([](Arg x) { return square(norm(x, 3)); }, zeros({1})), {nan}));
    CHECK(has_values(hessian([](Arg x) { return square(stddev(x)); }, ones({2})), {nan, nan, nan, nan}));
    CHECK(has_values(grad(grad(grad(grad([](Arg x) { return pow(norm(x), 4); }))))(0.0), {nan}));
}

TEST_CASE("second derivatives are finite beside a norm of zero") {
    const auto sum_square_norms = [](Arg x) { return sum(square(norm(x, 2, 1))); };
    CHECK(has_values(hessian(sum_square_norms, tensor({{0.0}, {3.0}})), {nan, 0, 0, 2}));
    CHECK(has_values(hessian([](Arg x) { return square(norm(x)); }, tensor({0.0, 3.0})), {2, 0, 0, 2}));
    // The distance from a point to itself is zero whatever the point is.
    const auto sum_distances = [](Arg x) { return sum(square(norm(unsqueeze(x, 1) - x, 2, 2))); };
    CHECK(has_values(hessian(sum_distances, tensor({{1.0}, {3.0}})), {4, -4, -4, 4}));
}

TEST_CASE("var is accurate for inputs with a large mean") {
    CHECK(has_values(var(make_f32_vector({10'000, 10'002, 10'004})), {4}));
}

TEST_CASE("activations saturate without a NaN") {
    CHECK(has_values_and_derivatives(sigmoid, {-90, 89, -inf, inf}, {0, 1, 0, 1}, {0, 0, 0, 0}));
    CHECK(has_values_and_derivatives(tanh, {-90, 89, inf}, {-1, 1, 1}, {0, 0, 0}));
    CHECK(has_values_and_derivatives([](Arg x) { return softplus(x); }, {0, 50, 100, -100}, {ln2, 50, 100, 0},
                                     {0.5, 1, 1, 0}));
    CHECK(has_values_and_derivatives([](Arg x) { return softplus(x, {.beta = 10}); }, {100, -100}, {100, 0}, {1, 0}));
    CHECK(has_values_and_derivatives([](Arg x) { return elu(x, 2); }, {100, 0, -100}, {100, 0, -2}, {1, 2, 0}));
    CHECK(has_values_and_derivatives(logsigmoid, {0, -100, 100}, {-ln2, -100, 0}, {0.5, 1, 0}));
}

TEST_CASE("logistic_loss is smooth at zero and finite for large logits") {
    const auto loss_with_zero_target = [](Arg logit) { return logistic_loss(logit, zeros_like(logit)); };
    CHECK(has_values_and_derivatives(loss_with_zero_target, {0, -100, 100}, {ln2, 0, 100}, {0.5, 0, 1}));
    CHECK(has_values(grad(grad(loss_with_zero_target))(0.0F), {0.25}));
}

TEST_CASE("logsumexp and softmax handle large and infinite inputs without overflow") {
    const auto reduce_logsumexp = [](Arg x) { return logsumexp(x); };
    CHECK(has_values_and_derivatives(reduce_logsumexp, {1000, 1000}, {1000 + ln2}, {0.5, 0.5}));
    CHECK(has_values_and_derivatives(reduce_logsumexp, {-inf, 1}, {1}, {0, 1}));
    CHECK(has_values_and_derivatives(reduce_logsumexp, {-inf, -inf}, {-inf}, {0, 0}));
    CHECK(has_values_and_derivatives(reduce_logsumexp, {3}, {3}, {1}));
    CHECK(has_values(reduce_logsumexp(make_f32_vector({inf, 1})), {inf}));
    CHECK(has_values(reduce_logsumexp(make_f32_vector({nan, 1})), {nan}));
    CHECK(has_values(softmax(make_f32_vector({1000, 1000, -inf}), 0), {0.5, 0.5, 0}));
    CHECK(has_values(log_softmax(make_f32_vector({1000, 0, -inf}), 0), {0, -1000, -inf}));
}

TEST_CASE("NaN propagates from every SIMD lane and loop tail") {
    for (const DType dtype : float_dtypes) {
        for (std::size_t length = 1; length <= 40; ++length) {
            for (std::size_t nan_index = 0; nan_index < length; ++nan_index) {
                INFO(text(dtype, ", at ", nan_index, " of ", length));
                Numbers numbers(length, 1);
                numbers[nan_index] = nan;
                const Tensor x = make_tensor_from_values(numbers, {length}, dtype);
                for (const Tensor& result : {relu(x), maximum(x, 0), maximum(0, x), minimum(x, 2), minimum(2, x),
                                             clamp(x, 0, 2), amax(broadcast_to(x, {3, length}), 0)}) {
                    CHECK(has_values(result, numbers));
                }
                CHECK(has_values(stack({amax(x), amin(x)}), {nan, nan}));
                CHECK(has_values(stack({argmax(x), argmin(x)}), Numbers(2, static_cast<double>(nan_index))));
            }
        }
    }
}

TEST_CASE("derivatives at ties and kinks follow PyTorch's conventions") {
    CHECK(has_values(grad([](Arg x) { return maximum(x, tensor(1.0F)); })(1), {0.5}));
    CHECK(has_values(grad([](Arg x) { return minimum(tensor(1.0F), x); })(1), {0.5}));
    CHECK(has_values_and_derivatives([](Arg x) { return amax(x); }, {3, 3, 1}, {3}, {0.5, 0.5, 0}));
    CHECK(has_values_and_derivatives(relu, {0}, {0}, {0}));
    CHECK(has_values_and_derivatives(abs, {0}, {0}, {0}));
    CHECK(has_values_and_derivatives([](Arg x) { return clamp(x, 0, 1); }, {0, 0.5, 1}, {0, 0.5, 1}, {0, 1, 0}));
    CHECK(has_values_and_derivatives([](Arg x) { return clamp(x, tensor(0.0F), tensor(1.0F)); }, {0, 1}, {0, 1},
                                     {0.5, 0.5}));
    CHECK(has_values_and_derivatives([](Arg x) { return atan2(x, x); }, {0}, {0}, {0}));
}

TEST_CASE("prod has the correct gradient when inputs are zero") {
    CHECK(has_values_and_derivatives([](Arg x) { return prod(x); }, {2, 0, 3}, {0}, {0, 6, 0}));
    CHECK(has_values_and_derivatives([](Arg x) { return prod(x); }, {0, 0, 3}, {0}, {0, 0, 0}));
}

TEST_CASE("where gives a NaN gradient when the unselected branch overflows") {
    using std::numbers::e;
    CHECK(has_values_and_derivatives([](Arg x) { return where(x <= 10, exp(x), 1); }, {1, 100}, {e, 1}, {e, nan}));
}

TEST_CASE("the mean of twenty million ones is exactly one") {
    const Tensor x = ones({20'000'000});
    CHECK(has_values(mean(x), {1}, 0));
    CHECK(has_values(mean(reshape(x, {-1, 2}), 0), {1, 1}, 0));
}

TEST_CASE("solve and cholesky reject singular and indefinite matrices, and logdet is not finite for them") {
    const Tensor singular = tensor({{1.0, 2.0}, {2.0, 4.0}});
    const Tensor permutation = tensor({{0.0, 1.0}, {1.0, 0.0}});
    CHECK(throws_error([&] { solve(singular, tensor({1.0, 1.0})); }, "solve", {"singular", "(2, 2)"}));
    CHECK(throws_error([&] { cholesky(permutation); }, "cholesky", {"positive definite", "(2, 2)"}));
    CHECK(throws_error([] { cholesky(ones({2, 3})); }, "cholesky", {"(2, 3)"}));
    CHECK(has_values(logdet(stack({singular, permutation})), {-inf, nan}));
    CHECK(has_values(solve(permutation, tensor({3.0, 4.0})), {4, 3}));
}

}  // namespace
}  // namespace xg::test
