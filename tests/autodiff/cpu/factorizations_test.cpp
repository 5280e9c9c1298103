// Factorizations of matrices that span several blocks, against the factors that they were built from.
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

namespace xg::test {
namespace {

TEST_CASE("cholesky, logdet and the solvers recover known factors and solutions") {
    Sampler sampler;
    for (const DType dtype : float_dtypes) {
        for (const Index order : {1, 2, 15, 16, 17, 32, 50, 131}) {
            INFO(text(order, " rows in ", dtype));
            const Tensor diagonal = sampler.uniform({order}, dtype, 1, 2);
            const Tensor strict = tril(sampler.uniform({order, order}, dtype), -1) / order;
            const Tensor lower = strict + diag(diagonal);
            const Tensor upper = transpose(lower);
            const Tensor square = matmul(lower, upper);
            const Tensor nan_triangle = triu(full({order, order}, nan, dtype), 1);
            CHECK(close(cholesky(square + nan_triangle), lower));
            CHECK(close(logdet(flip(square, {0, 1})), 2 * sum(log(diagonal))));

            const Tensor shuffled = flip(square, 0);  // needs a row swap at every step
            if (order / 2 % 2 == 1) CHECK(has_values(logdet(shuffled), {nan}));
            for (const Index rhs_count : {1, 19, 200}) {
                const Tensor x = sampler.uniform({order, rhs_count}, dtype);
                CHECK(close(solve_triangular(lower + nan_triangle, matmul(lower, x), {.upper = false}), x));
                CHECK(close(solve_triangular(upper + transpose(nan_triangle), matmul(upper, x), {.upper = true}), x));
                CHECK(
                    close(solve_triangular(lower, matmul(strict, x) + x, {.upper = false, .unitriangular = true}), x));
                const auto solved = [&] { return solve(shuffled, matmul(shuffled, x)); };
                CHECK(close(solved(), x));
                CHECK(is_bitwise_equal(run_with_threads(3, solved), run_with_threads(1, solved)));
            }
        }
    }
}

}  // namespace
}  // namespace xg::test
