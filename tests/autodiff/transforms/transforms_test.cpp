// The derivative transforms, against closed-form derivatives.
#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/linear.hpp>

#include <cmath>

namespace xg::test {
namespace {

/// (x^2 y, 5x + y^3, xy). At (2, 3) its Jacobian is ((12, 4), (5, 27), (3, 2)).
Tensor polynomial(Arg x, Arg y) { return stack({x * x * y, 5 * x + y * y * y, x * y}); }
Tensor vector_polynomial(Arg p) { return polynomial(select(p, 0, 0), select(p, 0, 1)); }

/// x^2 y^3. At (2, 3) its gradient is (108, 108) and its Hessian ((54, 108), (108, 72)).
Tensor monomial(Arg x, Arg y) { return x * x * y * y * y; }
Tensor vector_monomial(Arg p) { return monomial(select(p, 0, 0), select(p, 0, 1)); }

Tensor make_test_point() { return tensor({2.0, 3.0}); }
std::array<Tensor, 2> make_scalars(double first, double second) { return {tensor(first), tensor(second)}; }

/// x -> 2 x[0] - 3 x[1] + 1.
nn::Linear make_affine_layer() {
    nn::Linear layer(2, 1, {.dtype = f64});
    layer.weight.assign(tensor({{2.0, -3.0}}));
    layer.bias.assign(1);
    return layer;
}

TEST_CASE("value_and_grad takes one argument or several") {
    const auto [value, derivative] = value_and_grad(vector_monomial)(make_test_point());
    CHECK(close(value, tensor(108.0)));
    CHECK(close(derivative, tensor({108.0, 108.0})));

    const auto [second_value, gradients] = value_and_grad(monomial)(Variable(tensor(2.0)), 1.0F);
    CHECK(has_values(second_value, {4}));
    CHECK(is_bitwise_equal(gradients[0], tensor(4.0)));
    CHECK(is_bitwise_equal(gradients[1], tensor(12.0F)));
}

TEST_CASE("vjp and jvp multiply by the Jacobian from the left and the right") {
    const Tensor cotangent = tensor({1.0, 10.0, 100.0});
    const auto [value, vjp_result] = vjp(vector_polynomial, make_test_point(), cotangent);
    CHECK(has_values(value, {12, 37, 6}));
    CHECK(close(vjp_result, tensor({362.0, 474.0})));
    const auto [x_part, y_part] = vjp(polynomial, make_scalars(2, 3), cotangent).second;
    CHECK(close(x_part, tensor(362.0)));
    CHECK(close(y_part, tensor(474.0)));

    const auto [second_value, jvp_result] = jvp(vector_polynomial, make_test_point(), tensor({1.0, 10.0}));
    CHECK(has_values(second_value, {12, 37, 6}));
    CHECK(close(jvp_result, tensor({52.0, 275.0, 23.0})));
    CHECK(close(jvp(polynomial, make_scalars(2, 3), make_scalars(1, 10)).second, jvp_result));
}

TEST_CASE("jvp matches a finite difference through matmuls and reductions") {
    Sampler sampler;
    const Tensor x = sampler.uniform({3, 4});
    const Tensor v = sampler.uniform({3, 4});
    const auto f = [](Arg m) { return log_softmax(matmul(tanh(m), transpose(m)), 1) * amax(m); };
    CHECK(close(jvp(f, x, v).second, (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6, 1e-7));
}

TEST_CASE("hvp multiplies by the Hessian") {
    const auto [value, hvp_result] = hvp(vector_monomial, make_test_point(), tensor({1.0, 10.0}));
    CHECK(has_values(value, {108}));
    CHECK(close(hvp_result, tensor({1134.0, 828.0})));
    const auto [x_part, y_part] = hvp(monomial, make_scalars(2, 3), make_scalars(1, 10)).second;
    CHECK(close(x_part, tensor(1134.0)));
    CHECK(close(y_part, tensor(828.0)));
}

TEST_CASE("a direction vector that is also the evaluation point is treated as a constant") {
    const Tensor x = make_test_point();
    CHECK(has_values(hvp(vector_monomial, x, x).second, {432, 432}));
    CHECK(has_values(jvp(vector_polynomial, x, x).second, {36, 91, 12}));
    CHECK(has_values(vjp(square, x, x).second, {8, 18}));
}

TEST_CASE("a Jacobian has the axes of the result and then those of the input") {
    const Tensor expected = tensor({{12.0, 4.0}, {5.0, 27.0}, {3.0, 2.0}});
    CHECK(close(jacobian(vector_polynomial, make_test_point()), expected));
    CHECK(close(jacobian(vector_polynomial)(make_test_point()), expected));
    const auto [x_part, y_part] = jacobian(polynomial)(make_scalars(2, 3));
    CHECK(close(x_part, tensor({12.0, 5.0, 3.0})));
    CHECK(close(y_part, tensor({4.0, 27.0, 2.0})));

    Numbers permutation_matrix(36);
    for (std::size_t i = 0; i < 2; ++i) {
        for (std::size_t j = 0; j < 3; ++j) permutation_matrix[(j * 2 + i) * 6 + i * 3 + j] = 1;
    }
    CHECK(is_bitwise_equal(jacobian([](Arg m) { return transpose(m); }, ones({2, 3})),
                           make_tensor_from_values(permutation_matrix, {3, 2, 2, 3}, f32)));
}

TEST_CASE("batch_jacobian returns one Jacobian per row") {
    const auto by_row = [](Arg rows) { return transpose(polynomial(select(rows, 1, 0), select(rows, 1, 1))); };
    CHECK(close(batch_jacobian(by_row)(tensor({{2.0, 3.0}, {1.0, -1.0}})),
                tensor({{{12, 4}, {5, 27}, {3, 2}}, {{-2, 1}, {5, 3}, {-1, 1}}})));
    CHECK(close(batch_jacobian(square, make_test_point()), tensor({4, 6})));
    CHECK(
        close(batch_jacobian([](Arg t) { return stack({t, t * t}, 1); }, make_test_point()), tensor({{1, 4}, {1, 6}})));
}

TEST_CASE("a Hessian has the input's axes twice, or a block for each pair of inputs") {
    CHECK(close(hessian(vector_monomial)(make_test_point()), tensor({{54, 108}, {108, 72}})));
    CHECK(close(hessian([](Arg m) { return sum(m * m * m); }, tensor({{1.0}, {2.0}})),
                make_tensor_from_values({6, 0, 0, 12}, {2, 1, 2, 1})));

    const auto blocks =
        hessian([](Arg v, Arg s) { return sum(v * v) * s; }, std::array{make_test_point(), tensor({5.0})});
    CHECK(close(blocks[0][0], tensor({{10, 0}, {0, 10}})));
    CHECK(close(blocks[0][1], tensor({{4}, {6}})));
    CHECK(close(blocks[1][0], tensor({{4, 6}})));
    CHECK(close(blocks[1][1], tensor({{0}})));
}

TEST_CASE("the Hessian of least squares over Variables is twice the Gram matrix") {
    nn::Linear model = make_affine_layer();
    const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
    const auto loss = [&] { return sum(square(model(x))); };
    CHECK(close(hessian(loss, model.parameters()), tensor({{20, 28, 8}, {28, 40, 12}, {8, 12, 4}})));

    const Variable unused(zeros({2}));
    CHECK(close(hessian(loss, {unused, model.bias}), tensor({{0, 0, 0}, {0, 0, 0}, {0, 0, 4}})));
}

TEST_CASE("hessian, hvp and jvp call the function once, so random numbers are consistent") {
    int call_count = 0;
    Tensor noise;
    const auto noisy = [&](Arg x) {
        ++call_count;
        noise = randn({2}, f64);
        return sum(noise * x * x) / 2;
    };
    const Tensor x = make_test_point();
    const Tensor second_derivative = hessian(noisy, x);
    CHECK(close(second_derivative, diag(noise)));
    const Tensor hvp_result = hvp(noisy, x, x).second;
    CHECK(close(hvp_result, noise * x));
    const Tensor derivative = jvp(noisy, x, x).second;
    CHECK(close(derivative, sum(noise * x * x)));
    CHECK(call_count == 3);
}

TEST_CASE("every transform accepts a module as its function") {
    nn::Linear model = make_affine_layer();
    const Tensor x = make_test_point();
    CHECK(has_values(grad(model)(x), {2, -3}));
    CHECK(has_values(grad(make_affine_layer())(x), {2, -3}));
    CHECK(has_values(value_and_grad(static_cast<nn::Layer&>(model))(x).first, {-4}));
    CHECK(has_values(vjp(model, x, tensor({2.0})).second, {4, -6}));
    CHECK(has_values(jvp(model, x, x).second, {-5}));
    CHECK(has_values(hvp(model, x, x).second, {0, 0}));
    CHECK(close(jacobian(model)(x), tensor({{2, -3}})));
    CHECK(close(batch_jacobian(model)(stack({x, x})), tensor({{{2, -3}}, {{2, -3}}})));
    CHECK(close(hessian(model)(x), zeros({2, 2})));

    const auto derivative = grad(model);
    model.weight.assign(7);
    CHECK(has_values(derivative(x), {7, 7}));
}

TEST_CASE("grad accepts a stateful function") {
    const auto derivative = grad([call_count = 0](Arg x) mutable { return x * ++call_count; });
    CHECK(has_values(derivative(0.0), {1}));
    CHECK(has_values(derivative(0.0), {2}));
}

TEST_CASE("transforms nest") {
    const Tensor x = make_test_point();
    CHECK(close(jacobian(hessian(vector_monomial))(x), tensor({{{0, 54}, {54, 72}}, {{54, 72}, {72, 24}}})));
    const auto partial_derivative_x = [](Arg p) { return jvp(vector_monomial, p, tensor({1.0, 0.0})).second; };
    CHECK(has_values(jvp(partial_derivative_x, x, tensor({0.0, 1.0})).second, {108}));

    CHECK(gradcheck({.order = 2}, [](Arg p, Arg v) { return jvp(vector_polynomial, p, v).second; }, x, x));
    CHECK(gradcheck({.order = 2}, [](Arg p, Arg v) { return vjp(sin, p, v).second; }, x, x));
    CHECK(gradcheck([](Arg p, Arg v) { return hvp(vector_monomial, p, v).second; }, x, x));
    CHECK(gradcheck(batch_jacobian([](Arg rows) { return softmax(rows, 1); }), tensor({{0.1, 0.7}, {0.4, -1.0}})));
}

TEST_CASE("an open tape differentiates a transform with respect to what its function captures") {
    const Variable rate(tensor(3.0));
    const Variable position(tensor(0.5));
    Tape tape({.persistent = true});
    const Tensor by_input = hessian([&](Arg t) { return exp(rate * t); }, position);
    const Tensor by_variable = hessian([&] { return exp(rate * position); }, {position});
    for (const Tensor& second_derivative : {by_input, by_variable}) {
        CHECK(has_values(tape.gradient(second_derivative, rate), {(2 * 3 + 9 * 0.5) * std::exp(1.5)}));
    }
}

TEST_CASE("the derivative with respect to an unused argument is exactly zero") {
    const Tensor x = tensor({inf, 1.0});
    const auto constant = [](Arg) { return tensor(4.0); };
    const Tensor zero_gradient = zeros({2}, f64);
    CHECK(is_bitwise_equal(grad(constant)(x), zero_gradient));
    CHECK(is_bitwise_equal(vjp(constant, x, tensor(1.0)).second, zero_gradient));
    CHECK(is_bitwise_equal(jvp(constant, x, x).second, tensor(0.0)));
    CHECK(is_bitwise_equal(hvp(constant, x, x).second, zero_gradient));
    CHECK(is_bitwise_equal(jacobian(constant, x), zero_gradient));
    CHECK(is_bitwise_equal(hessian(constant, x), zeros({2, 2}, f64)));

    const auto first = [](Arg a, Arg) { return a * a; };
    CHECK(has_values(grad(first)(3.0, x)[1], {0, 0}));
    CHECK(has_values(jvp(first, make_scalars(3, 1), make_scalars(1, inf)).second, {6}));
    CHECK(has_values(hvp(first, make_scalars(3, 1), make_scalars(1, 1)).second[1], {0}));
}

TEST_CASE("transforms accept empty tensors, and tensors of minimum and maximum rank") {
    const Tensor empty = zeros({0, 2});
    const auto sum_of_squares = [](Arg x) { return sum(x * x); };
    CHECK(is_bitwise_equal(grad(sum_of_squares)(empty), empty));
    CHECK(is_bitwise_equal(vjp(sin, empty, empty).second, empty));
    CHECK(is_bitwise_equal(jvp(sum_of_squares, empty, empty).second, tensor(0.0F)));
    CHECK(is_bitwise_equal(hvp(sum_of_squares, empty, empty).second, empty));
    CHECK(is_bitwise_equal(jacobian(sum_of_squares, empty), empty));
    CHECK(is_bitwise_equal(jacobian([&](Arg x) { return x * empty; }, ones({2})), zeros({0, 2, 2})));
    CHECK(is_bitwise_equal(batch_jacobian(sin, empty), zeros({0, 2, 2})));
    CHECK(is_bitwise_equal(hessian(sum_of_squares, empty), zeros({0, 2, 0, 2})));

    const Tensor three = tensor(3.0);
    CHECK(is_bitwise_equal(jacobian(sum_of_squares, three), tensor(6.0)));
    CHECK(is_bitwise_equal(hessian(sum_of_squares, three), tensor(2.0)));
    CHECK(is_bitwise_equal(jvp([](Arg x) { return x; }, three, tensor(5.0)).second, tensor(5.0)));

    const Tensor max_rank_tensor = ones({1, 1, 1, 2, 1, 1, 1, 1});
    CHECK(is_bitwise_equal(jacobian(sum_of_squares, max_rank_tensor), 2 * max_rank_tensor));
}

TEST_CASE("jvp returns the dtype of the output, and vjp and jacobian that of the input") {
    const auto promote_to_f64 = [](Arg x) { return x * tensor(2.0); };
    CHECK(is_bitwise_equal(jvp(promote_to_f64, tensor(1.0F), tensor(3.0F)).second, tensor(6.0)));
    CHECK(is_bitwise_equal(vjp(promote_to_f64, tensor(1.0F), tensor(3.0)).second, tensor(6.0F)));
    CHECK(is_bitwise_equal(jacobian(promote_to_f64, tensor(1.0F)), tensor(2.0F)));
}

TEST_CASE("transforms throw for invalid shapes and dtypes") {
    const Tensor x = make_test_point();
    const Tensor three = ones({3});
    const Variable weight(x);
    CHECK(throws_error([&] { grad(sin)(x); }, "grad", {"one element", "(2)"}));
    CHECK(throws_error([&] { value_and_grad(sin)(x); }, "value_and_grad", {"one element", "(2)"}));
    CHECK(throws_error([&] { hvp(sin, x, x); }, "hvp", {"one element", "(2)"}));
    CHECK(throws_error([&] { hessian(sin, x); }, "hessian", {"one element", "(2)"}));
    CHECK(throws_error([&] { hessian([&] { return sin(weight); }, {weight}); }, "hessian", {"one element", "(2)"}));
    CHECK(throws_error([&] { hessian([&] { return sum(x); }, {}); }, "hessian", {"no Variables"}));

    CHECK(throws_error([&] { vjp(sin, x, three); }, "gradient", {"(2)", "(3)"}));
    CHECK(throws_error([&] { jvp(sin, x, three); }, "jvp", {"(2)", "(3)"}));
    CHECK(throws_error([&] { jvp(polynomial, make_scalars(2, 3), x); }, "jvp", {"2 inputs", "1 vector"}));
    CHECK(throws_error([&] { hvp(vector_monomial, x, three); }, "hvp", {"(2)", "(3)"}));
    CHECK(throws_error([&] { batch_jacobian(vector_polynomial, x); }, "batch_jacobian", {"(2)", "(3)"}));
    CHECK(throws_error([&] { batch_jacobian(sin, tensor(1.0)); }, "batch_jacobian", {"rows"}));

    CHECK(throws_error([&] { jacobian(sin, arange(3)); }, "jacobian", {"i64"}));
    CHECK(throws_error([&] { jacobian([](Arg t) { return argmax(t); }, x); }, "jacobian", {"i64"}));
    CHECK_THROWS_AS(jacobian(sin, Tensor()), Error);
}

TEST_CASE("the batched Jacobian of every op matches vjp") {
    for (const OpRow& row : op_table()) {
        const Tensors inputs = row.sample(small_sizes, f64);
        const Tensor result = row.function(inputs);
        if (!row.has_gradient || !is_floating(result.dtype())) continue;
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            if (!is_floating(inputs[i].dtype())) continue;
            INFO(row.name, ", input ", i);
            const auto f = [&](Arg x) {
                Tensors arguments = inputs;
                arguments[i] = x;
                return row.function(arguments);
            };
            const Tensor v = Sampler(1).uniform(result.shape());
            const Tensor matrix = reshape(jacobian(f, inputs[i]), {result.numel(), inputs[i].numel()});
            CHECK(close(matmul(flatten(v), matrix), flatten(vjp(f, inputs[i], v).second), 1e-12));
        }
    }
}

TEST_CASE("jacobian batches any number of backward passes, through either matmul operand") {
    for (const Index size : {3, 257, 300}) {
        const Tensor a = Sampler(1).uniform({size, 4});
        const Tensor x = Sampler(2).uniform({4, 1});
        const auto compute_jacobian_matrix = [&](auto f) { return reshape(jacobian(f, x), {size, 4}); };
        CHECK(close(compute_jacobian_matrix([&](Arg t) { return matmul(a, t); }), a, 1e-15));
        CHECK(close(compute_jacobian_matrix([&](Arg t) { return linear(transpose(t), a); }), a, 1e-15));
        CHECK(close(compute_jacobian_matrix([&](Arg t) { return linear(a, transpose(t)); }), a, 1e-15));
        const auto half_square = [&](Arg t) { return sum(square(matmul(a, t))) / 2; };
        CHECK(close(reshape(hessian(half_square, x), {4, 4}), matmul(transpose(a), a), 1e-12));
    }
}

}  // namespace
}  // namespace xg::test
