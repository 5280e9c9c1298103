// The headers that every generated kernel includes, in dependency order.
// clang-format off
#include "std_subset.cuh"
#include "block.cuh"
#include "lane.cuh"
#include "primitive_stubs.cuh"
#include "formulas.cuh"
#include "segment_tile.cuh"
