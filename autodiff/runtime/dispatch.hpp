// The path that every op takes: it runs or is appended to a trace, and then the open tapes record it.
#pragma once

#include <xgrad/autodiff/backend/backend.hpp>
#include <xgrad/autodiff/runtime/hooks.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg::detail {

/// Runs or defers `instruction` into `result`, a node without elements. No tape records it.
/// It runs on an accelerator if `result` or any input is there.
Tensor execute(const Instruction& instruction, Ref<Node> result);

/// Runs an instruction immediately. `nodes` are its inputs, followed by outputs whose elements are allocated.
void run_instruction(Op op, const PackedParams& params, std::span<Node* const> nodes, std::size_t input_count);

/// Executes and records.
Tensor apply(Op op, std::initializer_list<const Tensor*> inputs, Ref<Node> result, const PackedParams& params = {});

/// Applies an elementwise primitive, after promoting and broadcasting `operands`.
Tensor apply_elementwise(Op op, std::initializer_list<const Operand*> operands);

/// Makes and records `result` as a view of `x` that starts `offset` elements after the first element of `x`.
Tensor apply_view(Op op, const Tensor& x, Ref<Node> result, Index offset = 0, const PackedParams& params = {});

/// A view whose axis `i` is axis `order[i]` of `x`.
Tensor apply_permute(const Tensor& x, const Shape& order);

/// The same value with a new id. Gradients flow through.
Tensor pass_through(const Tensor& x);

/// Prevents `compile` from merging or fusing later ops with earlier ones.
void insert_fence();

}  // namespace xg::detail
