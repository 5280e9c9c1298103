// Ops that index with an i64 tensor. An out-of-range index throws an error that names its value.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

namespace xg {

/// For `dim` 0: result[i][j] = x[index[i][j]][j].
Tensor gather(const Tensor& x, Index dim, const Tensor& index);
/// The slices of `x` along `dim` at the indices in the vector `index`.
Tensor index_select(const Tensor& x, Index dim, const Tensor& index);
/// For `dim` 0: `x`, with source[i][j] added at [index[i][j]][j].
Tensor scatter_add(const Tensor& x, Index dim, const Tensor& index, const Tensor& source);
/// An i64 tensor with a new last axis of size `num_classes`. With -1, that size is the maximum label plus 1.
Tensor one_hot(const Tensor& labels, Index num_classes = -1);

/// Throws unless `index` is i64 and in [0, size). The error names `function_name` and `index_name`, such as "label".
void check_indices(std::string_view function_name, std::string_view index_name, const Tensor& index, Index size);

}  // namespace xg
