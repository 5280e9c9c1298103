// Compiles generated kernels at run time, with NVRTC.
#pragma once

#include <xgrad/autodiff/cuda/context.hpp>

#include <memory>
#include <vector>

namespace xg::detail::cuda {

/// Returns the cubin of `source` for an architecture such as 90. It needs no GPU.
std::vector<char> compile_to_cubin(const std::string& source, int architecture);

/// A kernel that is compiled and loaded on first use. Its source defines a `__global__` function named `run`.
class Kernel {
public:
    /// The cached kernel for `source`, which determines `shared_memory_size`.
    static std::shared_ptr<Kernel> from_source(std::string source, Index shared_memory_size);

    Kernel(std::string source, Index shared_memory_size)
        : source_(std::move(source)), shared_memory_size_(shared_memory_size) {}
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    ~Kernel();

    /// Compiles and loads the kernel if necessary, and returns its handle. It is thread-safe.
    void* load_function();
    const std::string& source() const { return source_; }
    /// The dynamic shared memory per block, in bytes.
    Index shared_memory_size() const { return shared_memory_size_; }

private:
    std::string source_;
    Index shared_memory_size_;
    std::mutex mutex_;
    cudaLibrary_t library_ = nullptr;
    cudaKernel_t function_ = nullptr;
};

}  // namespace xg::detail::cuda
