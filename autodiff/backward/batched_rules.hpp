// Backward passes over a batch of upstream gradients, as a Jacobian needs. Every adjoint gains a leading batch axis.
#pragma once

#include <xgrad/autodiff/backward/recording.hpp>

namespace xg::detail {

/// How many upstream gradients one backward pass should take, so that its adjoints fit in the cache.
/// It is 1 if the pass cannot be batched.
Index choose_backward_batch_size(const Recording& recording, const Tensor& result,
                                 std::span<const TensorId> source_ids);

/// The derivative rule of `context.op`, applied to each of a batch of upstream gradients.
Tensor compute_batched_gradient(const BackwardContext& context);

}  // namespace xg::detail
