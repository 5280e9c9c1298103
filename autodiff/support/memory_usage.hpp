#pragma once

#include <cstddef>

namespace xg {

/// The size of a device's memory pool, in bytes.
struct MemoryUsage {
    std::size_t used;  ///< by tensors and tapes now, plus up to 2 MiB of small cached blocks per thread
    std::size_t peak;  ///< the maximum of `used` since `release_memory`
    std::size_t idle;  ///< free, but retained for reuse
};

}  // namespace xg
