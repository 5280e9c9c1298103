// Reductions and scans. `dims` is one axis, a list, or `{}` for all. `keepdim` keeps the reduced axes with size 1.
#pragma once

#include <xgrad/autodiff/ops/elementwise.hpp>

namespace xg {

/// The sum, mean and product. `sum` and `prod` convert booleans to i64.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor prod(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The maximum and minimum. NaN propagates. The gradient is split evenly among tied elements.
Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The index of the first maximum or minimum along one axis, or in the flattened tensor.
Tensor argmax(const Tensor& x, const Dims& dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& x, const Dims& dim = {}, bool keepdim = false);
/// Whether any element is nonzero, and whether all are.
Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// For `var` and `stddev`.
struct VarianceOptions {
    /// The divisor is the element count minus `correction`.
    double correction = 1;
    bool keepdim = false;
};

/// The variance, by default the unbiased one. It, `stddev`, `norm` and `mean` overflow only if their result does.
Tensor var(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});
/// PyTorch's `std`. Where it is zero, so is its gradient.
Tensor stddev(const Tensor& x, const Dims& dims = {}, VarianceOptions options = {});
/// The vector `p`-norm. `p` may be 0 or infinite. Where the norm is zero, so is its gradient.
Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {}, bool keepdim = false);

/// These don't overflow. If every input is -inf, `logsumexp` returns -inf with a gradient of zero.
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor softmax(const Tensor& x, AnyInteger dim);
Tensor log_softmax(const Tensor& x, AnyInteger dim);
/// The cumulative sum.
Tensor cumsum(const Tensor& x, AnyInteger dim);

/// Undoes broadcasting: sums `x` down to `shape`.
Tensor sum_to_size(const Tensor& x, const Shape& shape);

/// Whether the shapes and all values are the same.
bool equal(const Tensor& a, const Tensor& b);
/// Whether `isclose` is true for every element.
bool allclose(const Tensor& a, const Tensor& b, CloseOptions options = {});

}  // namespace xg
