#pragma once

#include <xgrad/autodiff/support/hash.hpp>
#include <xgrad/autodiff/support/pool.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace xg::detail {

inline constexpr int no_slot = -1;

/// An open-addressing hash map from non-zero keys (tensor ids or addresses) to slots. It is searched for every operand
/// of every op, where the allocation per entry of std::unordered_map would be too slow.
class SlotMap {
public:
    explicit SlotMap(std::size_t expected_count)
        : entries_(std::bit_ceil(2 * expected_count + 2)), mask_(entries_.size() - 1) {}

    /// Returns `no_slot` if `key` is absent.
    int find(std::uint64_t key) const { return entries_[find_bucket(key)].slot; }

    /// Returns the slot of `key`, after inserting `slot` if `key` is absent.
    int find_or_add(std::uint64_t key, int slot) {
        Entry& entry = entries_[find_bucket(key)];
        if (entry.key == key) return entry.slot;
        entry = {key, slot};
        if (2 * ++key_count_ > mask_) grow();
        return slot;
    }

    void clear() {
        // Shrinks a sparse table, so that the time to clear it follows the number of keys.
        if (entries_.size() > 8 * key_count_ + 32) entries_.resize(entries_.size() / 2);
        std::fill(entries_.begin(), entries_.end(), Entry{});
        mask_ = entries_.size() - 1;
        key_count_ = 0;
    }

private:
    struct Entry {
        std::uint64_t key = 0;
        int slot = no_slot;
    };

    /// Linear probing: returns the index of `key`, or of the empty bucket where it would be inserted.
    std::size_t find_bucket(std::uint64_t key) const {
        std::size_t index = (key * fibonacci_multiplier >> 32) & mask_;
        while (entries_[index].key != key && entries_[index].key != 0) index = (index + 1) & mask_;
        return index;
    }

    [[gnu::noinline]] void grow() {
        const PoolVector<Entry> old_entries = std::exchange(entries_, PoolVector<Entry>(2 * entries_.size()));
        mask_ = entries_.size() - 1;
        for (const Entry& entry : old_entries) {
            if (entry.key != 0) entries_[find_bucket(entry.key)] = entry;
        }
    }

    PoolVector<Entry> entries_;
    std::size_t mask_;
    std::size_t key_count_ = 0;
};

}  // namespace xg::detail
