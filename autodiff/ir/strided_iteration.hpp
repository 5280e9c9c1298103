// Iterating over several strided arrays of one shape, with as few nested loops as their strides allow.
#pragma once

#include <xgrad/autodiff/ir/layout.hpp>

#include <span>
#include <utility>

namespace xg::detail {

struct CoalescedAxes {
    Shape sizes;
    Shape axes;  ///< for each coalesced axis, the original axis whose stride it has
};

/// Drops the axes of size 1, and merges adjacent axes that are evenly spaced across both in every operand.
CoalescedAxes coalesce_axes(const Shape& shape, std::span<const Strides> strides);

/// Calls `action(offsets, length, steps)` for each row in `partition` of `shape`. There is one offset and one step, in
/// elements, for each operand in `strides`.
template <std::size_t Count, class Action>
void for_each_row(const Shape& shape, const std::array<Strides, Count>& strides, WorkPartition partition,
                  Action&& action) {
    if (shape.numel() == 0) return;
    const CoalescedAxes coalesced = coalesce_axes(shape, strides);
    const Shape& sizes = coalesced.sizes;
    const int outer_rank = std::max(sizes.size() - 1, 0);
    const Index column_count = sizes.numel(outer_rank, sizes.size());
    const Index row_count = sizes.numel(0, outer_rank);
    const IndexRange rows = row_count > 1 ? partition.get_range(row_count) : IndexRange{0, 1};
    const IndexRange columns = row_count > 1 ? IndexRange{0, column_count} : partition.get_range(column_count);

    std::array<Index, Count> offsets{};
    std::array<Index, Count> steps{};
    const auto advance = [&](int axis, Index distance) {
        for (std::size_t i = 0; i < Count; ++i) offsets[i] += distance * strides[i][coalesced.axes[axis]];
    };
    for (std::size_t i = 0; i < Count && !sizes.empty(); ++i) steps[i] = strides[i][coalesced.axes.back()];
    for (std::size_t i = 0; i < Count; ++i) offsets[i] = columns.begin * steps[i];
    Shape position = sizes;
    Index remainder = rows.begin;
    for (int axis = outer_rank - 1; axis >= 0; --axis) {
        position[axis] = remainder % sizes[axis];
        remainder /= sizes[axis];
        advance(axis, position[axis]);
    }
    for (Index row = rows.begin; row < rows.end && columns.size() > 0; ++row) {
        action(offsets, columns.size(), steps);
        for (int axis = outer_rank - 1; axis >= 0; --axis) {
            advance(axis, 1);
            if (++position[axis] < sizes[axis]) break;
            advance(axis, -std::exchange(position[axis], 0));
        }
    }
}

}  // namespace xg::detail
