// Regularization terms. Each returns an unweighted scalar to add to a loss.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

#include <functional>
#include <vector>

namespace xg::nn {

/// The sum of all absolute values, which drives weights to zero.
Tensor l1_penalty(const std::vector<Variable>& parameters);
/// The sum of all squares. Adding `c` times it to a loss equals a coupled weight decay of `2 * c`.
Tensor l2_penalty(const std::vector<Variable>& parameters);

/// For activations (rows, units...) in [0, 1]: the KL divergence between Bernoulli(`target`) and Bernoulli(a unit's
/// mean activation), summed over the units.
Tensor sparsity_penalty(const Tensor& activations, double target);

/// Whether the penalty is exact or estimated.
struct JacobianPenaltyOptions {
    /// Zero computes the exact penalty with one backward pass per output column. Otherwise this many backward passes
    /// with random signs give an unbiased estimate.
    Index probes = 0;
};

/// The squared Frobenius norm of the Jacobian of `f` at each row of `x`, averaged over the rows. It calls `f` once, and
/// throws unless row `i` of the output depends only on row `i` of `x`.
Tensor jacobian_penalty(const std::function<Tensor(const Tensor&)>& f, const Tensor& x,
                        JacobianPenaltyOptions options = {});

}  // namespace xg::nn
