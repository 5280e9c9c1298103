#pragma once

#include <xgrad/autodiff/runtime/callable.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

namespace detail {
Tensor checkpoint(std::function<Tensor()> function);
}

/// Gradient checkpointing: returns `f(inputs...)`, but the tape saves only the inputs and the result. The backward pass
/// calls `f` again, with the same values of Variables and the same random numbers, and discards the assignments of that
/// second call. Gradients also reach the tensors that `f` captures.
///
/// `f` is copied, or stored by reference if it is not copyable, as a module is not. Whatever it refers to must outlive
/// the backward pass.
template <class Function, TensorLike... Inputs>
Tensor checkpoint(Function&& f, const Inputs&... inputs) {
    return detail::checkpoint([f = detail::store_function(std::forward<Function>(f)),
                               ... values = Tensor(inputs)]() -> Tensor { return f(values...); });
}

}  // namespace xg
