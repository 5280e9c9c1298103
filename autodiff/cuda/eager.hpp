// Runs single instructions, without a plan.
#pragma once

#include <xgrad/autodiff/cuda/stage.hpp>
#include <xgrad/autodiff/ir/call.hpp>

namespace xg::detail::cuda {

/// The step for `call`. Operand `i` has address slot `i`, and any scratch buffer has the slot after the last operand.
Step make_eager_step(const KernelCall& call);

/// Enqueues `calls` in order. Host operands are read before this returns. All allocation and compilation precedes the
/// first launch, so nothing has been written if `std::bad_alloc` is thrown.
void run_eagerly(std::span<const KernelCall> calls);

}  // namespace xg::detail::cuda
