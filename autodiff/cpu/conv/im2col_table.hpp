#pragma once

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>
#include <xgrad/autodiff/ir/call.hpp>

namespace xg::detail::cpu {

struct WindowGeometry {
    Index tap_count() const { return Index{vertical.size} * horizontal.size; }

    WindowParams vertical;
    WindowParams horizontal;
    Shape images;
    Shape output;
    Index element_bytes;
    Index lane_count;
};

/// Writes the permutations of the panel for the output `positions`, starting at `next`, and returns their end. For each
/// vector the last tap comes first, since it reaches an element from the earliest position.
LanePermutation* build_panel_permutations(const WindowGeometry& geometry, IndexRange positions, LanePermutation* next);

}  // namespace xg::detail::cpu
