#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>

namespace xg::optim {

/// Accumulates the gradients of several small batches into the gradient of one large batch.
class GradientAccumulator {
public:
    /// Adds the gradients of a loss that is a mean over `row_count` rows.
    void add(const Gradients& gradients, Index row_count = 1);
    /// The number of rows added since the last `take`.
    Index rows() const { return row_count_; }
    /// Returns the gradients of the mean loss over all added rows, and resets the accumulator.
    Gradients take();

private:
    Gradients sum_;
    Index row_count_ = 0;
};

}  // namespace xg::optim
