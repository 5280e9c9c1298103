// Functional transforms. They nest to any order, and give exact zeros for an argument that a function ignores.
#pragma once

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/callable.hpp>

#include <tuple>

namespace xg {

namespace detail {
/// `argument` with a new id, so that `f(x, x)` has two distinct sources. A C++ double gives f64, other numbers f32.
Tensor make_argument(const Operand& argument);

/// Calls `action` with `make_argument` of a Tensor, or of each Tensor in an array.
template <class Action>
auto with_arguments(const Tensor& x, Action&& action) {
    return action(make_argument(x));
}
template <std::size_t Count, class Action>
auto with_arguments(const std::array<Tensor, Count>& inputs, Action&& action) {
    return std::apply([&](const auto&... x) { return action(make_argument(x)...); }, inputs);
}

inline std::span<const Tensor> to_span(const Tensor& x) { return {&x, 1}; }
inline std::span<const Tensor> to_span(std::span<const Tensor> tensors) { return tensors; }

/// The sum of `a[i] * b[i]` over all tensors and elements.
Tensor compute_inner_product(std::string_view function_name, std::span<const Tensor> a, std::span<const Tensor> b);

/// Throws unless `value` has one element.
void check_scalar(std::string_view function_name, const Tensor& value);

template <class Function, class... Sources>
auto compute_value_and_grad(std::string_view function_name, Function& f, const Sources&... sources) {
    Tape tape;
    Tensor value = f(sources...);
    check_scalar(function_name, value);
    auto gradients = tape.gradient({.allow_unused = true}, value, sources...);
    return std::pair(std::move(value), std::move(gradients));
}

/// Calls `f` once. Block [i][j] is the Jacobian of result `i` with respect to input `j`. Results and inputs share their
/// first `batch_rank` axes.
std::vector<Tensors> compute_jacobians(const std::function<Tensors(const Tensors&)>& f, const Tensors& inputs,
                                       int batch_rank = 0);

/// A reference to a callable from Tensor to Tensor. Unlike std::function, it accepts a module, which is not copyable.
class UnaryFunction {
public:
    template <std::invocable<const Tensor&> Function>
        requires(!std::same_as<std::remove_cvref_t<Function>, UnaryFunction>)
    UnaryFunction(Function&& f) : function_(std::ref(f)) {}  // NOLINT(bugprone-forwarding-reference-overload)
    Tensor operator()(const Tensor& x) const { return function_(x); }

private:
    std::function<Tensor(const Tensor&)> function_;
};
}  // namespace detail

/// A function that returns the value of `f`, which must have one element, and its gradient: a Tensor for one argument,
/// and an array of them for several. `f` is copied, or stored by reference if it is not copyable, as a module is not.
template <class Function>
auto value_and_grad(Function&& f) {
    return [f = detail::store_function(std::forward<Function>(f))](const auto&... arguments) {
        return detail::compute_value_and_grad("value_and_grad", f, detail::make_argument(arguments)...);
    };
}

/// Like `value_and_grad`, but the function returns only the gradient.
template <class Function>
auto grad(Function&& f) {
    return [f = detail::store_function(std::forward<Function>(f))](const auto&... arguments) {
        return detail::compute_value_and_grad("grad", f, detail::make_argument(arguments)...).second;
    };
}

// For the next three, `x` is a Tensor, or a std::array of them if `f` has several arguments. Each returns the pair of
// `f(x)` and the product.

/// The vector-Jacobian product: the gradient of `sum(f(x) * v)`.
template <class Function, class Point>
auto vjp(Function&& f, const Point& x, const Tensor& v) {
    return detail::with_arguments(x, [&](const auto&... sources) {
        Tape tape;
        Tensor value = f(sources...);
        auto product = tape.gradient({.upstream = v, .allow_unused = true}, value, sources...);
        return std::pair(std::move(value), std::move(product));
    });
}

/// The Jacobian-vector product: the directional derivative of `f` along `v`.
template <class Function, class Point, class Direction>
std::pair<Tensor, Tensor> jvp(Function&& f, const Point& x, const Direction& v) {
    // The vjp is linear in its vector, so its gradient with respect to that vector is the jvp.
    return detail::with_arguments(x, [&](const auto&... sources) {
        Tape forward_tape;
        Tensor value = f(sources...);
        const Tensor cotangent = zeros_like(value);
        Tape backward_tape;
        const auto gradients = forward_tape.gradient({.upstream = cotangent, .allow_unused = true}, value, sources...);
        const Tensor projection = detail::compute_inner_product("jvp", detail::to_span(gradients), detail::to_span(v));
        return std::pair(std::move(value), backward_tape.gradient({.allow_unused = true}, projection, cotangent));
    });
}

/// The Hessian-vector product, computed without forming the Hessian.
template <class Function, class Point, class Direction>
auto hvp(Function&& f, const Point& x, const Direction& v) {
    return detail::with_arguments(x, [&](const auto&... sources) {
        Tape tape;
        auto [value, gradients] = detail::compute_value_and_grad("hvp", f, sources...);
        const Tensor projection = detail::compute_inner_product("hvp", detail::to_span(gradients), detail::to_span(v));
        return std::pair(std::move(value), tape.gradient({.allow_unused = true}, projection, sources...));
    });
}

/// The Jacobian of `f` at `x`. It has the axes of the result, followed by those of `x`.
Tensor jacobian(const detail::UnaryFunction& f, const Tensor& x);
/// One Jacobian per row, for a function whose row `i` depends only on row `i` of `x`:
/// (rows, the result's other axes..., the other axes of x...). Throws if `f` mixes rows.
Tensor batch_jacobian(const detail::UnaryFunction& f, const Tensor& x);
/// The Hessian of a function whose value has one element. It has the axes of `x` twice.
Tensor hessian(const detail::UnaryFunction& f, const Tensor& x);
/// The Hessian with respect to Variables that `f` reads, flattened and concatenated in order, as one square matrix.
Tensor hessian(const std::function<Tensor()>& f, const std::vector<Variable>& variables);

/// For a function of several tensors, one Jacobian per argument.
template <class Function, std::size_t Count>
std::array<Tensor, Count> jacobian(Function&& f, const std::array<Tensor, Count>& x) {
    const auto evaluate = [&](const detail::Tensors& arguments) {
        return detail::to_list(detail::call_unpacked<Count>(f, arguments));
    };
    return detail::to_array<Count>(detail::compute_jacobians(evaluate, detail::to_list(x)).front());
}

/// For a function of several tensors, the Hessian in blocks: [i][j] has the axes of `x[i]` and then those of `x[j]`.
template <class Function, std::size_t Count>
std::array<std::array<Tensor, Count>, Count> hessian(Function&& f, const std::array<Tensor, Count>& x) {
    const auto differentiate = [&](const auto&... arguments) {
        return detail::compute_value_and_grad("hessian", f, arguments...).second;
    };
    const auto evaluate = [&](const detail::Tensors& arguments) {
        return detail::to_list(detail::call_unpacked<Count>(differentiate, arguments));
    };
    std::array<std::array<Tensor, Count>, Count> blocks;
    std::ranges::transform(detail::compute_jacobians(evaluate, detail::to_list(x)), blocks.begin(),
                           detail::to_array<Count>);
    return blocks;
}

/// The same three as functions of `x`, like `grad`.
template <class Function>
auto jacobian(Function&& f) {
    return [f = detail::store_function(std::forward<Function>(f))](const auto& x) { return jacobian(f, x); };
}
template <class Function>
auto batch_jacobian(Function&& f) {
    return [f = detail::store_function(std::forward<Function>(f))](const Tensor& x) { return batch_jacobian(f, x); };
}
template <class Function>
auto hessian(Function&& f) {
    return [f = detail::store_function(std::forward<Function>(f))](const auto& x) { return hessian(f, x); };
}

}  // namespace xg
