// The op table's rows for elementwise ops and optimizer updates.
#include "autodiff/ops/rows.hpp"

#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

namespace xg::test::op_rows {
namespace {

/// An elementwise op of two operands, each of which is broadcast.
template <class Parameter>
OpRow binary(const char* name, Tensor (*f)(const Parameter&, const Parameter&), Domain first = Domain::real,
             Domain second = Domain::real) {
    return OpRow{name, [f](const Tensors& in) { return f(in[0], in[1]); }, {{"a1c", first}, {"bc", second}}}
        .with_invalid_shapes({{2, 3}, {4}});
}

// clang-format off

Rows make_arithmetic_rows() {
    return {
        binary("add", add),
        binary("sub", sub),
        binary("mul", mul),
        binary("div", div, Domain::real, Domain::positive),
        binary("pow", pow, Domain::positive),
        row("add.number", [](Arg x) { return x + 2; }),
        row("sub.from_number", [](Arg x) { return 1.5 - x; }),
        row("mul.self", [](Arg x) { return x * x; }),
        row("div.of_number", [](Arg x) { return 3 / x; }, positive()),
        row("pow.0", [](Arg x) { return pow(x, 0); }),
        row("pow.1", [](Arg x) { return pow(x, 1); }),
        row("pow.2", [](Arg x) { return pow(x, 2); }),
        row("pow.3", [](Arg x) { return pow(x, 3); }),
        row("pow.4", [](Arg x) { return pow(x, 4); }),
        row("pow.5", [](Arg x) { return pow(x, 5); }),
        row("pow.half", [](Arg x) { return pow(x, 0.5); }, positive()),
        row("pow.minus_half", [](Arg x) { return pow(x, -0.5); }, positive()),
        row("pow.minus_one", [](Arg x) { return pow(x, -1.0); }, positive()),
        row("pow.of_number", [](Arg x) { return pow(1.5, x); }),
        row("neg", neg),
        row("square", square),
        row("reciprocal", reciprocal, positive()),
        row("sqrt", sqrt, positive()),
        row("rsqrt", rsqrt, positive()),
    };
}

Rows make_piecewise_rows() {
    return {
        row("abs", abs),
        row("sign", sign),
        row("floor", floor),
        row("ceil", ceil),
        binary("maximum", maximum),
        binary("minimum", minimum),
        row("clamp_min", [](Arg x, Arg low) { return clamp_min(x, low); }, real(), real("c"))
            .with_invalid_shapes({{2, 3}, {4}}),
        row("clamp_max", [](Arg x, Arg high) { return clamp_max(x, high); }, real(), real("c"))
            .with_invalid_shapes({{2, 3}, {4}}),
        row("clamp", [](Arg x, Arg low, Arg high) { return clamp(x, low, high + 1); },
            real(), fraction("c"), fraction("b1"))
            .with_invalid_shapes({{2, 3}, {4}, {}}).with_invalid_shapes({{2, 3}, {}, {4}}),
        row("clamp.numbers", [](Arg x) { return clamp(x, -0.7, 0.9); }),
        row("where", [](Arg c, Arg x, Arg y) { return where(c, x, y); }, mask("bc"), real("a1c"), real("b1"))
            .with_invalid_shapes({{2, 3}, {4}, {}}).with_invalid_shapes({{2, 1}, {3}, {4}}),
        row("to.f64", [](Arg x) { return x.to(f64); }),
        row("to.i64", [](Arg x) { return x.to(i64); }),
        row("to.boolean", [](Arg x) { return x.to(boolean); }),
        row("detach", detach).without_gradient(),
    };
}

Rows make_analytic_rows() {
    return {
        row("exp", exp),
        row("expm1", expm1),
        row("log", log, positive()),
        row("log1p", log1p, positive()),
        row("sin", sin),
        row("cos", cos),
        row("tan", tan, fraction()),
        row("asin", asin, fraction()),
        row("acos", acos, fraction()),
        row("atan", atan),
        binary("atan2", atan2),
        row("sinh", sinh),
        row("cosh", cosh),
        row("tanh", tanh),
        row("tanh.slope", [](Arg x) { return vjp([](Arg t) { return tanh(t); }, x, x).second; }, real("ab"))
            .floats_only(),
        row("erf", erf),
        row("erfc", erfc),
        row("lgamma", lgamma, positive("ab")),
        row("digamma", digamma, positive("ab")),
        row("digamma.negative", [](Arg x) { return digamma(x - 2); }, fraction("ab")),
        row("polygamma", [](Arg x) { return polygamma(2, x); }, positive("ab")),
    };
}

Rows make_neural_rows() {
    return {
        row("relu", relu),
        row("sigmoid", sigmoid),
        row("silu", silu),
        row("leaky_relu", [](Arg x) { return leaky_relu(x, 0.25); }).floats_only(),
        row("huber", [](Arg x) { return huber(x, 0.7); }).floats_only(),
        row("logsigmoid", logsigmoid),
        row("elu", [](Arg x) { return elu(x, 0.75); }),
        row("softplus", [](Arg x) { return softplus(x); }),
        row("softplus.options", [](Arg x) { return softplus(x, {.beta = 2, .threshold = 1.3}); }),
        binary("squared_error", squared_error),
        row("normal_gate", normal_gate),
        binary("logistic_loss", logistic_loss, Domain::real, Domain::fraction),
        row("masked_scale", [](Arg x, Arg keep) { return masked_scale(x, keep, 1.25); }, real(), mask())
            .with_invalid_shapes({{2, 3}, {4}}),
    };
}

Rows make_logic_rows() {
    return {
        binary("eq", eq),
        binary("ne", ne),
        binary("lt", lt),
        binary("le", le),
        binary("gt", gt),
        binary("ge", ge),
        binary("logical_and", logical_and, Domain::mask),
        binary("logical_or", logical_or, Domain::mask, Domain::mask),
        binary("logical_xor", logical_xor, Domain::mask),
        row("logical_not", logical_not),
        row("logical_not.operators", [](Arg p, Arg q) { return ~(p & q) & (p | q); }, mask(), mask("c")),
        row("isnan", [](Arg x) { return isnan(sqrt(x)); }),
        row("isinf", [](Arg x) { return isinf(1 / floor(x)); }),
        row("isfinite", [](Arg x) { return isfinite(log(floor(x))); }),
        row("isclose", [](Arg x, Arg y) { return isclose(x, y, {.rtol = 0.3, .atol = 0.55}); }, real(), real("c"))
            .with_invalid_shapes({{2, 3}, {4}}),
    };
}

// clang-format on

Tensor run_sgd(Arg initial_weight, Arg gradient, double momentum) {
    const Variable weight(initial_weight);
    const Variable velocity(zeros_like(initial_weight));
    const SgdStep step({.lr = 0.1, .momentum = momentum, .weight_decay = 0.2}, initial_weight.dtype());
    step(weight, velocity, gradient);
    step(weight, velocity, gradient);
    return weight;
}

Tensor run_adam(Arg initial_weight, Arg gradient) {
    const Variable weight(initial_weight);
    const AdamStep step({.lr = 0.1, .beta1 = 0.9, .beta2 = 0.999, .eps = 0.5}, initial_weight.dtype());
    step(weight, Variable(zeros_like(initial_weight)), Variable(zeros_like(initial_weight)), gradient);
    return weight;
}

/// The second step uses a tenth of the gradient, so the mean square falls below its maximum.
Tensor run_amsgrad(Arg initial_weight, Arg gradient) {
    const Variable weight(initial_weight), mean(zeros_like(initial_weight)), square(zeros_like(initial_weight)),
        max_mean_square(zeros_like(initial_weight));
    for (const Index step : {1, 2}) {
        AdamStep({.lr = 0.1, .beta1 = 0.9, .beta2 = 0.5, .eps = 0.5, .step = step}, initial_weight.dtype())(
            weight, mean, square, max_mean_square, step == 1 ? gradient : gradient / 10);
    }
    return weight;
}

Tensor run_rmsprop(Arg initial_weight, Arg gradient, bool centered, double momentum) {
    const Variable weight(initial_weight), square(zeros_like(initial_weight)), velocity(zeros_like(initial_weight));
    const Variable mean = centered ? Variable(zeros_like(initial_weight)) : Variable();
    const RmsStep step({.lr = 0.1, .kept = 0.75, .added = 0.25, .eps = 0.5, .weight_decay = 0.2, .momentum = momentum},
                       initial_weight.dtype());
    step(weight, square, mean, velocity, gradient);
    step(weight, square, mean, velocity, gradient);
    return weight;
}

Rows make_update_rows() {
    const auto update = [](const char* name, Tensor (*f)(Arg, Arg)) {
        return row(name, f, real(), real()).without_gradient().floats_only().with_invalid_shapes({{2, 3}, {3}});
    };
    return {
        update("update.sgd", [](Arg w, Arg g) { return run_sgd(w, g, 0); }),
        update("update.momentum", [](Arg w, Arg g) { return run_sgd(w, g, 0.9); }),
        update("update.adam", run_adam),
        update("update.amsgrad", run_amsgrad),
        update("update.rms", [](Arg w, Arg g) { return run_rmsprop(w, g, false, 0); }),
        update("update.rms_momentum", [](Arg w, Arg g) { return run_rmsprop(w, g, false, 0.9); }),
        update("update.centered", [](Arg w, Arg g) { return run_rmsprop(w, g, true, 0); }),
        update("update.centered_momentum", [](Arg w, Arg g) { return run_rmsprop(w, g, true, 0.9); }),
    };
}

}  // namespace

Rows make_elementwise_rows() {
    return concatenate_rows({make_arithmetic_rows, make_piecewise_rows, make_analytic_rows, make_neural_rows,
                             make_logic_rows, make_update_rows});
}

}  // namespace xg::test::op_rows
