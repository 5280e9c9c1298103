// Large matmuls, which run in cuBLAS.
#pragma once

#include <xgrad/autodiff/cuda/context.hpp>
#include <xgrad/autodiff/cuda/job.hpp>

namespace xg::detail::cuda {

class CublasMatmul {
public:
    /// The number of matmuls that can run concurrently, since each needs its own workspace.
    static constexpr std::size_t workspace_count = 4;

    /// Empty unless `step` is a matmul that is large enough for cuBLAS, with strides that cuBLAS supports.
    static std::optional<CublasMatmul> from_step(const Step& step);

    /// Initializes cuBLAS and allocates the workspace. Neither is allowed during a graph capture.
    void assign_workspace(std::size_t workspace_index);
    /// Takes the operands' addresses from an address table, and returns whether any has changed.
    bool bind_arguments(std::span<std::byte* const> addresses);
    /// The alignment of each bound operand in bytes, at most 256. cuBLAS may select its kernels by these.
    std::array<int, 3> get_alignments() const;
    void enqueue(cudaStream_t stream) const;

private:
    /// An operand in BLAS terms.
    struct Matrix {
        static std::optional<Matrix> from_geometry(const MatmulGeometry& geometry,
                                                   const MatmulGeometry::Matrix& matrix);

        bool is_k_major;  ///< whether K is the contiguous axis
        Index outer_size;
        Index leading_dimension;
        Index batch_stride;
    };

    CublasMatmul(const Step& step, const MatmulGeometry& geometry, const Matrix& a, const Matrix& b);

    Matrix a_;
    Matrix b_;
    Index k_size_;
    Index batch_size_;
    DType dtype_;
    bool allow_bf16_;
    std::array<int, 3> address_slots_;  // of A, B and the output
    std::array<std::byte*, 3> addresses_{};
    std::byte* workspace_ = nullptr;
};

}  // namespace xg::detail::cuda
