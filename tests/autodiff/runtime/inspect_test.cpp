// Tape listings, DetectAnomaly and Profile.
#include "autodiff/ops/table.hpp"
#include "support/checks.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/checkpoint.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/losses.hpp>

#include <map>
#include <thread>

namespace xg::test {
namespace {

auto make_doubling_op(std::string name) {
    return custom_op(std::move(name), [](Arg x) { return x * 2; }, [](Arg g, Arg, Arg) { return g * 2; });
}

TEST_CASE("a tape lists its values in order, each with its operands") {
    const Tensor x = ones({4, 3});
    const Variable weight(ones({3, 2}));
    Tape tape;
    const Tensor hidden = matmul(x, weight);
    const Tensor loss = sum(hidden * hidden);
    CHECK(text(tape) ==
          "%0 = variable : (3, 2)\n"
          "%1 = read %0 : f32 (3, 2)\n"
          "%2 = input : (4, 3)\n"
          "%3 = matmul %2 %1 : f32 (4, 2)\n"
          "%4 = mul %3 %3 : f32 (4, 2)\n"
          "%5 = sum %4 : f32 ()\n");
    tape.gradient(loss, weight);
    CHECK(text(tape).empty());
}

TEST_CASE("a tape lists a custom op or a checkpoint as one line") {
    const Tensor x = ones({2});
    const Tape tape;
    checkpoint([](Arg t) { return sin(t + 1) * 2; }, make_doubling_op("twice")(x));
    CHECK(text(tape) == "%0 = input\n%1 = twice %0 : f32 (2)\n%2 = checkpoint %1 : f32 (2)\n");
}

TEST_CASE("a tape can be listed after its backward pass throws") {
    const Tensor x = tensor(0.0);
    Tape tape;
    const Tensor y = make_doubling_op("twice")(sqrt(x));
    const DetectAnomaly detect;
    CHECK(throws_error([&] { tape.gradient(y, x); }, "DetectAnomaly"));
    CHECK(text(tape) == "%0 = input : ()\n%1 = sqrt %0 : f64 ()\n%2 = custom %1 : f64 ()\n");
}

TEST_CASE("to_dot emits one node per value, and escapes names") {
    const Tensor x = ones({2});
    const Tape tape;
    make_doubling_op("a \"b\"\n&lt; \\N\\")(exp(x));
    CHECK(tape.to_dot() == R"dot(digraph tape {
  v0 [label="input\n(2)", shape=box];
  v1 [label="exp\nf32 (2)"];
  v0 -> v1;
  v2 [label="a \"b\"\n&amp;lt; \\N\\\nf32 (2)"];
  v1 -> v2;
}
)dot");
}

CheckResult detects_anomaly(const std::function<void()>& action, const std::vector<std::string>& fragments) {
    const DetectAnomaly detect;
    return throws_error(action, "DetectAnomaly", fragments);
}

TEST_CASE("DetectAnomaly names the first op that produces a NaN or an infinity") {
    const Tensor x = tensor({1.0, -1.0});
    CHECK(detects_anomaly([&] { sum(exp(log(x))); }, {": log produced NaN", "(2)"}));
    CHECK(detects_anomaly([&] { x / zeros({3, 1}); }, {": div produced an infinity", "(2) and (3, 1)"}));
    CHECK(detects_anomaly([&] { tensor(inf) * 0; }, {": mul produced NaN"}));
    CHECK(detects_anomaly([&] { matmul(full({2}, 1e30), full({2}, 1e30)); }, {": matmul produced an infinity"}));
    CHECK(detects_anomaly([&] { compile([](Arg t) { return sqrt(t) + 1; })(x); }, {": sqrt produced NaN"}));
    CHECK(has_values(log(x), {0, nan}));
}

TEST_CASE("DetectAnomaly reports an exp masked by where, in the forward and backward passes") {
    const auto masked_exp = [](Arg x) { return sum(where(x <= 10, exp(x), 1)); };
    const Tensor x = tensor({1.0F, 100.0F});
    CHECK(detects_anomaly([&] { grad(masked_exp)(x); }, {": exp produced an infinity"}));
    Tape tape;
    const Tensor y = masked_exp(x);
    CHECK(detects_anomaly([&] { tape.gradient(y, x); }, {"the gradient of exp", "NaN"}));
}

TEST_CASE("DetectAnomaly names the derivative rule, also inside a checkpoint") {
    CHECK(detects_anomaly([] { grad(sqrt)(0.0); }, {"the gradient of sqrt", "an infinity"}));
    CHECK(detects_anomaly([] { grad([](Arg x) { return checkpoint(asin, x); })(1.0); }, {"the gradient of asin"}));
    CHECK(detects_anomaly([] { log(tensor(0.0)); }, {": log produced"}));
}

TEST_CASE("DetectAnomaly checks the results and gradients of custom ops") {
    const auto nan_forward_op =
        custom_op("user_op", [](Arg x) { return tensor(x.item() * nan); }, [](Arg g, Arg, Arg) { return g; });
    CHECK(detects_anomaly([&] { nan_forward_op(tensor(1.0)); }, {": user_op produced NaN"}));
    CHECK(detects_anomaly([&] { grad(nan_forward_op)(1.0); }, {": user_op produced NaN"}));
    const auto infinite_backward_op = custom_op("user_op", sin, [](Arg g, Arg, Arg) { return tensor(g.item() * inf); });
    CHECK(detects_anomaly([&] { grad(infinite_backward_op)(1.0); }, {"the gradient of user_op", "an infinity"}));
}

TEST_CASE("DetectAnomaly reports an in-place update that overflows") {
    const Variable weight(ones({3}));
    CHECK(detects_anomaly([&] { SgdStep({.lr = 1e30}, f32)(weight, {}, full({3}, 1e30)); },
                          {"update produced an infinity"}));
}

TEST_CASE("DetectAnomaly reports nothing for any op at regular points") {
    for (const OpRow& row : op_table()) {
        const bool has_non_finite_inputs = row.get_function_name() == "isnan" || row.get_function_name() == "isinf" ||
                                           row.get_function_name() == "isfinite";
        if (has_non_finite_inputs) continue;
        CAPTURE(row.name);
        const Tensors inputs = row.sample(small_sizes, f32);
        const Tensors expected = row.value_and_gradients(inputs);
        const DetectAnomaly detect;
        CHECK(is_bitwise_equal(row.value_and_gradients(inputs).back(), expected.back()));
    }
}

TEST_CASE("DetectAnomaly reports nothing at singular points that ops handle, up to second order") {
    using Function = std::function<Tensor(Arg)>;
    const auto has_no_anomaly = [](const Function& f, const Nested& point) -> CheckResult {
        const DetectAnomaly detect;
        try {
            hessian([&](Arg x) { return sum(f(x)); }, tensor(point, f32));
        } catch (const Error& error) {
            return {error.what()};
        }
        return {};
    };
    for (const double p : {2.0, 1.0, 0.0, 0.5, 3.0, -1.0, inf}) {
        CHECK_MESSAGE(has_no_anomaly([=](Arg x) { return norm(x, p); }, {0, 0}), "order ", p);
    }
    CHECK(has_no_anomaly([](Arg x) { return stddev(x); }, {1, 1, 1}));
    CHECK(has_no_anomaly([](Arg x) { return pow(x, tensor({0.0F, 1.0F, 2.0F})); }, {0, 0, 0}));
    CHECK(has_no_anomaly([](Arg x) { return pow(0, x); }, {1, 2}));
    CHECK(has_no_anomaly([](Arg x) { return prod(x); }, {0, 0, 3}));
    CHECK(has_no_anomaly([](Arg x) { return atan2(x, x) + abs(x) + relu(x) + maximum(x, x) + amax(x); }, {0, 0}));
    CHECK(has_no_anomaly([](Arg x) { return sigmoid(x) + tanh(x) + logsigmoid(x) + erf(x) + elu(x); }, {-200, 200}));
    CHECK(has_no_anomaly([](Arg x) { return softplus(x, {.beta = 10}) + logistic_loss(x, zeros({2})); }, {-200, 200}));
    CHECK(has_no_anomaly([](Arg x) { return logsumexp(x, 1); }, {{1000, 1000}, {-inf, 1}, {-inf, -inf}}));
    CHECK(has_no_anomaly([](Arg x) { return square(softmax(x, 0)); }, {1000, 0, -inf}));
    CHECK(has_no_anomaly([](Arg x) { return nn::cross_entropy(x, tensor({1})); }, {{1000, 0, -inf}}));
    CHECK(has_no_anomaly([](Arg x) { return nn::dropout(x, 1, true); }, {1, 2}));

    const DetectAnomaly detect;
    const Tensor non_finite = tensor({inf, -inf, nan, 1.0});
    CHECK(has_values(isclose(non_finite, non_finite, {.rtol = 0}), {1, 1, 0, 1}));
    CHECK(has_values(exp(non_finite) + 1, {inf, 1, nan, 3.718282}));
}

std::map<std::string, Index> get_call_counts(const Profile& profile) {
    std::map<std::string, Index> calls;
    for (const Profile::Row& row : profile.rows()) calls[row.op] = row.calls;
    return calls;
}

TEST_CASE("Profile counts kernel calls per op, and reports backward time separately") {
    const Tensor x = tensor(1.0);
    const Profile profile;
    grad([](Arg t) { return sin(sin(t)); })(x);
    CHECK(get_call_counts(profile) == std::map<std::string, Index>{{"sin", 2}, {"cos", 2}, {"mul", 2}});

    const std::vector<Profile::Row> rows = profile.rows();
    CHECK(std::ranges::is_sorted(rows, std::greater(), &Profile::Row::seconds));
    for (const Profile::Row& row : rows) CHECK(row.backward_seconds == (row.op == "sin" ? 0 : row.seconds));

    std::istringstream table(text(profile));
    std::string op;
    std::getline(table, op);
    CHECK(op.ends_with("backward ms"));
    for (const Profile::Row& row : rows) {
        Index calls = 0;
        (table >> op >> calls).ignore(100, '\n');
        CHECK(text(op, ' ', calls) == text(row.op, " 2"));
    }
}

TEST_CASE("Profile includes compiled functions, and excludes other threads") {
    const Tensor x = ones({3});
    auto compiled = compile([](Arg t) { return exp(cos(t)); });
    for (int call = 0; call < 3; ++call) compiled(x);
    const Profile profile;
    compiled(x);
    std::thread([&] { sin(x); }).join();
    CHECK(get_call_counts(profile) == std::map<std::string, Index>{{"cos", 1}, {"exp", 1}});
}

TEST_CASE("DetectAnomaly and Profile nest, and can be destroyed in any order") {
    const Tensor x = tensor(-1.0);
    auto detect = std::make_unique<DetectAnomaly>();
    auto profile = std::make_unique<Profile>();
    CHECK(throws_error([&] { log(x); }, "DetectAnomaly"));
    detect.reset();
    CHECK(has_values(log(x), {nan}));
    CHECK(get_call_counts(*profile)["log"] == 2);
    profile.reset();
    CHECK(has_values(log(x), {nan}));
}

}  // namespace
}  // namespace xg::test
