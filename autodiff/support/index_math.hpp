#pragma once

#include <algorithm>
#include <cstdint>

namespace xg {

/// The type of sizes, axes, strides and integer elements.
using Index = std::int64_t;

namespace detail {

constexpr Index divide_up(Index dividend, Index divisor) { return (dividend + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return divide_up(value, multiple) * multiple; }

/// The half-open interval [begin, end).
struct IndexRange {
    Index size() const { return end - begin; }

    Index begin;
    Index end;
};

/// Partition number `index` of a job that is split into `count` equal partitions.
struct WorkPartition {
    /// This partition's part of [0, total), with boundaries at multiples of `grain_size`.
    IndexRange get_range(Index total, Index grain_size = 1) const {
        if (count == 1) return {0, total};
        const Index grain_count = divide_up(total, grain_size);
        return {std::min(divide_up(grain_count * index, count) * grain_size, total),
                std::min(divide_up(grain_count * (index + 1), count) * grain_size, total)};
    }

    int index = 0;
    int count = 1;
};

}  // namespace detail
}  // namespace xg
