// Scans of values in host memory, for validation.
#pragma once

#include <xgrad/autodiff/ir/call.hpp>

namespace xg::detail {

/// Throws unless every i64 in `indices` is in [0, size). `description` names one in the message, such as "label".
void check_index_range(std::string_view function_name, std::string_view description, const ArrayView& indices,
                       Index size);

struct NonFiniteFlags {
    bool has_nan = false;
    bool has_infinity = false;
};

NonFiniteFlags find_non_finite(const ArrayView& values);

}  // namespace xg::detail
