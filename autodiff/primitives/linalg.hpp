// Matmul, linear solvers and factorizations. Operands are batches of matrices with one floating-point dtype.
#pragma once

#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/primitives/base.hpp>
#include <xgrad/autodiff/runtime/device.hpp>

namespace xg::primitives {

inline Shape get_batch_shape(const Tensor& matrices) { return matrices.shape().part(0, matrices.dim() - 2); }
inline Tensor transpose_matrices(const Tensor& matrices) { return transpose(matrices, -1, -2); }

/// a @ b, plus an optional bias row. Either operand may be read transposed, so the backward pass needs no views.
struct Matmul : Base<PrimitiveKind::matmul> {
    using Params = MatmulParams;
    static constexpr auto name = "matmul";
    static constexpr unsigned saved_mask = save_first | save_second;

    static Tensor apply(const Tensor& a, const Tensor& b, const Params& params = {}, const Tensor* bias = nullptr);
    static Tensor gradient(const BackwardContext& context);
};

// The primitives below require equal batch shapes. A failed factorization gives non-finite values.

struct SolveTriangular : Standalone {
    using Params = SolveTriangularParams;
    static constexpr auto name = "solve_triangular";
    static constexpr unsigned saved_mask = save_first | save_result;
    static Tensor apply(const Tensor& a, const Tensor& b, bool upper, bool unitriangular) {
        return apply_contiguous<SolveTriangular>({upper, unitriangular}, b.shape(), a, b);
    }
    static Tensor gradient(const BackwardContext& context) {
        const auto [upper, unitriangular] = context.get_params<Params>();
        Tensor b_gradient = apply(transpose_matrices(context.input(0)), context.upstream, !upper, unitriangular);
        if (context.input_index == 1) return b_gradient;
        const Tensor a_gradient = -Matmul::apply(b_gradient, context.result(), {.transpose_b = true});
        return upper ? triu(a_gradient, unitriangular ? 1 : 0) : tril(a_gradient, unitriangular ? -1 : 0);
    }
};

struct Solve : Standalone {
    static constexpr auto name = "solve";
    static constexpr unsigned saved_mask = save_first | save_result;
    static Tensor apply(const Tensor& a, const Tensor& b) { return apply_contiguous<Solve>({}, b.shape(), a, b); }
    static Tensor gradient(const BackwardContext& context) {
        Tensor b_gradient = apply(transpose_matrices(context.input(0)), context.upstream);
        return context.input_index == 1 ? b_gradient
                                        : -Matmul::apply(b_gradient, context.result(), {.transpose_b = true});
    }
};

struct Logdet : Standalone {
    static constexpr auto name = "logdet";
    static constexpr unsigned saved_mask = save_first;
    static Tensor apply(const Tensor& a) { return apply_contiguous<Logdet>({}, get_batch_shape(a), a); }
    static Tensor gradient(const BackwardContext& context) {
        const Tensor& a = context.input();
        const DeviceScope device_scope(a.device());
        return Solve::apply(transpose_matrices(a),
                            unsqueeze(unsqueeze(context.upstream, -1), -1) * eye(a.size(-1), a.dtype()));
    }
};

/// The lower triangular Cholesky factor L of a symmetric matrix.
struct Cholesky : Standalone {
    static constexpr auto name = "cholesky";
    static constexpr unsigned saved_mask = save_result;
    static Tensor apply(const Tensor& a) { return apply_contiguous<Cholesky>({}, a.shape(), a); }
    /// L^-T S L^-1, where S is the symmetric matrix with the lower triangle of L^T tril(upstream) / 2.
    static Tensor gradient(const BackwardContext& context) {
        const Tensor upper = transpose_matrices(context.result());
        const Tensor half = Matmul::apply(upper, tril(context.upstream)) / 2;
        const Tensor left = SolveTriangular::apply(upper, tril(half) + transpose_matrices(tril(half, -1)), true, false);
        return SolveTriangular::apply(upper, transpose_matrices(left), true, false);
    }
};

}  // namespace xg::primitives
