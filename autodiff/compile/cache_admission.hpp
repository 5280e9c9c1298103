#pragma once

#include <algorithm>
#include <cstddef>

namespace xg::detail {

/// A token bucket that limits cache insertions to one per `MissesPerEntry` misses, with a burst of 8. It bounds the
/// time spent on building entries when shapes change on every call.
template <std::size_t MissesPerEntry>
class CacheAdmissionPolicy {
public:
    /// Counts a miss, and returns whether to insert an entry for it.
    bool should_admit(bool is_eligible) {
        token_count_ = std::min(token_count_ + 1, max_token_count);
        if (!is_eligible || token_count_ < MissesPerEntry) return false;
        token_count_ -= MissesPerEntry;
        return true;
    }

private:
    static constexpr std::size_t max_token_count = 8 * MissesPerEntry;

    std::size_t token_count_ = max_token_count;
};

}  // namespace xg::detail
