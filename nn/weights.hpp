// Helpers for layers with parameters.
#pragma once

#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>

#include <cmath>

namespace xg::detail {

/// Returns a Variable that is uniform in ±1 / sqrt(fan_in), PyTorch's default initialization.
inline Variable make_uniform_parameter(const Shape& shape, Index fan_in, DType dtype) {
    const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
    Tensor values = rand(shape, dtype) - 0.5;
    return Variable(values *= 2 * bound);
}

/// Returns an undefined tensor if `variable` is undefined.
inline Tensor get_optional_value(const Variable& variable) { return variable.defined() ? variable.value() : Tensor(); }

}  // namespace xg::detail
