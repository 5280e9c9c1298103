#include <xgrad/autodiff/cuda/context.hpp>
#include <xgrad/autodiff/cuda/memory.hpp>
#include <xgrad/autodiff/support/out_of_memory.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

namespace xg::detail::cuda {
namespace {

std::size_t round_to_size_class(Index size) { return SizeClass(static_cast<std::size_t>(size)).bytes; }

class DevicePool {
public:
    std::byte* allocate(std::size_t size) {
        const std::lock_guard lock(mutex_);
        Bucket& bucket = buckets_[size];
        if (bucket.idle_blocks.empty()) add_block(size, bucket);
        usage_.idle -= size;
        usage_.used += size;
        usage_.peak = std::max(usage_.peak, usage_.used);
        std::byte* const block = bucket.idle_blocks.back();
        bucket.idle_blocks.pop_back();
        return block;
    }

    void deallocate(std::byte* block, std::size_t size) {
        const std::lock_guard lock(mutex_);
        buckets_.find(size)->second.idle_blocks.push_back(block);
        usage_.used -= size;
        usage_.idle += size;
    }

    MemoryUsage get_usage() {
        const std::lock_guard lock(mutex_);
        return usage_;
    }

    void release_idle_blocks() {
        const std::lock_guard lock(mutex_);
        trim_idle_blocks(0);
        usage_.peak = usage_.used;
    }

private:
    /// The blocks of one size class. `idle_blocks` has capacity for all of them, so that `deallocate` cannot fail.
    struct Bucket {
        std::vector<std::byte*> idle_blocks;
        std::size_t block_count = 0;
    };

    void add_block(std::size_t size, Bucket& bucket) {
        get_cuda_context();  // rejects an unsupported GPU
        const DeviceGuard guard;
        bucket.idle_blocks.reserve(std::bit_ceil(bucket.block_count + 1));
        // Bounds the idle memory of a program whose tensor sizes keep changing.
        constexpr std::size_t min_idle_limit = std::size_t{1} << 28;
        trim_idle_blocks(std::max(usage_.peak, min_idle_limit));
        void* block = nullptr;
        cudaError_t status = cudaMalloc(&block, size);
        if (status == cudaErrorMemoryAllocation) {
            trim_idle_blocks(0);
            status = cudaMalloc(&block, size);
            cudaGetLastError();
        }
        if (status == cudaErrorMemoryAllocation) throw OutOfMemory("memory on cuda", size, usage_.used);
        check_status(status, "allocate memory");
        bucket.idle_blocks.push_back(static_cast<std::byte*>(block));
        ++bucket.block_count;
        usage_.idle += size;
    }

    /// Frees idle blocks, largest first, until at most `max_idle_size` bytes are idle.
    void trim_idle_blocks(std::size_t max_idle_size) {
        if (usage_.idle <= max_idle_size) return;
        const DeviceGuard guard;
        synchronize_stream();
        for (auto& [size, bucket] : buckets_) {
            for (; usage_.idle > max_idle_size && !bucket.idle_blocks.empty(); bucket.idle_blocks.pop_back()) {
                check_status(cudaFree(bucket.idle_blocks.back()), "free memory");
                --bucket.block_count;
                usage_.idle -= size;
            }
        }
    }

    std::mutex mutex_;
    std::map<std::size_t, Bucket, std::greater<>> buckets_;
    MemoryUsage usage_{};
};

struct SharedArena {
    std::mutex mutex;
    Ref<Storage> storage;
};

// These two are never destroyed, since static tensors release their blocks during exit.
DevicePool& get_device_pool() {
    static auto* const pool = new DevicePool;
    return *pool;
}

SharedArena& get_arena_state() {
    static auto* const arena = new SharedArena;
    return *arena;
}

}  // namespace

Ref<Storage> allocate_device_storage(Index size) {
    Ref<Storage> storage = make_external_storage();
    storage->data = get_device_pool().allocate(round_to_size_class(size));
    storage->size = size;
    storage->release = [](std::byte* data, Index data_size) noexcept {
        get_device_pool().deallocate(data, round_to_size_class(data_size));
    };
    return storage;
}

Ref<Storage> get_shared_arena(Index size) {
    auto& [mutex, storage] = get_arena_state();
    const std::lock_guard lock(mutex);
    if (storage && storage->size < size) storage = {};
    if (!storage) storage = allocate_device_storage(size);
    return storage;
}

MemoryUsage get_device_pool_usage() { return get_device_pool().get_usage(); }

Index get_allocatable_size() {
    get_cuda_context();  // rejects an unsupported GPU
    const DeviceGuard guard;
    std::size_t free_size = 0;
    std::size_t total_size = 0;
    check_status(cudaMemGetInfo(&free_size, &total_size), "query the free memory");
    return static_cast<Index>(free_size + get_device_pool_usage().idle);
}

void release_idle_memory() {
    auto& [mutex, storage] = get_arena_state();
    const std::lock_guard lock(mutex);
    storage = {};
    get_device_pool().release_idle_blocks();
}

}  // namespace xg::detail::cuda
