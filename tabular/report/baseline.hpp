#pragma once

#include <xgrad/tabular/loading/table.hpp>

namespace xg::train::report {

/// Returns the `reconstruction_error` on `values` of a PCA fitted to the table's training rows. Categories are one-hot
/// encoded, and decoded by argmax.
double compute_pca_error(const Table& table, Index component_count, Index window, const Tensor& values);

}  // namespace xg::train::report
