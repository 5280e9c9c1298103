#pragma once

#include <xgrad/autodiff/backward/recording.hpp>

namespace xg::detail {

struct BackwardRequest {
    const Tensor& result;
    /// The gradient of `result`. With an extra leading axis it is a batch of gradients, and so are the outputs.
    Tensor upstream;
    std::span<const TensorId> source_ids;
    /// The output: one per source, left undefined if `result` doesn't depend on the source.
    std::span<Tensor> gradients;
    /// Whether to release each saved value once its derivative rule has run.
    bool consume;
};

/// Backpropagation: applies the chain rule to a closed recording, from its last entry to its first.
void run_backward(Recording& recording, BackwardRequest&& request);

}  // namespace xg::detail
