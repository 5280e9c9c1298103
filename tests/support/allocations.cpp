#include "support/allocations.hpp"

#include <xgrad/autodiff/runtime/settings.hpp>
#include <xgrad/autodiff/support/pool.hpp>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace {

std::atomic<std::size_t> allocation_count = 0;
std::atomic<std::size_t> failure_range_begin = 0;
std::atomic<std::size_t> failure_range_end = 0;

void* allocate_counted(std::size_t bytes, std::align_val_t alignment) noexcept {
    const std::size_t allocation_index = allocation_count.fetch_add(1, std::memory_order_relaxed);
    if (allocation_index >= failure_range_begin && allocation_index < failure_range_end) return nullptr;
    void* block = nullptr;
    const std::size_t effective_alignment = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
    return posix_memalign(&block, effective_alignment, std::max<std::size_t>(bytes, 1)) == 0 ? block : nullptr;
}

}  // namespace

std::size_t xg::test::get_allocation_count() { return allocation_count.load(); }

xg::test::AllocationFailureScope::AllocationFailureScope(std::size_t success_count, std::size_t failure_count) {
    detail::deallocate(detail::allocate(1), 1);  // a thread's first allocation enables its cache
    previous_cache_limit_ = std::exchange(detail::thread_cache.limit, 0);
    release_memory();
    failure_range_begin = first_failure_index_ = get_allocation_count() + success_count;
    failure_range_end = first_failure_index_ + failure_count;
}

xg::test::AllocationFailureScope::~AllocationFailureScope() {
    failure_range_end = 0;
    detail::thread_cache.limit = previous_cache_limit_;
}

// The array forms call these.
void* operator new(std::size_t bytes, std::align_val_t alignment) {
    void* const block = allocate_counted(bytes, alignment);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t{1}); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
    return allocate_counted(bytes, std::align_val_t{1});
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { operator delete(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
    operator delete(block);
}
