// Process-wide settings: threads, instruction set and memory.
#pragma once

#include <xgrad/autodiff/ir/device.hpp>
#include <xgrad/autodiff/support/index_math.hpp>
#include <xgrad/autodiff/support/memory_usage.hpp>

#include <string_view>

namespace xg {

/// Sets the maximum number of threads that one op or plan uses. Results don't depend on it.
void set_num_threads(int count);
/// By default, OpenMP's thread count, limited to the container's CPU quota.
int get_num_threads();

/// The CPU kernels in use: "avx512", "avx2" or "baseline". The environment variable XGRAD_ISA overrides the choice.
std::string_view instruction_set();

/// The size of the memory pool of `device`, for all threads together.
MemoryUsage memory_usage(Device device = Device::cpu);

/// Returns idle buffers to the system and resets the peak, on all devices.
void release_memory();

namespace detail {
/// The number of bytes that could still be allocated on `device`.
Index get_free_memory(Device device);
}  // namespace detail

}  // namespace xg
