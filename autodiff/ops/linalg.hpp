// Matrix multiplication and small dense linear algebra. Leading axes are batch axes, and broadcast.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

namespace xg {

/// As in NumPy: a vector is taken as a row on the left and as a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);
/// x (..., in) @ transpose(weight (out, in)) + bias (out), in one pass. The bias may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// The inner and outer products of two vectors.
Tensor dot(const Tensor& a, const Tensor& b);
Tensor outer(const Tensor& a, const Tensor& b);

/// With `upper`, `cholesky` returns the transpose of L.
struct CholeskyOptions {
    bool upper = false;
};

/// The factor L with L @ transpose(L) = a. It reads one triangle, and throws unless `a` is positive definite.
Tensor cholesky(const Tensor& a, CholeskyOptions options = {});

/// Which triangle to read, and which system to solve.
struct TriangularOptions {
    bool upper = false;
    /// If false, solves x @ a = b.
    bool left = true;
    /// Assumes that the diagonal is all ones.
    bool unitriangular = false;
};

/// Solves a @ x = b, reading one triangle of `a`. `b` is a vector or a batch of matrices.
Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options);
/// Solves a @ x = b, where `b` holds vectors or matrices. Throws if `a` is singular.
Tensor solve(const Tensor& a, const Tensor& b);
/// The logarithm of the determinant: -inf where that is zero, and NaN where it is negative.
Tensor logdet(const Tensor& a);

}  // namespace xg
