// Free lists by size class: a lock-free cache per thread for small blocks, backed by one global pool.
#include <xgrad/autodiff/support/out_of_memory.hpp>
#include <xgrad/autodiff/support/pool.hpp>
#include <xgrad/autodiff/support/sanitizers.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <mutex>

namespace xg {
namespace {

using namespace detail;

// Recycling would hide a use after free from AddressSanitizer, and rounding up would hide an overrun.
constexpr std::size_t max_pooled_size = has_address_sanitizer ? 0 : std::size_t{1} << 29;
constexpr std::size_t thread_cache_capacity = std::size_t{1} << 21;
/// Before a system allocation, idle blocks are trimmed to the peak usage, but not below this many bytes.
constexpr std::size_t min_idle_limit = std::size_t{1} << 22;

void* allocate_from_system(std::size_t bytes) {
    void* const block = ::operator new(bytes, std::align_val_t{block_alignment});
#ifdef MADV_HUGEPAGE
    // With small pages, the page faults of a new block take several times as long as filling it.
    constexpr std::size_t huge_page_size = 1 << 21;
    void* start = block;
    if (std::align(huge_page_size, huge_page_size, start, bytes))
        ::madvise(start, bytes - bytes % huge_page_size, MADV_HUGEPAGE);
#endif
    return block;
}

void free_to_system(void* block) { ::operator delete(block, std::align_val_t{block_alignment}); }

class GlobalPool {
public:
    void* allocate(std::size_t requested_bytes) {
        const SizeClass size(requested_bytes);
        const std::lock_guard lock(mutex_);
        void* block = size.bytes <= max_pooled_size ? idle_blocks_.pop(size.index) : nullptr;
        if (block == nullptr) {
            // Bounds the idle memory when the requested sizes keep changing.
            trim_idle_blocks(std::max(peak_bytes_, min_idle_limit));
            block = allocate_new_block(has_address_sanitizer ? requested_bytes : size.bytes);
        }
        used_bytes_ += size.bytes;
        peak_bytes_ = std::max(peak_bytes_, used_bytes_);
        return block;
    }

    void deallocate(void* block, SizeClass size) {
        const std::lock_guard lock(mutex_);
        used_bytes_ -= size.bytes;
        // A thread without a cache recycles nothing, which also lets a test make any allocation fail.
        if (size.bytes <= max_pooled_size && thread_cache.limit > 0) {
            idle_blocks_.push(block, size);
        } else {
            free_to_system(block);
        }
    }

    MemoryUsage get_usage() {
        const std::lock_guard lock(mutex_);
        return {.used = used_bytes_, .peak = peak_bytes_, .idle = idle_blocks_.bytes};
    }

    void release() {
        const std::lock_guard lock(mutex_);
        trim_idle_blocks(0);
        peak_bytes_ = used_bytes_;
    }

private:
    /// If the system allocator fails, frees all idle blocks and retries.
    void* allocate_new_block(std::size_t bytes) {
        try {
            return allocate_from_system(bytes);
        } catch (const std::bad_alloc&) {
            if (idle_blocks_.bytes == 0) throw OutOfMemory("memory", bytes, used_bytes_);
        }
        trim_idle_blocks(0);
        return allocate_new_block(bytes);
    }

    /// Frees idle blocks, largest first, until at most `max_bytes` remain.
    void trim_idle_blocks(std::size_t max_bytes) {
        for (std::size_t index = idle_blocks_.heads.size(); idle_blocks_.bytes > max_bytes && index-- > 0;) {
            while (idle_blocks_.bytes > max_bytes && idle_blocks_.heads[index] != nullptr)
                free_to_system(idle_blocks_.pop(index));
        }
    }

    std::mutex mutex_;
    FreeLists<max_pooled_size> idle_blocks_;
    std::size_t used_bytes_ = 0;
    std::size_t peak_bytes_ = 0;
};

/// Never destroyed, because tensors with static storage duration deallocate during exit.
GlobalPool& get_global_pool() {
    static auto* const pool = new GlobalPool;
    return *pool;
}

void flush_thread_cache() {
    for (std::size_t index = 0; index < thread_cache.heads.size(); ++index) {
        while (FreeBlock* block = thread_cache.pop(index)) get_global_pool().deallocate(block, SizeClass(block->bytes));
    }
}

/// Enables a thread's cache at its first allocation, and flushes it when the thread exits.
struct ThreadCacheGuard {
    ThreadCacheGuard() { thread_cache.limit = std::min(thread_cache_capacity, max_pooled_size); }
    ~ThreadCacheGuard() {
        flush_thread_cache();
        thread_cache.limit = 0;
    }
};

}  // namespace

constinit thread_local detail::ThreadCache detail::thread_cache;

void* detail::allocate_global(std::size_t bytes) {
    thread_local const ThreadCacheGuard guard;
    return get_global_pool().allocate(bytes);
}

void detail::deallocate_global(void* block, SizeClass size) noexcept { get_global_pool().deallocate(block, size); }

MemoryUsage detail::get_pool_usage() { return get_global_pool().get_usage(); }

void detail::release_pool() {
    flush_thread_cache();
    get_global_pool().release();
}

}  // namespace xg
