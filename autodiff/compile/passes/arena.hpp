// Offsets in an arena for blocks with known lifetimes.
#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>
#include <xgrad/autodiff/support/indexed_vector.hpp>

namespace xg::detail {

/// Memory that is in use from the start of `first_group` to the end of `last_group`.
struct ArenaBlock {
    Index size;
    int first_group;
    int last_group;
};

struct ArenaLayout {
    IndexedVector<Index> offsets;  ///< by block
    Index size = 0;
};

/// Reuses memory only for a block of about the same size: threads then partition it as they did before, and find its
/// lines in their own caches. Two blocks have either the same offset or no byte in common.
ArenaLayout lay_out_by_size(const IndexedVector<ArenaBlock>& blocks);

/// Splits and coalesces free ranges, which takes less memory when sizes vary. Blocks may overlap in part.
ArenaLayout lay_out_compactly(const IndexedVector<ArenaBlock>& blocks);

}  // namespace xg::detail
