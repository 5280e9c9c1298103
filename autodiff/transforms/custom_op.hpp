// Ops with user-defined derivatives.
#pragma once

#include <xgrad/autodiff/runtime/callable.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

namespace detail {

struct CustomOp {
    std::string name;
    std::function<Tensor(const Tensors& inputs)> forward;
    std::function<Tensors(const Tensor& upstream, const Tensor& result, const Tensors& inputs)> backward;
};

Tensor apply_custom_op(const CustomOp& op, const Tensors& inputs);

}  // namespace detail

/// An op that computes `forward(inputs...)` in arbitrary C++. Its gradient is `backward(upstream, result, inputs...)`:
/// a Tensor for one input, and a std::array of them for several. An undefined Tensor means no gradient for that input.
///
/// If `backward` is written in ops, higher-order derivatives work. If it reads values, it is opaque, and they throw.
template <class Forward, class Backward>
auto custom_op(std::string name, Forward&& forward, Backward&& backward) {
    // Shared, because a tape may outlive the op.
    const auto functions =
        std::make_shared<std::pair<detail::StoredFunction<Forward>, detail::StoredFunction<Backward>>>(
            detail::store_function(std::forward<Forward>(forward)),
            detail::store_function(std::forward<Backward>(backward)));
    return [name = std::move(name), functions]<TensorLike... Inputs>(const Inputs&... inputs) {
        using detail::Tensors;
        constexpr std::size_t count = sizeof...(Inputs);
        const detail::CustomOp op{
            name, [functions](const Tensors& x) -> Tensor { return detail::call_unpacked<count>(functions->first, x); },
            [functions](const Tensor& upstream, const Tensor& result, const Tensors& x) {
                return detail::to_list(detail::call_unpacked<count>(functions->second, x, upstream, result));
            }};
        return detail::apply_custom_op(op, {Tensor(inputs)...});
    };
}

/// `f`, with `backward` replacing the gradient that its ops would give.
template <class Function, class Backward>
auto custom_gradient(Function&& f, Backward&& backward) {
    return custom_op("custom_gradient", std::forward<Function>(f), std::forward<Backward>(backward));
}

}  // namespace xg
