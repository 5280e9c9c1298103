#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <optional>
#include <span>

namespace xg::detail {

/// The order in which the axes of a transposed tensor lie in memory. An op that iterates in this order needs no
/// transposing copy, and its result is a transposed view too.
class MemoryOrder {
public:
    /// Empty unless some order suits more of `operands`, which broadcast to `shape`, than row-major order does.
    static std::optional<MemoryOrder> find(const Shape& shape, std::span<const Tensor* const> operands);
    static std::optional<MemoryOrder> find(const Tensor& x) { return find(x.shape(), std::array{&x}); }

    /// A view of `operand` with its axes in this order.
    Tensor permute(const Tensor& operand) const;
    /// The same for a bit mask of axes.
    unsigned permute(unsigned axis_mask) const;
    /// A view of `result` with its axes back in the operands' order.
    Tensor restore(const Tensor& result) const;

private:
    explicit MemoryOrder(const Shape& axes) : axes_(axes) {}

    Shape axes_;
};

}  // namespace xg::detail
