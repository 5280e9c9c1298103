#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/accumulator.hpp>

#include <utility>

namespace xg::optim {

void GradientAccumulator::add(const Gradients& gradients, Index row_count) {
    if (row_count < 1) detail::fail("GradientAccumulator", "row_count must be at least 1, not ", row_count);
    sum_ = gradients * row_count + sum_;  // `+=` would leave a partial sum if memory ran out
    row_count_ += row_count;
}

Gradients GradientAccumulator::take() {
    if (row_count_ == 0) detail::fail("GradientAccumulator", "no gradients were added since the last call of take()");
    return std::exchange(sum_, {}) / std::exchange(row_count_, 0);
}

}  // namespace xg::optim
