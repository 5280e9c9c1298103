// The caching allocator for device memory.
#pragma once

#include <xgrad/autodiff/ir/node.hpp>
#include <xgrad/autodiff/support/memory_usage.hpp>

namespace xg::detail::cuda {

/// The alignment of cudaMalloc, in bytes. Plans align their temporaries to it too, since cuBLAS selects its kernels by
/// alignment, and compiled results must equal eager ones.
inline constexpr Index device_alignment = 256;

/// Uninitialized device memory. It may be released while enqueued work still uses it, since there is only one stream.
Ref<Storage> allocate_device_storage(Index size);

/// At least `size` bytes for a plan's temporaries. Plans run in stream order, so they all share one arena, and its
/// address changes only when it grows.
Ref<Storage> get_shared_arena(Index size);

MemoryUsage get_device_pool_usage();
/// The device's free memory plus the pool's idle blocks, in bytes.
Index get_allocatable_size();
/// Frees the arena and the idle blocks, and resets the peak.
void release_idle_memory();

}  // namespace xg::detail::cuda
