#include <xgrad/autodiff/compile/passes/arena.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace xg::detail {
namespace {

class SameSizeAllocator {
public:
    Index acquire(Index size) {
        const auto best_fit = free_offsets_.lower_bound(size);
        if (best_fit == free_offsets_.end() || best_fit->first > size + size / 4) {
            capacities_.emplace_hint(capacities_.end(), total_size, size);
            return std::exchange(total_size, total_size + size);
        }
        const Index offset = best_fit->second.back();  // the most likely to be in the cache
        best_fit->second.pop_back();
        if (best_fit->second.empty()) free_offsets_.erase(best_fit);
        return offset;
    }
    void release(Index offset, Index /*size*/) { free_offsets_[capacities_.at(offset)].push_back(offset); }

    Index total_size = 0;

private:
    std::map<Index, Index> capacities_;                 // by offset
    std::map<Index, std::vector<Index>> free_offsets_;  // by capacity
};

class BestFitAllocator {
public:
    Index acquire(Index size) {
        const auto best_fit = ranges_by_size_.lower_bound({size, 0});
        if (best_fit == ranges_by_size_.end()) {
            const Index offset = take_range_before(total_size);
            total_size = offset + size;
            return offset;
        }
        const Index offset = best_fit->second;
        if (const Index remainder = take_range(offset) - size; remainder > 0) add_range(offset + size, remainder);
        return offset;
    }
    void release(Index offset, Index size) {
        const Index end = offset + size + take_range(offset + size);
        const Index begin = take_range_before(offset);
        add_range(begin, end - begin);
    }

    Index total_size = 0;

private:
    void add_range(Index offset, Index size) {
        sizes_by_offset_.emplace(offset, size);
        ranges_by_size_.emplace(size, offset);
    }
    /// Removes the free range that starts at `offset`, and returns its size, or 0 if there is none.
    Index take_range(Index offset) {
        const auto range = sizes_by_offset_.extract(offset);
        if (range.empty()) return 0;
        ranges_by_size_.erase({range.mapped(), offset});
        return range.mapped();
    }
    /// Removes the free range that ends at `end`, and returns its offset, or `end` if there is none.
    Index take_range_before(Index end) {
        const auto next = sizes_by_offset_.lower_bound(end);
        if (next == sizes_by_offset_.begin()) return end;
        const auto [offset, size] = *std::prev(next);
        return offset + size == end ? end - take_range(offset) : end;
    }

    std::map<Index, Index> sizes_by_offset_;            // of the free ranges, no two of which are adjacent
    std::set<std::pair<Index, Index>> ranges_by_size_;  // the same ranges, as (size, offset)
};

/// Acquires and releases the blocks in the order of their groups.
template <class Allocator>
ArenaLayout simulate_allocator(const IndexedVector<ArenaBlock>& blocks) {
    std::vector<std::tuple<int, bool, int>> events;  // (group, is_release, block)
    events.reserve(2 * blocks.size());
    for (int block = 0; block < blocks.count(); ++block) {
        events.emplace_back(blocks[block].first_group, false, block);
        events.emplace_back(blocks[block].last_group, true, block);
    }
    std::ranges::sort(events);
    Allocator allocator;
    IndexedVector<Index> offsets(blocks.size());
    for (const auto& [group, is_release, block] : events) {
        if (is_release) {
            allocator.release(offsets[block], blocks[block].size);
        } else {
            offsets[block] = allocator.acquire(blocks[block].size);
        }
    }
    return {std::move(offsets), allocator.total_size};
}

}  // namespace

ArenaLayout lay_out_by_size(const IndexedVector<ArenaBlock>& blocks) {
    return simulate_allocator<SameSizeAllocator>(blocks);
}

ArenaLayout lay_out_compactly(const IndexedVector<ArenaBlock>& blocks) {
    // Growing blocks fragment an arena more than shrinking ones, so both directions of time are tried.
    IndexedVector<ArenaBlock> reversed_blocks;
    for (const auto& [size, first_group, last_group] : blocks)
        reversed_blocks.push_back({size, -last_group, -first_group});
    ArenaLayout forward = simulate_allocator<BestFitAllocator>(blocks);
    ArenaLayout backward = simulate_allocator<BestFitAllocator>(reversed_blocks);
    return std::move(forward.size <= backward.size ? forward : backward);
}

}  // namespace xg::detail
