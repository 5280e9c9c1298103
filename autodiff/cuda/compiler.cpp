#include <xgrad/autodiff/cuda/compiler.hpp>
#include <xgrad/autodiff/cuda/embedded.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <nvrtc.h>

#include <array>
#include <unordered_map>

namespace xg::detail::cuda {
namespace {

void check_nvrtc_status(nvrtcResult status) {
    if (status != NVRTC_SUCCESS) fail("cuda", "cannot compile a kernel: ", nvrtcGetErrorString(status));
}

/// Reads a program's log or cubin, through the pair of NVRTC functions for it.
std::vector<char> read_program_output(nvrtcProgram program, auto get_size, auto get_contents) {
    std::size_t size = 0;
    check_nvrtc_status(get_size(program, &size));
    std::vector<char> contents(size);
    check_nvrtc_status(get_contents(program, contents.data()));
    return contents;
}

}  // namespace

std::vector<char> compile_to_cubin(const std::string& source, int architecture) {
    std::vector<const char*> header_names;
    std::vector<const char*> header_sources;
    for (const EmbeddedHeader& header : embedded_headers) {
        header_names.push_back(header.name);
        header_sources.push_back(header.source);
    }
    nvrtcProgram program = nullptr;
    check_nvrtc_status(nvrtcCreateProgram(&program, source.c_str(), "xgrad.cu", static_cast<int>(header_names.size()),
                                          header_sources.data(), header_names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

    // Contraction is off, as on the CPU, so that fusion does not change rounding. Formulas call `fma` explicitly.
    const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
    const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space", "--fmad=false",
                             "--disable-warnings"};
    const nvrtcResult status = nvrtcCompileProgram(program, options.size(), options.data());
    if (status != NVRTC_SUCCESS) {
        fail("cuda", "cannot compile a kernel: ", nvrtcGetErrorString(status), '\n',
             read_program_output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).data());
    }
    return read_program_output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

std::shared_ptr<Kernel> Kernel::from_source(std::string source, Index shared_memory_size) {
    constexpr std::size_t max_cache_size = 4096;
    static std::mutex mutex;
    static auto& cache = *new std::unordered_map<std::string_view, std::shared_ptr<Kernel>>;
    const std::lock_guard lock(mutex);
    if (const auto entry = cache.find(source); entry != cache.end()) return entry->second;
    if (cache.size() >= max_cache_size) cache.clear();  // launches keep their own kernels alive
    auto kernel = std::make_shared<Kernel>(std::move(source), shared_memory_size);
    return cache[kernel->source_] = kernel;
}

Kernel::~Kernel() {
    if (library_ == nullptr || is_process_exiting()) return;
    // A destructor cannot throw. A failure of the stream is sticky, so the next CUDA call reports it.
    if (cudaStreamSynchronize(get_cuda_context().stream) == cudaSuccess) cudaLibraryUnload(library_);
}

void* Kernel::load_function() {
    const std::lock_guard lock(mutex_);
    if (function_ != nullptr) return function_;
    const DeviceGuard guard;
    if (library_ == nullptr) {
        const std::vector<char> cubin = compile_to_cubin(source_, get_cuda_context().architecture);
        check_status(cudaLibraryLoadData(&library_, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                     "load a kernel");
    }
    cudaKernel_t function = nullptr;
    check_status(cudaLibraryGetKernel(&function, library_, "run"), "load a kernel");
    check_status(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      static_cast<int>(shared_memory_size_)),
                 "set a kernel's shared memory size");
    return function_ = function;
}

}  // namespace xg::detail::cuda
