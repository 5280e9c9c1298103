#include <xgrad/autodiff/cuda/context.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <atomic>
#include <cstdlib>
#include <memory>

namespace xg::detail::cuda {
namespace {

constexpr int device_index = 0;

std::atomic<bool> is_initialized = false;
std::atomic<bool> is_exiting = false;

CudaContext& create_context() {
    int device_count = 0;
    check_status(cudaGetDeviceCount(&device_count), "find a GPU");
    cudaDeviceProp properties{};
    check_status(cudaGetDeviceProperties(&properties, device_index), "find a GPU");
    if (properties.major < 8) {
        fail("cuda", "needs a GPU of compute capability 8.0 or later, but the ", properties.name, " has ",
             properties.major, '.', properties.minor);
    }
    const DeviceGuard guard;
    auto context = std::make_unique<CudaContext>(properties.name, 10 * properties.major + properties.minor);
    for (cudaStream_t* stream : {&context->stream, &context->capture_stream})
        check_status(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "create a stream");
    // Registered after the CUDA runtime's own handler, and so called before it.
    if (std::atexit([] { is_exiting = true; }) != 0) fail("cuda", "cannot register an exit handler");
    is_initialized = true;
    return *context.release();  // never destroyed, since static tensors may use it during exit
}

}  // namespace

void check_status(cudaError_t status, std::string_view action) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // clears the error, which another library would otherwise report as its own
    fail("cuda", "cannot ", action, ": ", cudaGetErrorString(status));
}

CudaContext& get_cuda_context() {
    static CudaContext& context = create_context();
    return context;
}

bool is_process_exiting() { return is_exiting; }

DeviceGuard::DeviceGuard() {
    check_status(cudaGetDevice(&previous_device_), "find a GPU");
    // Called even if the device is already current: cuBLAS needs the primary context bound to this thread.
    check_status(cudaSetDevice(device_index), "select the GPU");
}

DeviceGuard::~DeviceGuard() {
    if (previous_device_ != device_index) cudaSetDevice(previous_device_);
}

void synchronize_stream() {
    if (!is_initialized) return;
    const DeviceGuard guard;
    check_status(cudaStreamSynchronize(get_cuda_context().stream), "synchronize with the GPU");
}

void upload(std::byte* destination, const std::byte* source, Index size) {
    const DeviceGuard guard;
    // cudaMemcpyAsync does not guarantee to have read pageable memory on return. Only the batch API has this attribute.
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderDuringApiCall;
    void* const destinations[]{destination};
    const void* const sources[]{source};
    const std::size_t sizes[]{static_cast<std::size_t>(size)};
    std::size_t first_copy_index = 0;
    check_status(cudaMemcpyBatchAsync(destinations, sources, sizes, 1, &attributes, &first_copy_index, 1,
                                      get_cuda_context().stream),
                 "copy to the GPU");
}

void download(std::byte* destination, const std::byte* source, Index size) {
    const DeviceGuard guard;
    check_status(cudaMemcpyAsync(destination, source, static_cast<std::size_t>(size), cudaMemcpyDeviceToHost,
                                 get_cuda_context().stream),
                 "copy from the GPU");
    synchronize_stream();
}

}  // namespace xg::detail::cuda
