// The accuracy of reductions along long axes and at extreme scales. The references are textbook formulas in f64, whose
// range and precision are ample for f32 inputs.
#include "support/accuracy.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/inspect.hpp>
#include <xgrad/autodiff/transforms/custom_op.hpp>
#include <xgrad/autodiff/transforms/derivatives.hpp>

namespace xg::test {
namespace {

using ReduceFunction = std::function<Tensor(Arg, Index)>;

struct ReductionCase {
    std::string name;
    ReduceFunction function;
    ReduceFunction reference;
    /// Scaling the input by `s` scales the result by `s^degree`.
    int degree = 1;
};

Tensor compute_textbook_variance(Arg x, Index axis) {
    return sum(square(x - sum(x, axis, true) / x.size(axis)), axis) / (x.size(axis) - 1);
}

std::vector<ReductionCase> make_homogeneous_cases() {
    std::vector<ReductionCase> cases{
        {"var", [](Arg x, Index axis) { return var(x, axis); }, compute_textbook_variance, 2},
        {"stddev", [](Arg x, Index axis) { return stddev(x, axis); },
         [](Arg x, Index axis) { return sqrt(compute_textbook_variance(x, axis)); }},
        {"norm inf", [](Arg x, Index axis) { return norm(x, inf, axis); },
         [](Arg x, Index axis) { return amax(abs(x), axis); }}};
    for (const double p : {2.0, 1.0, 0.5, 1.5, 3.0, 6.0, -1.0, -2.0}) {
        cases.push_back({text("norm ", p), [p](Arg x, Index axis) { return norm(x, p, axis); },
                         [p](Arg x, Index axis) { return pow(sum(pow(abs(x), p), axis), 1 / p); }});
    }
    return cases;
}

/// `function(x, axis)`, and the gradient of its sum times `weight`.
Tensors evaluate_reduction(const ReduceFunction& function, Arg x, Index axis, double weight = 1) {
    Tape tape;
    const Tensor result = function(x, axis);
    return {result, tape.gradient({.upstream = full_like(result, weight)}, result, x)};
}

bool is_normal_in_f32(Arg x) {
    const double magnitude = amax(abs(x)).item();
    return magnitude > std::numeric_limits<float>::min() && magnitude < std::numeric_limits<float>::max();
}

void check_against_f64(const ReductionCase& reduction, Arg x, Index axis, double tolerance = 3e-6) {
    INFO(text(reduction.name, " of ", x.shape(), " along axis ", axis));
    const Tensors expected = evaluate_reduction(reduction.reference, x.to(f64), axis);
    if (!is_normal_in_f32(expected[0])) return;
    const Tensors actual = evaluate_reduction(reduction.function, x, axis);
    CHECK(is_relatively_close(actual[0], expected[0], tolerance));
    if (is_normal_in_f32(expected[1])) CHECK(is_relatively_close(actual[1], expected[1], tolerance));
}

TEST_CASE("variances and norms match f64 at every scale of f32") {
    const Tensor unit_values = Sampler(1).uniform({37, 3}, f64, -0.5, 1);
    for (const ReductionCase& reduction : make_homogeneous_cases()) {
        for (const double scale : {1e-35, 1e-30, 1e-22, 1e-18, 1e-12, 1.0, 1e12, 2e19, 1e25, 1e36, 3e38}) {
            CAPTURE(scale);
            for (const Index axis : {0, 1}) check_against_f64(reduction, (unit_values * scale).to(f32), axis);
        }
    }
}

TEST_CASE("variances and norms scale with their input over the range of f64") {
    const Tensor x = Sampler(2).uniform({37}, f64, -0.5, 1);
    for (const ReductionCase& reduction : make_homogeneous_cases()) {
        const Tensors expected = evaluate_reduction(reduction.reference, x, 0);
        for (const double result_scale : {0x1p-1000, 0x1p-600, 0x1p-330, 0x1p350, 0x1p600, 0x1p1010}) {
            INFO(text(reduction.name, " at ", result_scale));
            const double scale = std::pow(result_scale, 1.0 / reduction.degree);
            const Tensors actual = evaluate_reduction(reduction.function, x * scale, 0);
            CHECK(is_relatively_close(actual[0], expected[0] * result_scale, 1e-13));
            CHECK(is_relatively_close(actual[1], expected[1] * (result_scale / scale), 1e-13));
        }
    }
}

TEST_CASE("reductions match f64 along long axes") {
    std::vector<ReductionCase> cases = make_homogeneous_cases();
    const auto add_case = [&](const char* name, const ReduceFunction& function) {
        cases.push_back({name, function, function});
    };
    add_case("sum", [](Arg x, Index axis) { return sum(x, axis); });
    add_case("mean", [](Arg x, Index axis) { return mean(x, axis); });
    add_case("sum of all", [](Arg x, Index) { return sum(x); });
    add_case("dot", [](Arg x, Index) { return dot(flatten(x), flatten(x)); });
    add_case("amin", [](Arg x, Index axis) { return amin(x, axis); });
    add_case("logsumexp", [](Arg x, Index axis) { return logsumexp(x, axis); });
    add_case("softmax", [](Arg x, Index axis) { return softmax(x, axis) * detach(x); });
    add_case("log_softmax", [](Arg x, Index axis) { return log_softmax(x, axis) * pow(detach(x), 4); });
    add_case("broadcasting", [](Arg x, Index axis) { return narrow(x, axis, 0, 1) * detach(x); });
    const Tensor values = Sampler(3).uniform({3 * 50'000}, f32, 0.5, 1.5);
    for (const ReductionCase& reduction : cases) {
        check_against_f64(reduction, reshape(values, {3, -1}), 1);
        check_against_f64(reduction, reshape(values, {-1, 3}), 0);
    }
}

TEST_CASE("a long sum may overflow or underflow where the variance or norm does not") {
    const Tensor unit_values = Sampler(4).uniform({20'000}, f64, 0, 1);
    for (const ReductionCase& reduction : make_homogeneous_cases()) {
        for (const double scale : {1e-37, 1e-18, 1e19, 3e38}) {
            CAPTURE(scale);
            check_against_f64(reduction, ((1 + unit_values) * (scale / 2)).to(f32), 0);
        }
    }
}

TEST_CASE("var and stddev don't cancel when the mean is millions of standard deviations from zero") {
    const Tensor x = (floor(Sampler(5).uniform({3000, 2}, f64, 0, 3)) + 12'345'678).to(f32);
    for (const ReductionCase& reduction : make_homogeneous_cases()) check_against_f64(reduction, x, 0);
    for (const double value : {0.1, 1.1e6, 1.3e30, 3.3e38}) {
        CAPTURE(value);
        CHECK(has_values(stddev(full({1001}, value)), {0}, 0));
        CHECK(has_values(var(full({1001}, value)), {0}, 0));
    }
}

TEST_CASE("norm and stddev match their closed forms where powers overflow") {
    CHECK(is_relatively_close(stddev(tensor({1e20, 2e20, 4e20}, f32)), Numbers{1e20 * std::sqrt(7.0 / 3)}, 1e-6));
    CHECK(is_relatively_close(stddev(tensor({3e38, 3e38, 3e38, -3e38}, f32)), Numbers{3e38}, 1e-6));
    CHECK(has_values(norm(tensor({7, -7, 1}, f32), 500), {7 * std::pow(2, 1.0 / 500)}));
    CHECK(has_values(norm(tensor({0x3p-140, 0x4p-140}, f32)).to(f64) * 0x1p140, {5}, 0));

    const Tensor rows = tensor({{3e30, 4e30}, {3e-30, 4e-30}, {3.0, 4.0}, {0.0, 0.0}}, f32);
    CHECK(has_values(norm(rows, 2, 1) / tensor({1e30, 1e-30, 1.0, 1.0}), {5, 5, 5, 0}));
}

TEST_CASE("means, variances and norms propagate infinities and NaN") {
    for (const double p : {2.0, 3.0, 0.5}) {
        CHECK(has_values(norm(tensor({{inf, 1.0}, {nan, 1.0}, {inf, nan}}, f32), p, 1), {inf, nan, nan}));
        CHECK(has_values(norm(zeros({2, 0}), p, 1), {0, 0}));
    }
    CHECK(has_values(norm(tensor({{inf, 2.0}, {0.0, 2.0}}, f32), -2, 1), {2, 0}));
    CHECK(has_values(mean(tensor({{inf, 1.0}, {nan, 1.0}, {inf, -inf}}, f32), 1), {inf, nan, nan}));
    CHECK(has_values(var(tensor({{inf, 1.0}, {3e38, -3e38}}, f32), 1), {nan, inf}));
    CHECK(has_values(stack({var(ones({1})), stddev(ones({0})), mean(ones({0}))}), {nan, nan, nan}));
    CHECK(has_values(grad([](Arg x) { return norm(x); })(full({2}, 3e38)), {nan, nan}));
}

TEST_CASE("the gradient of a norm is accurate when the upstream gradient has an extreme scale too") {
    const ReduceFunction compute_norm = [](Arg x, Index) { return norm(x); };
    for (const double scale : {1e-30, 1e30}) {
        for (const double weight : {1e-30, 1e30}) {
            const Tensor gradient = evaluate_reduction(compute_norm, tensor({3 * scale, 4 * scale}, f32), 0, weight)[1];
            CHECK(is_relatively_close(gradient, Numbers{0.6 * weight, 0.8 * weight}, 1e-6));
        }
    }
}

TEST_CASE("the derivatives of norm and atan2 match their closed forms at extreme scales") {
    for (const double scale : {1e-30, 1e30}) {
        const Tensor point = tensor({3 * scale, 4 * scale}, f32);
        const DetectAnomaly detect;
        CHECK(has_values(hessian([](Arg x) { return norm(x); }, point).to(f64) * scale * 125, {16, -12, -12, 9}));
        const auto compute_angle = [](Arg x) { return atan2(select(x, 0, 0), select(x, 0, 1)); };
        CHECK(has_values(grad(compute_angle)(point).to(f64) * scale * 25, {4, -3}));
    }
}

TEST_CASE("variances and norms are bitwise identical eagerly, compiled and frozen at every scale") {
    const Tensor unit_values = Sampler(6).uniform({5, 3}, f64, -0.5, 1);
    for (const ReductionCase& reduction : make_homogeneous_cases()) {
        const auto evaluate = [&](Arg x) { return evaluate_reduction(reduction.function, x, 0); };
        const auto compiled = compile(evaluate);
        auto frozen = freeze([&](Arg x) { return reduction.function(x, 0); }, unit_values.to(f32));
        for (const double scale : {1.0, 0.0, 1e-40, 1e-20, 0x1p-40, 0x1p-37, 0x1p38, 0x1p41, 1e20, 3e38}) {
            INFO(text(reduction.name, " at ", scale));
            const Tensor x = (unit_values * scale).to(f32);
            const Tensors expected = evaluate(x);
            CHECK(is_bitwise_equal(compiled(x), expected));
            CHECK(is_bitwise_equal(frozen(x), expected[0]));
        }
        CHECK(compiled.stats().plans == 1);
    }
}

TEST_CASE("a custom op whose backward function calls norm has a second derivative") {
    const auto half_square = custom_op(
        "half_square", [](Arg x) { return x * x / 2; }, [](Arg upstream, Arg, Arg x) { return upstream * norm(x); });
    CHECK(has_values(grad(grad(half_square))(3.0), {1}));
}

TEST_CASE("prod and logsumexp match f64 along a long axis and at extreme scales") {
    const ReduceFunction compute_prod = [](Arg x, Index axis) { return prod(x, axis); };
    // Each factor adds a rounding error, whatever the order of multiplication.
    check_against_f64({"prod", compute_prod, compute_prod}, Sampler(7).uniform({10'000}, f32, 0.95, 1.05), 0, 3e-5);
    const ReduceFunction compute_logsumexp = [](Arg x, Index axis) { return logsumexp(x, axis); };
    for (const double scale : {1e-30, 1e4, 1e30, 3e38})
        check_against_f64({"logsumexp", compute_logsumexp, compute_logsumexp},
                          Sampler(8).uniform({99}, f32, -scale, scale), 0);
}

}  // namespace
}  // namespace xg::test
