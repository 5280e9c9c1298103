#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/primitives/linalg.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/autodiff/runtime/transfer.hpp>

namespace xg {

using namespace primitives;

namespace {

/// The promoted dtype of `a` and `b`. Throws unless it is floating-point.
DType get_float_dtype(std::string_view function_name, const Tensor& a, const Tensor& b) {
    const DType dtype = promote_types(a.dtype(), b.dtype());
    if (!is_floating(dtype))
        fail(function_name, "operands must be f32 or f64, but got ", a.dtype(), " with shape ", a.shape());
    return dtype;
}

Tensor apply_matmul(const Tensor& a, const Tensor& b, bool transpose_b, const Tensor* bias = nullptr) {
    return Matmul::apply(
        a, b, {.transpose_b = transpose_b, .allow_bf16 = product_precision(a.device()) == Precision::bf16}, bias);
}

/// Multiplies `x`, of shape (..., in), by `matrix`, as one matmul with the leading axes flattened.
Tensor apply_flattened_matmul(const Tensor& x, const Tensor& matrix, bool transpose_matrix, const Tensor* bias) {
    if (x.dim() == 2) return apply_matmul(x, matrix, transpose_matrix, bias);
    const Shape leading_shape = x.shape().part(0, x.dim() - 1);
    const Tensor result =
        apply_flattened_matmul(reshape(x, {leading_shape.numel(), x.size(-1)}), matrix, transpose_matrix, bias);
    return reshape(result, leading_shape.concat({result.size(1)}));
}

void check_vectors(std::string_view function_name, const Tensor& a, const Tensor& b) {
    if (a.dim() != 1 || b.dim() != 1)
        fail(function_name, "a and b must have rank 1, but have shapes ", a.shape(), " and ", b.shape());
}

void check_square(std::string_view function_name, const Tensor& a) {
    if (a.dim() < 2 || a.size(-1) != a.size(-2))
        fail(function_name, "a must be a square matrix or a batch of them, but has shape ", a.shape());
    get_float_dtype(function_name, a, a);
}

void check_batch_shapes(std::string_view function_name, const Tensor& a, const Tensor& b) {
    for (int offset = 3; offset <= std::min(a.dim(), b.dim()); ++offset) {
        if (a.size(-offset) != b.size(-offset) && a.size(-offset) != 1 && b.size(-offset) != 1) {
            fail(function_name, "the batch axes of shapes ", a.shape(), " and ", b.shape(), " do not broadcast");
        }
    }
}

/// Throws unless `a` is square and its size matches axis -1 of `b` if `matches_last_axis`, or axis -2 otherwise.
void check_linear_system(std::string_view function_name, const Tensor& a, const Tensor& b, bool matches_last_axis) {
    check_square(function_name, a);
    if (b.dim() == 0 || b.size(matches_last_axis ? -1 : -2) != a.size(-1)) {
        fail(function_name, "the sizes of a and b differ: ", a.shape(), " and ", b.shape());
    }
}

/// Calls `solver` with `a` and `b` as matrices of one dtype and one batch shape.
template <class Solver>
Tensor apply_solver(std::string_view function_name, const Tensor& a, const Tensor& b, bool b_is_vectors,
                    const Solver& solver) {
    const Tensor columns = b_is_vectors ? unsqueeze(b, -1) : b;
    const Shape batch_shape = broadcast_shapes(function_name, get_batch_shape(a), get_batch_shape(columns));
    const auto broadcast_batch = [&, dtype = get_float_dtype(function_name, a, b)](const Tensor& matrices) {
        return broadcast_to(matrices.to(dtype), batch_shape.concat({matrices.size(-2), matrices.size(-1)}));
    };
    const Tensor x = solver(broadcast_batch(a), broadcast_batch(columns));
    return b_is_vectors ? squeeze(x, -1) : x;
}

/// It reads values, so it runs any pending ops.
bool is_all_finite(std::string_view function_name, const Tensor& x) {
    const detail::LocalPause no_grad;
    return evaluate_condition(function_name, run_fused(x.numel(), [&] { return all(isfinite(x)); }));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
    if (a.dim() == 0 || b.dim() == 0)
        fail("matmul", "a and b must have rank 1 or more, but have shapes ", a.shape(), " and ", b.shape());
    if (a.shape().back() != b.shape()[std::max(b.dim() - 2, 0)]) {
        fail("matmul", "inner sizes differ: ", a.shape(), " and ", b.shape());
    }
    const DType dtype = get_float_dtype("matmul", a, b);
    if (a.dtype() != b.dtype()) return matmul(a.to(dtype), b.to(dtype));
    if (b.dim() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
    if (b.dim() == 2) return apply_flattened_matmul(a, b, false, nullptr);
    if (a.dim() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
    check_batch_shapes("matmul", a, b);
    // With `transpose_b`, the gradient of a transposed view has the view's memory order, which saves a copy.
    if (b.node().layout.strides.back() != 1) return apply_matmul(a, transpose_matrices(b), true);
    return apply_matmul(a, b, false);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
    if (x.dim() == 0 || weight.dim() != 2 || x.shape().back() != weight.shape()[1]) {
        fail("linear", "expected x of shape (..., in) and weight of shape (out, in), but got ", x.shape(), " and ",
             weight.shape());
    }
    if (bias.defined() && (bias.dim() != 1 || bias.numel() != weight.shape()[0])) {
        fail("linear", "bias must have shape (", weight.size(0), ") for weight of shape ", weight.shape(),
             ", but has shape ", bias.shape());
    }
    const DType dtype = promote_types(get_float_dtype("linear", x, weight), bias.defined() ? bias.dtype() : f32);
    if (x.dtype() != dtype || weight.dtype() != dtype || (bias.defined() && bias.dtype() != dtype)) {
        return linear(x.to(dtype), weight.to(dtype), bias.defined() ? bias.to(dtype) : bias);
    }
    if (bias.defined() && !bias.node().layout.contiguous) return linear(x, weight, contiguous(bias));
    return apply_flattened_matmul(x, weight, true, bias.defined() ? &bias : nullptr);
}

Tensor dot(const Tensor& a, const Tensor& b) {
    check_vectors("dot", a, b);
    if (a.numel() != b.numel()) fail("dot", "the sizes of a and b differ: ", a.shape(), " and ", b.shape());
    return run_fused(a.numel(), [&] { return sum(a * b); });
}

Tensor outer(const Tensor& a, const Tensor& b) {
    check_vectors("outer", a, b);
    return unsqueeze(a, 1) * b;
}

Tensor cholesky(const Tensor& a, CholeskyOptions options) {
    check_square("cholesky", a);
    if (options.upper) return transpose_matrices(cholesky(transpose_matrices(a)));
    Tensor factor = Cholesky::apply(a);
    if (!is_all_finite("cholesky", factor)) {
        fail("cholesky", "a matrix of shape ", a.shape(), " is not positive definite",
             is_all_finite("cholesky", tril(a)) ? "" : ": it contains NaN or an infinity");
    }
    return factor;
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options) {
    check_linear_system("solve_triangular", a, b, b.dim() == 1 || !options.left);
    check_batch_shapes("solve_triangular", a, b);
    if (!options.left) {
        const auto transpose_if_matrix = [](const Tensor& x) { return x.dim() < 2 ? x : transpose_matrices(x); };
        return transpose_if_matrix(solve_triangular(transpose_if_matrix(a), transpose_if_matrix(b),
                                                    {!options.upper, true, options.unitriangular}));
    }
    return apply_solver("solve_triangular", a, b, b.dim() == 1, [&](const Tensor& matrices, const Tensor& columns) {
        return SolveTriangular::apply(matrices, columns, options.upper, options.unitriangular);
    });
}

Tensor solve(const Tensor& a, const Tensor& b) {
    const bool b_is_vectors = b.dim() == 1 || b.shape() == a.shape().part(0, a.dim() - 1);
    check_linear_system("solve", a, b, b_is_vectors);
    if (!b_is_vectors) check_batch_shapes("solve", a, b);
    Tensor x = apply_solver("solve", a, b, b_is_vectors, Solve::apply);
    if (!is_all_finite("solve", x) && is_all_finite("solve", a) && is_all_finite("solve", b))
        fail("solve", "a matrix of shape ", a.shape(), " is singular");
    return x;
}

Tensor logdet(const Tensor& a) {
    check_square("logdet", a);
    return Logdet::apply(a);
}

}  // namespace xg
