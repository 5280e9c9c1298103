#pragma once

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/random.hpp>

namespace xg::train::report {

/// Returns a deterministic stratified sample of [0, count), in ascending order: one index from each of up to `max_size`
/// equal strata.
inline std::vector<Index> sample_indices(Index count, Index max_size) {
    const Index size = std::min(count, max_size);
    std::vector<Index> indices = to_vector<Index>(randint(Index{1} << 30, {size}, Generator(0)));
    for (Index i = 0; i < size; ++i) {
        const Index begin = i * count / size;
        Index& index = indices[static_cast<std::size_t>(i)];
        index = begin + index % ((i + 1) * count / size - begin);
    }
    return indices;
}

}  // namespace xg::train::report
