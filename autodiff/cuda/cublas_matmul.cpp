#include <xgrad/autodiff/cuda/cublas_matmul.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <cublas_v2.h>

#include <algorithm>
#include <bit>

namespace xg::detail::cuda {
namespace {

constexpr Index workspace_size = Index{32} << 20;

void check_cublas_status(cublasStatus_t status, std::string_view action) {
    if (status != CUBLAS_STATUS_SUCCESS) fail("cuda", "cannot ", action, ": ", cublasGetStatusString(status));
}

/// Runs one small matmul. cuBLAS initializes itself in its first call, which must not be inside a graph capture.
void warm_up_cublas(cublasHandle_t handle) {
    constexpr int size = 16;
    constexpr Index element_count = size * size;
    const Ref<Storage> storage = allocate_device_storage(2 * element_count * Index{sizeof(float)});
    auto* const input = reinterpret_cast<float*>(storage->data);
    const float one = 1;
    const float zero = 0;
    check_status(cudaMemsetAsync(input, 0, element_count * sizeof(float), get_cuda_context().stream),
                 "initialize cuBLAS");
    check_cublas_status(cublasSetStream(handle, get_cuda_context().stream), "initialize cuBLAS");
    check_cublas_status(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, input, size, input, size,
                                    &zero, input + element_count, size),
                        "initialize cuBLAS");
}

cublasHandle_t get_cublas_handle() {
    static auto* const handle = [] {
        cublasHandle_t created = nullptr;
        check_cublas_status(cublasCreate(&created), "initialize cuBLAS");
        std::unique_ptr<cublasContext, decltype(&cublasDestroy)> owner(created, cublasDestroy);
        warm_up_cublas(created);
        return owner.release();
    }();
    return handle;
}

/// Smaller matmuls run in kernels/matmul.cuh, which also fuses the elementwise ops that follow.
bool is_large_matmul(const MatmulGeometry& geometry) {
    constexpr Index min_multiply_count = Index{1} << 28;
    constexpr Index min_k_size = 4096;
    const Index output_count = geometry.batch_shape.numel() * geometry.a.outer_size * geometry.b.outer_size;
    return output_count * geometry.k_size >= min_multiply_count || geometry.k_size >= min_k_size;
}

}  // namespace

std::optional<CublasMatmul::Matrix> CublasMatmul::Matrix::from_geometry(const MatmulGeometry& geometry,
                                                                        const MatmulGeometry::Matrix& matrix) {
    const Strides batch_strides = coalesce_strides(geometry.batch_shape, matrix.batch_strides).second;
    const Index batch_stride = batch_strides.empty() ? 0 : batch_strides[0];
    if (batch_strides.size() > 1 || batch_stride < 0) return std::nullopt;
    // The stride of an axis of size 1 is arbitrary.
    const Index outer_stride = matrix.outer_size == 1 ? geometry.k_size : matrix.outer_stride;
    if (matrix.k_stride == 1 && outer_stride >= geometry.k_size)
        return Matrix{true, matrix.outer_size, outer_stride, batch_stride};
    if ((matrix.outer_stride == 1 || matrix.outer_size == 1) && matrix.k_stride >= matrix.outer_size)
        return Matrix{false, matrix.outer_size, matrix.k_stride, batch_stride};
    return std::nullopt;
}

std::optional<CublasMatmul> CublasMatmul::from_step(const Step& step) {
    if (step.get_kind() != PrimitiveKind::matmul) return std::nullopt;
    const auto geometry = MatmulGeometry::from_step(step);
    const std::optional a = Matrix::from_geometry(geometry, geometry.a);
    const std::optional b = Matrix::from_geometry(geometry, geometry.b);
    if (!is_large_matmul(geometry) || !a || !b) return std::nullopt;
    return CublasMatmul(step, geometry, *a, *b);
}

CublasMatmul::CublasMatmul(const Step& step, const MatmulGeometry& geometry, const Matrix& a, const Matrix& b)
    : a_(a),
      b_(b),
      k_size_(geometry.k_size),
      batch_size_(geometry.batch_shape.numel()),
      dtype_(step.get_output_layout().dtype),
      allow_bf16_(step.params.as<MatmulParams>().allow_bf16),
      address_slots_{step.operands[0].address_slot, step.operands[1].address_slot, step.operands[2].address_slot} {}

void CublasMatmul::assign_workspace(std::size_t workspace_index) {
    // Never freed, since captured graphs hold these addresses.
    static auto& workspaces = *new std::array<Ref<Storage>, workspace_count>;
    Ref<Storage>& workspace = workspaces.at(workspace_index);
    if (!workspace) workspace = allocate_device_storage(workspace_size);
    workspace_ = workspace->data;
    get_cublas_handle();
}

bool CublasMatmul::bind_arguments(std::span<std::byte* const> addresses) {
    const auto previous_addresses = addresses_;
    std::ranges::transform(address_slots_, addresses_.begin(),
                           [&](int slot) { return addresses[static_cast<std::size_t>(slot)]; });
    return addresses_ != previous_addresses;
}

std::array<int, 3> CublasMatmul::get_alignments() const {
    std::array<int, 3> alignments{};
    std::ranges::transform(addresses_, alignments.begin(), [](const std::byte* address) {
        return 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(address) | std::uintptr_t{device_alignment});
    });
    return alignments;
}

void CublasMatmul::enqueue(cudaStream_t stream) const {
    auto* const handle = get_cublas_handle();
    check_cublas_status(cublasSetStream(handle, stream), "set the cuBLAS stream");
    check_cublas_status(cublasSetWorkspace(handle, workspace_, workspace_size), "set the cuBLAS workspace");
    const cudaDataType type = dtype_ == f32 ? CUDA_R_32F : CUDA_R_64F;
    const cublasComputeType_t compute_type = dtype_ == f64 ? CUBLAS_COMPUTE_64F
                                             : allow_bf16_ ? CUBLAS_COMPUTE_32F_FAST_16BF
                                                           : CUBLAS_COMPUTE_32F;
    visit_element_type(dtype_, [&]<class T>(T zero) {
        // cuBLAS is column-major, so it computes the transposed output, B^T A^T.
        const T one = 1;
        check_cublas_status(
            cublasGemmStridedBatchedEx_64(
                handle, b_.is_k_major ? CUBLAS_OP_T : CUBLAS_OP_N, a_.is_k_major ? CUBLAS_OP_N : CUBLAS_OP_T,
                b_.outer_size, a_.outer_size, k_size_, &one, addresses_[1], type, b_.leading_dimension, b_.batch_stride,
                addresses_[0], type, a_.leading_dimension, a_.batch_stride, &zero, addresses_[2], type, b_.outer_size,
                a_.outer_size * b_.outer_size, batch_size_, compute_type, CUBLAS_GEMM_DEFAULT),
            "run a cuBLAS matmul");
    });
}

}  // namespace xg::detail::cuda
