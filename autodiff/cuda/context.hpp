// The process's CUDA state. All work is enqueued on one stream of device 0, so it runs in order.
#pragma once

#include <xgrad/autodiff/support/index_math.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace xg::detail::cuda {

/// Unless `status` is `cudaSuccess`, throws "cuda: cannot <action>: <reason>".
void check_status(cudaError_t status, std::string_view action);

struct CudaContext {
    std::string device_name;
    int architecture = 0;  ///< the compute capability times 10, such as 90
    cudaStream_t stream = nullptr;
    cudaStream_t capture_stream = nullptr;  ///< used only to capture graphs
    /// Guards launches, graph captures, the cuBLAS handle and the cache of eager stages.
    std::mutex mutex;
};

/// Initializes CUDA on the first call. Throws if there is no usable GPU.
CudaContext& get_cuda_context();

/// Whether `exit` has begun. The CUDA runtime may be unloaded by then, so destructors leak their handles.
bool is_process_exiting();

/// Makes device 0 current on this thread, and restores the application's device at the end of the scope. Every entry
/// point that calls CUDA opens one. Throws if there is no GPU.
class DeviceGuard {
public:
    DeviceGuard();
    DeviceGuard(const DeviceGuard&) = delete;
    DeviceGuard& operator=(const DeviceGuard&) = delete;
    ~DeviceGuard();

private:
    int previous_device_ = 0;
};

/// Waits for all enqueued work. It does not initialize CUDA.
void synchronize_stream();

/// Enqueues a copy to the GPU. `source` has been read when this returns.
void upload(std::byte* destination, const std::byte* source, Index size);
/// Copies from the GPU, after all enqueued work, and waits for the copy.
void download(std::byte* destination, const std::byte* source, Index size);

}  // namespace xg::detail::cuda
