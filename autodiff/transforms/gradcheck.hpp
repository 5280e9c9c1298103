// Checks derivatives against finite differences.
#pragma once

#include <xgrad/autodiff/runtime/callable.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

#include <functional>
#include <optional>

namespace xg {

struct GradcheckOptions {
    /// Derivatives are checked up to this order.
    int order = 1;
    /// The initial finite-difference step, which is scaled by `max(1, |element|)`.
    double eps = 1e-5;
    /// The tolerance of an element is `atol + rtol * |numeric derivative|`, plus the estimated rounding error.
    double atol = 1e-8;
    double rtol = 1e-5;
};

/// Converts to true if the derivatives are correct. It is printable, so a failed `CHECK` shows the cause.
struct GradcheckReport {
    /// A mismatch between the analytic and numeric derivatives of a randomly weighted sum of the function's outputs.
    struct Finding {
        int order;
        std::string input;  ///< "input 0", or a parameter's name
        Shape element;
        double analytic;
        double numeric;
    };

    explicit operator bool() const { return passed; }

    bool passed = true;
    /// The first element whose gradient is wrong.
    std::optional<Finding> wrong{};
    /// Elements at which the function is not differentiable. The check fails if one input has 200 of them, or if every
    /// element is one.
    std::vector<Finding> kinks{};
    std::string message{};
};

/// Prints the message.
std::ostream& operator<<(std::ostream& out, const GradcheckReport& report);

/// The part of the module interface that `gradcheck` uses.
template <class T>
concept HasParameters = requires(T& module) {
    { module.named_parameters() } -> std::convertible_to<NamedVariables>;
};

namespace detail {

/// The type-erased arguments of `gradcheck`.
struct GradcheckProblem {
    void add(const Tensor& input) { inputs.emplace_back(input, Variable()); }
    void add(const Variable& input) { inputs.emplace_back(input.value(), input); }

    std::function<Tensor(const std::vector<Tensor>&)> function{};
    std::vector<std::pair<Tensor, Variable>> inputs{};
    NamedVariables parameters{};
    /// Whether `function` is a module, so that every trainable Variable that it reads must be in `parameters`.
    bool is_module = false;
};

GradcheckReport gradcheck(const GradcheckOptions& options, const GradcheckProblem& problem);

template <class Function, class... Inputs>
GradcheckReport gradcheck(const GradcheckOptions& options, GradcheckProblem problem, Function& f,
                          const Inputs&... inputs) {
    (problem.add(inputs), ...);
    problem.function = [&](const Tensors& values) -> Tensor { return call_unpacked<sizeof...(Inputs)>(f, values); };
    return gradcheck(options, problem);
}

}  // namespace detail

/// Checks `f(inputs...)` with respect to every floating-point input, and to every parameter if `f` is a module.
/// It computes in f64, replays random numbers, and does not modify Variables or generators.
template <class Function, TensorLike... Inputs>
    requires std::invocable<Function&, const std::conditional_t<true, Tensor, Inputs>&...>
GradcheckReport gradcheck(const GradcheckOptions& options, Function&& f, const Inputs&... inputs) {
    if constexpr (HasParameters<Function>) {
        return detail::gradcheck(options, {.parameters = f.named_parameters(), .is_module = true}, f, inputs...);
    } else {
        return detail::gradcheck(options, {}, f, inputs...);
    }
}

/// Checks a function that uses `module`, such as its loss, with respect to the parameters too. Any other
/// Variable that it reads is a constant.
template <HasParameters Module, class Function, TensorLike... Inputs>
    requires(!TensorLike<Function>)
GradcheckReport gradcheck(const GradcheckOptions& options, Module&& module, Function&& f, const Inputs&... inputs) {
    return detail::gradcheck(options, {.parameters = module.named_parameters()}, f, inputs...);
}

/// Overloads with the default options.
template <class Function, TensorLike... Inputs>
    requires std::invocable<Function&, const std::conditional_t<true, Tensor, Inputs>&...>
GradcheckReport gradcheck(Function&& f, const Inputs&... inputs) {
    return gradcheck(GradcheckOptions{}, f, inputs...);
}

template <HasParameters Module, class Function, TensorLike... Inputs>
    requires(!TensorLike<Function>)
GradcheckReport gradcheck(Module&& module, Function&& f, const Inputs&... inputs) {
    return gradcheck(GradcheckOptions{}, module, f, inputs...);
}

}  // namespace xg
