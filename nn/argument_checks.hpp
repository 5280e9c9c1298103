// Argument validation for layers, losses and augmentation. Each check throws an error that starts with `function_name`
// and names the argument `name`. The range checks reject NaN.
#pragma once

#include <xgrad/autodiff/ir/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <limits>
#include <string_view>

namespace xg::detail {

/// Throws unless `value` is in [0, 1].
inline void check_probability(std::string_view function_name, std::string_view name, double value) {
    if (!(value >= 0 && value <= 1)) fail(function_name, name, " must be in [0, 1], not ", value);
}

/// Throws unless `value` is in [0, limit).
inline void check_non_negative(std::string_view function_name, std::string_view name, double value,
                               double limit = std::numeric_limits<double>::infinity()) {
    if (!(value >= 0 && value < limit)) fail(function_name, name, " must be in [0, ", limit, "), not ", value);
}

/// Throws unless `shape` broadcasts to exactly `target_shape`.
inline void check_broadcastable(std::string_view function_name, std::string_view name, const Shape& shape,
                                const Shape& target_shape) {
    if (broadcast_shapes(function_name, shape, target_shape) != target_shape) {
        fail(function_name, name, " has shape ", shape, ", which does not broadcast to ", target_shape);
    }
}

}  // namespace xg::detail
