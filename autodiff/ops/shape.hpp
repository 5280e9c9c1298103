// Ops that rearrange elements. Most return views, which share the input's storage without copying.
#pragma once

#include <xgrad/autodiff/runtime/variable.hpp>

#include <optional>
#include <vector>

namespace xg {

/// One size may be -1, to be inferred.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Merges axes `start_dim` to `end_dim`, both included.
Tensor flatten(const Tensor& x, Index start_dim = 0, Index end_dim = -1);
/// Splits one axis into axes of `sizes`, one of which may be -1.
Tensor unflatten(const Tensor& x, Index dim, const Shape& sizes);
/// Removes the axes in `dims` that have size 1.
Tensor squeeze(const Tensor& x, const Dims& dims = {});
/// Inserts an axis of size 1.
Tensor unsqueeze(const Tensor& x, Index dim);
/// Swaps two axes.
Tensor transpose(const Tensor& x, Index dim0, Index dim1);
/// Transposes a matrix. A tensor of rank 0 or 1 is returned unchanged.
Tensor transpose(const Tensor& x);
/// Axis `i` of the result is axis `dims[i]` of `x`.
Tensor permute(const Tensor& x, const Shape& dims);
/// Broadcasts along new leading axes and axes of size 1. A size of -1 keeps that of an existing axis.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// `x` in contiguous row-major order. It copies only if `x` is not contiguous.
Tensor contiguous(const Tensor& x);

/// The indices [start, start + length) along `dim`.
Tensor narrow(const Tensor& x, Index dim, Index start, Index length);
/// The slice at `index` along `dim`, with that axis removed.
Tensor select(const Tensor& x, Index dim, Index index);
/// Reverses the order along each of the axes.
Tensor flip(const Tensor& x, const Dims& dims);
/// Chunks of `size` along `dim`. The last may be smaller.
std::vector<Tensor> split(const Tensor& x, Index size, Index dim = 0);
/// Chunks of `sizes`, which must sum to the size of `dim`.
std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& sizes, Index dim = 0);
std::vector<Tensor> split(const Tensor& x, std::initializer_list<Index> sizes, Index dim = 0);

/// Concatenates along an existing axis. Tensors of shape (0) are skipped.
Tensor cat(const std::vector<Tensor>& tensors, Index dim = 0);
/// Concatenates along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Index dim = 0);

/// `value` fills the padding.
struct PadOptions {
    double value = 0;
};

/// `amounts` is (before, after) for the last axis, then for the one before it, and so on. A negative amount crops.
Tensor pad(const Tensor& x, const std::vector<Index>& amounts, PadOptions options = {});

/// A matrix's diagonal, or a matrix with a vector on that diagonal. A positive `diagonal` lies above the main one.
Tensor diag(const Tensor& x, Index diagonal = 0);
/// The lower or upper triangle of the last two axes, up to and including `diagonal`, with zeros elsewhere.
Tensor tril(const Tensor& x, Index diagonal = 0);
Tensor triu(const Tensor& x, Index diagonal = 0);

namespace detail {

/// One argument of `xg::slice`, which xtensor.hpp declares.
struct Subscript {
    enum Kind : std::uint8_t { range, position, new_axis };

    Kind kind = range;
    std::optional<Index> start{};
    std::optional<Index> stop{};
    Index step = 1;
};

Tensor slice(const Tensor& x, std::initializer_list<Subscript> subscripts);

}  // namespace detail
}  // namespace xg
