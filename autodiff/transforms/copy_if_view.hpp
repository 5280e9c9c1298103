#pragma once

#include <xgrad/autodiff/primitives/copy.hpp>

namespace xg::detail {

/// `x`, or a copy of it if it may be a view that keeps a larger buffer alive.
inline Tensor copy_if_view(const Tensor& x) {
    const Node& node = x.node();
    const bool fills_storage = node.storage && node.storage->size == node.layout.bytes();
    return fills_storage ? x : primitives::Copy::apply(x, x.dtype());
}

}  // namespace xg::detail
