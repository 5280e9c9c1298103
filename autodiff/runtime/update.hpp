// Dispatch for optimizer updates, the only ops that write to Variables.
#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg::detail {

/// Applies an elementwise primitive to (state..., gradient, coefficients), and assigns its outputs to `state`.
/// It overwrites an old value in place if nothing else refers to it.
void apply_update(Op op, std::initializer_list<const Variable*> state, const Tensor& gradient,
                  const Tensor& coefficients);

void update_atomically(std::size_t expected_count, void (*updates)(const void*), const void* context);

/// Calls `updates`, which applies about `expected_count` updates to distinct Variables and doesn't read the results.
/// If memory runs out, none of them takes effect.
template <class Updates>
void update_atomically(std::size_t expected_count, const Updates& updates) {
    update_atomically(expected_count, [](const void* context) { (*static_cast<const Updates*>(context))(); }, &updates);
}

}  // namespace xg::detail
