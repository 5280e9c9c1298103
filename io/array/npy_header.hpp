// An npy file starts with a magic string, a version, a length and a Python dictionary of that length, such as {'descr':
// '<f4', 'fortran_order': False, 'shape': (3, 2), }
#pragma once

#include <xgrad/autodiff/ir/shape.hpp>

#include <string>

namespace xg::detail {

/// Returns the header of a row-major array. Its length does not depend on `shape[0]`. `metadata_version` is as in
/// `ArrayHeader`.
std::string format_npy_header(DType dtype, const Shape& shape, int metadata_version = 0);

}  // namespace xg::detail
