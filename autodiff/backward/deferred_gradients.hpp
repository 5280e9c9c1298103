#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

namespace xg::detail {

/// Deferred gradient contributions to one tensor, all of one kind. A loop over time steps produces many.
/// Slice gradients are concatenated once instead of zero-padded and summed. Weight gradients from small-K matmuls are
/// concatenated along K and computed by one matmul.
class DeferredGradients {
public:
    enum class Kind : std::uint8_t { slice, weight, transposed_weight, bias };

    struct Contribution {
        Kind kind;
        Tensor upstream;
        // For a weight.
        Tensor input{};  ///< the matmul's other operand
        bool allow_bf16 = false;
        // For a slice.
        int axis = 0;
        Index start = 0;
        Index axis_size = 0;  ///< of the tensor that was sliced
    };

    bool empty() const { return contributions_.empty(); }
    /// Whether `contribution` can be summed together with the present ones.
    bool can_add(const Contribution& contribution) const;
    void add(Contribution contribution);
    /// Removes all contributions, of which there must be at least one, and returns their sum.
    Tensor take_sum();

private:
    Tensor sum_slices() const;
    Tensor sum_matmuls() const;

    PoolVector<Contribution> contributions_;  // in reverse program order
    Index total_slice_length_ = 0;
};

}  // namespace xg::detail
