// The host memory pool, from which tensors, tapes and traces allocate.
#pragma once

#include <xgrad/autodiff/support/memory_usage.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <vector>

namespace xg::detail {

/// Every block of the pool starts on a cache line.
inline constexpr std::size_t block_alignment = 64;

/// A size rounded up to a multiple of the cache line, and then to one of eight classes per power of two.
struct SizeClass {
    constexpr explicit SizeClass(std::size_t requested_bytes) {
        const std::size_t last_cache_line = (std::max<std::size_t>(requested_bytes, 1) - 1) / block_alignment;
        const auto shift = static_cast<std::size_t>(std::bit_width(last_cache_line | 15U)) - 4;
        index = 8 * shift + (last_cache_line >> shift);
        bytes = (((last_cache_line >> shift) + 1) << shift) * block_alignment;
    }
    std::size_t index;
    std::size_t bytes;
};

/// The header that an idle block stores in its own memory.
struct FreeBlock {
    FreeBlock* next;
    std::size_t bytes;
};

/// One intrusive list of idle blocks per size class.
template <std::size_t MaxBlockSize>
struct FreeLists {
    void push(void* block, SizeClass size) {
        heads[size.index] = new (block) FreeBlock{heads[size.index], size.bytes};
        bytes += size.bytes;
    }
    FreeBlock* pop(std::size_t index) {
        FreeBlock* block = heads[index];
        if (block == nullptr) return nullptr;
        heads[index] = block->next;
        bytes -= block->bytes;
        return block;
    }

    std::array<FreeBlock*, SizeClass(MaxBlockSize).index + 1> heads{};
    std::size_t bytes = 0;  ///< the total size of the blocks
};

inline constexpr std::size_t max_thread_cached_size = std::size_t{1} << 15;

/// A thread's lock-free cache of small blocks, up to `limit` bytes in total.
struct ThreadCache : FreeLists<max_thread_cached_size> {
    std::size_t limit = 0;
};
extern constinit thread_local ThreadCache thread_cache;

/// The slow paths, which lock the global pool.
void* allocate_global(std::size_t bytes);
void deallocate_global(void* block, SizeClass size) noexcept;

/// Returns an uninitialized block. Any thread may pass it to `deallocate`, with the same `bytes`.
inline void* allocate(std::size_t bytes) {
    void* block = bytes <= max_thread_cached_size ? thread_cache.pop(SizeClass(bytes).index) : nullptr;
    return block != nullptr ? block : allocate_global(bytes);
}

inline void deallocate(void* block, std::size_t bytes) noexcept {
    const SizeClass size(bytes);
    if (bytes > max_thread_cached_size || thread_cache.bytes >= thread_cache.limit)
        return deallocate_global(block, size);
    thread_cache.push(block, size);
}

MemoryUsage get_pool_usage();
/// Returns this thread's cache and all idle blocks to the system, and resets the peak.
void release_pool();

/// An RAII owner of an uninitialized block.
class PoolBlock {
public:
    explicit PoolBlock(std::ptrdiff_t bytes) : bytes_(static_cast<std::size_t>(bytes)), data_(allocate(bytes_)) {}
    PoolBlock(const PoolBlock&) = delete;
    PoolBlock& operator=(const PoolBlock&) = delete;
    ~PoolBlock() { deallocate(data_, bytes_); }

    std::byte* data() const { return static_cast<std::byte*>(data_); }

private:
    std::size_t bytes_;
    void* data_;
};

template <class T>
struct PoolAllocator {
    using value_type = T;

    PoolAllocator() = default;
    template <class Other>
    PoolAllocator(const PoolAllocator<Other>& /*other*/) {}

    // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer
    T* allocate(std::size_t count) { return static_cast<T*>(detail::allocate(count * sizeof(T))); }
    void deallocate(T* block, std::size_t count) { detail::deallocate(block, count * sizeof(T)); }
    // NOLINTEND(bugprone-sizeof-expression)
    bool operator==(const PoolAllocator&) const = default;
};

/// A vector for code that runs in every training step, which must not call the system allocator.
template <class T>
using PoolVector = std::vector<T, PoolAllocator<T>>;

}  // namespace xg::detail
