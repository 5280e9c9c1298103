#pragma once

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>

namespace xg::detail::cpu {

/// Turns a running sum of blocks into a tree, so that its rounding error grows with the logarithm of the term count.
///
/// The caller adds each term to `sums`. After every `fan_in` terms, `carry` moves `sums` to the lowest level of scratch
/// memory, and a level that has received `fan_in` sums moves to the next, like the digits of a counter. So the order of
/// additions depends only on the term count.
struct SumTree {
    static constexpr Index default_fan_in = 32;

    /// The number of levels that a sum of `term_count` terms needs.
    static Index count_levels(Index term_count, Index fan_in = default_fan_in) {
        Index level_count = 0;
        for (Index count = term_count - 1; count >= fan_in; count /= fan_in) ++level_count;
        return level_count;
    }

    /// Call this before adding the term `term_index`. It may set `sums` to zero.
    void carry(Index term_index) const {
        if (term_index >= fan_in && term_index % fan_in == 0) move_to_levels(term_index);
    }
    /// Adds the levels to `sums`, before or after the last term is added. Call it once, after `carry(last_term_index)`.
    void collect(Index last_term_index) const {
        if (last_term_index >= fan_in) add_levels(last_term_index);
    }

    DType dtype;
    Block sums;  ///< with a column stride of 1
    Index row_count;
    Index column_count;
    std::byte* levels;  ///< uninitialized; each level has `row_count * column_count` elements
    Index fan_in = default_fan_in;

private:
    void move_to_levels(Index term_index) const;
    void add_levels(Index last_term_index) const;
    Block get_level(Index level) const;
    void add(const Block& source, const Block& destination) const;
};

}  // namespace xg::detail::cpu
