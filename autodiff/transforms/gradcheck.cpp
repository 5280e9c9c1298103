// Checks each order of derivative in turn, and formats the report.
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>
#include <xgrad/autodiff/runtime/variable_override.hpp>
#include <xgrad/autodiff/transforms/finite_difference.hpp>

#include <cmath>
#include <sstream>

namespace xg {
namespace detail {
namespace {

using Values = FiniteDifferenceCheck::Values;

/// A pure function and the point at which it is checked. Floating-point inputs are f64.
struct Target {
    std::function<Tensor(const Tensors&)> function;
    Tensors point;
    std::vector<std::string> input_names;
};

/// The gradients of `sum(weights * target.function(point))` with respect to the floating-point inputs.
Tensors compute_vjp(const Target& target, const Tensors& point, const Tensor& weights) {
    Tensors arguments;
    Tensors sources;
    for (const Tensor& input : point) {
        arguments.push_back(pass_through(input));
        if (is_floating(input.dtype())) sources.push_back(arguments.back());
    }
    Tape tape;
    const Tensor result = target.function(arguments);
    return tape.gradient({.upstream = weights, .allow_unused = true}, result, sources);
}

/// The target for the next order. Its function concatenates all gradients, and takes `weights` as an extra input.
Target make_gradient_target(const Target& target, const Tensor& weights) {
    Target next = target;
    next.point.push_back(weights);
    next.input_names.emplace_back("the upstream gradient");
    next.function = [target](Tensors point) {
        const Tensor upstream = point.back();
        point.pop_back();
        Tensors gradients = compute_vjp(target, point, upstream);
        for (Tensor& gradient : gradients) gradient = flatten(gradient);
        return cat(gradients);
    };
    return next;
}

Shape unravel_index(Index index, const Shape& shape) {
    Shape element = shape;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
        element[axis] = index % shape[axis];
        index /= shape[axis];
    }
    return element;
}

void print_finding(std::ostream& out, const GradcheckReport::Finding& finding) {
    out << "order " << finding.order << ", " << finding.input << ", element " << finding.element << ": analytic "
        << finding.analytic << ", numeric " << finding.numeric;
}

class GradientChecker {
public:
    GradientChecker(const GradcheckOptions& options, const GradcheckProblem& problem)
        : options_(options), problem_(problem) {
        message_.imbue(std::locale::classic());
        message_.precision(10);
        for (const auto& [value, variable] : problem.inputs)
            add_input("input " + std::to_string(variables_.size()), value, variable);
        for (const auto& [name, variable] : problem.parameters) add_input(name, variable.value(), variable);
        target_.function = [this](const Tensors& point) { return evaluate(point); };
    }

    GradcheckReport run() {
        report_.passed = is_checkable();
        for (int order = 1; order <= options_.order && report_.passed; ++order) {
            const Tensor weights = make_random_weights(target_.function(target_.point).shape(), generator_);
            report_.passed = check_order(order, weights);
            target_ = make_gradient_target(target_, weights);
        }
        if (report_.passed) message_ << "passed to order " << options_.order;
        if (!report_.kinks.empty()) {
            message_ << "; " << report_.kinks.size() << " element(s) are at a non-differentiable point, first at ";
            print_finding(message_, report_.kinks.front());
        }
        report_.message = "gradcheck: " + message_.str();
        return report_;
    }

private:
    void add_input(std::string name, const Tensor& value, const Variable& variable) {
        target_.input_names.push_back(std::move(name));
        target_.point.push_back(is_floating(value.dtype()) ? value.to(f64) : value);
        variables_.push_back(variable);
    }

    /// Runs the user's function with `point` as its inputs and parameters. Writes to Variables are discarded.
    Tensor evaluate(const Tensors& point) {
        std::vector<VariableOverrideScope::Binding> bindings;
        for (std::size_t i = 0; i < variables_.size(); ++i) {
            if (variables_[i].defined()) bindings.push_back({variables_[i], point[i].node_ref(), point[i].id()});
        }
        const VariableOverrideScope override_scope(VariableOverrideScope::Writes::stay_private, bindings);
        Tensor result = problem_.function(point);
        for (const VariableOverrideScope::Binding& binding : override_scope.get_initial_values()) {
            if (binding.variable.trainable()) unregistered_variable_ = binding.variable;
        }
        return result;
    }

    /// Appends `parts` to the message, and returns false.
    template <class... Parts>
    bool report_failure(const Parts&... parts) {
        (message_ << ... << parts);
        return false;
    }

    bool is_checkable() {
        if (std::ranges::none_of(target_.point, [](const Tensor& input) { return input.dtype() == f64; })) {
            return report_failure("there is no f32 or f64 input to check");
        }
        const Tensor result = target_.function(target_.point);
        if (result.dtype() != f64) {
            return report_failure("the result has dtype ", result.dtype(),
                                  " for f64 inputs, but finite differences need f64");
        }
        if (problem_.is_module && unregistered_variable_.defined()) {
            return report_failure("the module reads a trainable Variable of shape ", unregistered_variable_.shape(),
                                  " that members() does not visit");
        }
        const Values values = to_vector<double>(result);
        if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
            return report_failure("the function's value is NaN");
        }
        return values == to_vector<double>(target_.function(target_.point)) ||
               report_failure("two calls with the same inputs and the same random numbers give different results");
    }

    bool check_order(int order, const Tensor& weights) {
        const Tensors gradients = compute_vjp(target_, target_.point, weights);
        const Values flat_weights = to_vector<double>(weights);
        auto gradient = gradients.begin();
        Index element_count = 0;
        for (std::size_t i = 0; i < target_.point.size(); ++i) {
            const Tensor& input = target_.point[i];
            if (!is_floating(input.dtype())) continue;
            const auto evaluate_with_input = [&](const Values& values) {
                Tensors point = target_.point;
                point[i] = reshape(tensor(values), input.shape());
                return to_vector<double>(target_.function(point));
            };
            const FiniteDifferenceCheck check(options_, evaluate_with_input, to_vector<double>(input),
                                              to_vector<double>(*gradient++), flat_weights, generator_);
            const auto make_finding = [&](const FiniteDifferenceCheck::Mismatch& mismatch) {
                return GradcheckReport::Finding{order, target_.input_names[i],
                                                unravel_index(mismatch.index, input.shape()), mismatch.analytic,
                                                mismatch.numeric};
            };
            for (const auto& kink : check.kinks) report_.kinks.push_back(make_finding(kink));
            if (check.first_mismatch) {
                report_.wrong = make_finding(*check.first_mismatch);
                print_finding(message_ << "wrong gradient at ", *report_.wrong);
                return false;
            }
            if (check.kinks.size() >= FiniteDifferenceCheck::max_kink_count)
                return report_failure("not verified; try other inputs");
            element_count += input.numel();
        }
        return order > 1 || element_count == 0 || std::ssize(report_.kinks) < element_count ||
               report_failure("not verified; try other inputs");
    }

    const GradcheckOptions& options_;
    const GradcheckProblem& problem_;
    Generator generator_{0x6772616463686B};  // private, so that the user's generators don't advance
    Target target_;
    std::vector<Variable> variables_;  // per input; undefined for a Tensor
    Variable unregistered_variable_;
    GradcheckReport report_;
    std::ostringstream message_;
};

}  // namespace

GradcheckReport gradcheck(const GradcheckOptions& options, const GradcheckProblem& problem) {
    if (options.order < 1) fail("gradcheck", "options.order must be at least 1, not ", options.order);
    if (!(options.eps > 0 && options.atol >= 0 && options.rtol >= 0)) {
        fail("gradcheck", "options.eps must be positive, and atol and rtol non-negative, but eps is ", options.eps,
             ", atol is ", options.atol, " and rtol is ", options.rtol);
    }
    const LocalPause pause;
    return GradientChecker(options, problem).run();
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const GradcheckReport& report) { return out << report.message; }

}  // namespace xg
