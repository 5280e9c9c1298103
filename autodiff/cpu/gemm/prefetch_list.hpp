#pragma once

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>
#include <xgrad/autodiff/cpu/threading/parallel.hpp>

#include <utility>

namespace xg::detail::cpu {

/// Builds the list of addresses that the GEMM kernel prefetches, in chunks of `PrefetchQueue::chunk_bytes`.
class PrefetchList {
public:
    static constexpr Index max_chunk_count = 2048;
    /// The scratch memory that a list needs.
    static constexpr Index bytes = max_chunk_count * Index{sizeof(std::uintptr_t)};

    PrefetchList(std::byte* memory, Index element_bytes)
        : begin_(reinterpret_cast<std::uintptr_t*>(memory)), end_(begin_), element_bytes_(element_bytes) {}

    /// Adds one `partition` of the contiguous rows or columns of `row_count` by `column_count` elements of `block`.
    void add(const Block& block, Index row_count, Index column_count, bool is_write = false,
             WorkPartition partition = {}) {
        const bool is_row_major = block.column_stride == 1;
        if (!is_row_major && block.row_stride != 1) return;
        const IndexRange lines = partition.get_range(is_row_major ? row_count : column_count);
        const Index stride = (is_row_major ? block.row_stride : block.column_stride) * element_bytes_;
        const Index chunk_count =
            divide_up((is_row_major ? column_count : row_count) * element_bytes_, PrefetchQueue::chunk_bytes);
        if (!has_capacity(lines.size() * chunk_count)) return;
        // An unaligned row is prefetched from its second cache line, since the first was loaded with the previous
        // panel.
        const auto start = reinterpret_cast<std::uintptr_t>(block.data + lines.begin * stride + 63);
        if (chunk_count == 1) return add_strided(start, stride, lines.size(), is_write);
        for (Index line = 0; line < lines.size(); ++line)
            add_strided(start + static_cast<std::uintptr_t>(line * stride), PrefetchQueue::chunk_bytes, chunk_count,
                        is_write);
    }

    /// Adds the range `chunks` of the memory at `start`.
    void add(const std::byte* start, IndexRange chunks, bool is_write) {
        if (!has_capacity(chunks.size())) return;
        add_strided(reinterpret_cast<std::uintptr_t>(start + chunks.begin * PrefetchQueue::chunk_bytes),
                    PrefetchQueue::chunk_bytes, chunks.size(), is_write);
    }

    PrefetchQueue get_queue() const { return {begin_, end_}; }

private:
    bool has_capacity(Index chunk_count) const { return end_ - begin_ + chunk_count <= max_chunk_count; }

    void add_strided(std::uintptr_t address, Index step, Index count, bool is_write) {
        const std::uintptr_t flag = is_write ? PrefetchQueue::write_flag : 0;
        std::uintptr_t* const entries = std::exchange(end_, end_ + count);
        for (Index i = 0; i < count; ++i, address += static_cast<std::uintptr_t>(step))
            entries[i] = (address & ~std::uintptr_t{63}) | flag;
    }

    std::uintptr_t* begin_;
    std::uintptr_t* end_;
    Index element_bytes_;
};

}  // namespace xg::detail::cpu
