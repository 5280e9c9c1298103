#pragma once

#include <xgrad/autodiff/ir/shape.hpp>

#include <vector>

namespace xg::test {

/// For each element of `target_shape` in row-major order, the flat index in `source_shape` that is broadcast to it.
inline std::vector<std::size_t> compute_broadcast_indices(const Shape& source_shape, const Shape& target_shape) {
    std::vector<std::size_t> indices{0};
    for (int axis = 0; axis < target_shape.size(); ++axis) {
        const int source_axis = axis - (target_shape.size() - source_shape.size());
        const auto source_size = static_cast<std::size_t>(source_axis < 0 ? 1 : source_shape[source_axis]);
        const auto target_size = static_cast<std::size_t>(target_shape[axis]);
        std::vector<std::size_t> expanded;
        expanded.reserve(indices.size() * target_size);
        for (const std::size_t outer_index : indices) {
            for (std::size_t i = 0; i < target_size; ++i)
                expanded.push_back(outer_index * source_size + (source_size == 1 ? 0 : i));
        }
        indices = std::move(expanded);
    }
    return indices;
}

}  // namespace xg::test
