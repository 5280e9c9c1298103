// Subspace iteration: repeatedly multiply a basis by the covariance matrix, which is never formed, and orthonormalize
// it. The first iterations use a small sample of the rows, and the last a large one.
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/tabular/report/pca.hpp>
#include <xgrad/tabular/report/sampling.hpp>

namespace xg::train::report {
namespace {

/// Extra basis vectors, which speed up the convergence of the last requested components.
constexpr Index oversampling = 32;
constexpr int small_sample_iterations = 6;
constexpr int large_sample_iterations = 2;

/// Samples the indices of about `element_count / width` rows, at most `max_row_count`, and splits them into blocks.
std::vector<Tensor> sample_index_blocks(Index row_count, Index width, Index element_count, Index max_row_count) {
    return split(tensor(sample_indices(row_count, std::clamp(element_count / width, Index{256}, max_row_count))),
                 Pca::get_block_size(width));
}

/// Orthonormalizes f64 columns by Cholesky QR.
Tensor orthonormalize(const Tensor& columns) {
    const Tensor identity = eye(columns.size(1), f64);
    const Tensor normalized = columns / norm(columns, 2, 0);
    const Tensor factor = cholesky(matmul(transpose(normalized), normalized) + 1e-12 * identity);
    return linear(normalized, solve_triangular(factor, identity, {}));
}

/// Returns the next basis from `product` = matrix @ `basis`. A small diagonal shift leaves the eigenvectors unchanged,
/// and keeps the columns independent if the matrix is rank-deficient.
Tensor compute_next_basis(const Tensor& basis, const Tensor& product) {
    return orthonormalize(orthonormalize(product + (1e-6 * norm(product) + 1e-30) * basis));
}

/// Returns the eigenvectors of a small covariance matrix, by decreasing eigenvalue. A larger matrix gets fewer
/// iterations, since the oversampled vectors are a smaller part of it.
Tensor compute_eigenvectors(const Tensor& covariance) {
    const Index size = covariance.size(0);
    Tensor vectors = eye(size, f64);
    for (Index iterations = std::min<Index>(64, (Index{1} << 26) / size / size / size); iterations > 0; --iterations) {
        vectors = compute_next_basis(vectors, matmul(covariance, vectors));
    }
    return vectors;
}

Tensor compute_nanmean(const Pca::RowGetter& get_rows, const std::vector<Tensor>& blocks, Index width) {
    Tensor total = zeros({width}, f64);
    Tensor observed_counts = zeros({width}, f64);
    for (const Tensor& block : blocks) {
        const Tensor rows = get_rows(block);
        Tensor sums = sum(rows, 0);
        observed_counts += rows.size(0);
        if (any(isnan(sums))) {
            sums = sum(where(isnan(rows), 0, rows), 0);
            observed_counts -= sum(isnan(rows), 0);
        }
        total += sums;
    }
    return (total / clamp_min(observed_counts, 1)).to(f32);
}

}  // namespace

Pca::Pca(const RowGetter& get_rows, Index row_count, Index width, Index component_count) {
    const std::vector<Tensor> large_sample = sample_index_blocks(row_count, width, 64 << 20, 200'000);
    mean_ = compute_nanmean(get_rows, large_sample, width);
    const auto multiply_by_covariance = [&](const std::vector<Tensor>& sample, const Tensor& basis) {
        const Tensor basis_f32 = basis.to(f32);
        Tensor product = zeros({basis.size(1), width});
        for (const Tensor& block : sample) {
            const Tensor rows = subtract_mean(get_rows(block));
            product += matmul(transpose(matmul(rows, basis_f32)), rows);
        }
        return contiguous(transpose(product)).to(f64);
    };

    const std::vector<Tensor> small_sample = sample_index_blocks(row_count, width, 4 << 20, 20'000);
    Tensor basis = randn({width, std::min(component_count + oversampling, width)}, Generator(0), f64);
    Tensor product = basis;
    for (int iteration = 0; iteration < small_sample_iterations + large_sample_iterations; ++iteration) {
        basis = compute_next_basis(basis, product);
        product = multiply_by_covariance(iteration < small_sample_iterations ? small_sample : large_sample, basis);
    }
    const Tensor eigenvectors = compute_eigenvectors(matmul(transpose(basis), product));
    const Tensor leading = narrow(eigenvectors, 1, 0, std::min(component_count, width));
    principal_axes_ = compute_next_basis(matmul(basis, leading), matmul(product, leading)).to(f32);
}

Tensor Pca::project(const Tensor& rows) const { return matmul(subtract_mean(rows), principal_axes_); }

Tensor Pca::reconstruct(const Tensor& rows) const {
    const Tensor missing = isnan(rows);
    Tensor reconstruction = linear(project(rows), principal_axes_, mean_);
    // Each imputation moves toward the least-squares fit of the observed values.
    for (int iterations = any(missing) ? 16 : 0; iterations > 0; --iterations) {
        reconstruction = linear(project(where(missing, reconstruction, rows)), principal_axes_, mean_);
    }
    return reconstruction;
}

Index Pca::get_block_size(Index width) { return std::max<Index>(64, (Index{1} << 19) / width); }

Tensor Pca::subtract_mean(const Tensor& rows) const {
    const Tensor differences = rows - mean_;
    return isnan(sum(differences)) ? where(isnan(differences), 0, differences) : differences;
}

}  // namespace xg::train::report
