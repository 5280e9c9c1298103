// Optimizer state that stays consistent when a compiled call is rolled back.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg::detail {

/// Step counts are kept in an i64 Variable that is never pending. So C++ can read them without flushing a trace, and
/// they are still rolled back with the weights. Returns a copy of `counts`, padded with zeros to `size`.
Tensor copy_counts(const Variable& counts, std::size_t size);
/// The elements of such a copy, which may be modified until `set_counts`.
inline Index* get_counts(const Tensor& copy) { return reinterpret_cast<Index*>(copy.node().data); }
inline void set_counts(const Variable& counts, const Tensor& copy) { counts.write_node() = copy.node_ref(); }

/// A non-trainable Variable like `weight`. It is filled eagerly, because it outlives a call that is rolled back.
Variable make_state_like(const Variable& weight, double initial_value);

}  // namespace xg::detail
