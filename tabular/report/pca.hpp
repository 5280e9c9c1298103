// Principal component analysis. Time and memory are bounded in the row count and linear in the row width.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <functional>

namespace xg::train::report {

class Pca {
public:
    /// Returns the f32 rows (indices, width) at a vector of indices. Missing values are NaN.
    using RowGetter = std::function<Tensor(const Tensor& indices)>;

    /// Fits up to `component_count` components to a sample of `row_count` rows. Missing values are replaced by the
    /// column mean.
    Pca(const RowGetter& get_rows, Index row_count, Index width, Index component_count);

    /// The orthonormal principal axes (width, components), in order of decreasing variance.
    const Tensor& principal_axes() const { return principal_axes_; }
    /// Returns the coordinates (rows, components) along the principal axes.
    Tensor project(const Tensor& rows) const;
    /// Reconstructs `rows` from their non-missing values.
    Tensor reconstruct(const Tensor& rows) const;

    /// Returns the number of rows of this width to process at once.
    static Index get_block_size(Index width);

private:
    Tensor subtract_mean(const Tensor& rows) const;

    Tensor mean_;
    Tensor principal_axes_;
};

}  // namespace xg::train::report
