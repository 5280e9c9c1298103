#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <string_view>

namespace xg::detail {

class Recording;

/// Throws if a row of `result` has a derivative with respect to another row of `x`. `recording` is closed, holds the
/// ops between the two, and is not consumed. It reads no value if the ops and their shapes keep the rows apart.
void check_row_independence(std::string_view function_name, Recording& recording, const Tensor& x,
                            const Tensor& result);

}  // namespace xg::detail
