// Gradient clipping and weight constraints. None reads a tensor's value, so under `compile` they don't split the plan.
#pragma once

#include <xgrad/autodiff/backward/gradients.hpp>

#include <vector>

namespace xg::optim {

/// Scales all gradients by one factor, so that their total norm is at most `max_norm`. Returns the norm before
/// clipping.
Tensor clip_grad_norm(Gradients& gradients, double max_norm, double norm_type = 2);
/// Clamps every element to [-clip_value, clip_value].
void clip_grad_value(Gradients& gradients, double clip_value);

/// The max-norm constraint: rescales each unit's incoming weights (a slice along axis 0) to an L2 norm of at most
/// `max_norm`. Call it after the optimizer's step. It skips parameters with fewer than two axes, such as biases.
void apply_max_norm(const std::vector<Variable>& parameters, double max_norm);

}  // namespace xg::optim
