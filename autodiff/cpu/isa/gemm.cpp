// The GEMM microkernels and packing kernels. gemm/gemm.cpp splits the work into tiles for them.
#include <xgrad/autodiff/cpu/isa/shuffle.hpp>
#if defined(__AVX512F__)
#include <xgrad/autodiff/cpu/isa/bf16.hpp>
#endif

namespace xg::detail::cpu::XGRAD_ISA {
namespace {

/// The block of C that stays in registers is at most `max_vector_count` vectors wide and `get_max_block_height` rows
/// high.
constexpr int max_vector_count = sizeof(Vec<float>) == 64 ? 4 : 2;
constexpr int get_max_block_height(int vector_count) { return vector_count == max_vector_count ? 6 : 8; }

/// The width of the next strip, given `remaining` columns. It avoids a last strip of one vector, which would be slow.
template <class T>
XGRAD_INLINE Index get_strip_width(Index remaining) {
    constexpr Index full_width = max_vector_count * lanes<T>;
    if (remaining <= full_width) return remaining;
    return max_vector_count > 2 && remaining <= full_width + lanes<T> ? full_width - lanes<T> : full_width;
}

template <class T>
XGRAD_INLINE Index round_up_to_lanes(Index column_count) {
    return (column_count + lanes<T> - 1) & -lanes<T>;
}

template <int IsWrite>
XGRAD_INLINE void prefetch(std::uintptr_t address) {
    unroll<PrefetchQueue::chunk_bytes / 64>([&](unsigned line) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        prefetch_line<IsWrite>(reinterpret_cast<const void*>(address + 64 * line));
    });
}

/// The multiply-add for one step along K.
template <class Element>
struct FmaArithmetic {
    using T = Element;
    XGRAD_INLINE static Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> sums) { return fma(a, b, sums); }
};

/// The columns of a tile that one register block spans.
struct Strip {
    const void* b;
    Index b_stride;
    Index column;
    Index width;
};

/// Computes `RowCount` by `VectorCount` vectors of C, starting at `row`. A is broadcast from memory, at any stride.
template <class Arithmetic, int RowCount, int VectorCount>
XGRAD_INLINE void multiply_block(const GemmTile& tile, const Strip& strip, Index row, PrefetchQueue& prefetches) {
    using T = typename Arithmetic::T;
    std::array<std::array<Vec<T>, VectorCount>, RowCount> sums;
    const Index last_lane_count = strip.width - (VectorCount - 1) * lanes<T>;
    // Calls `action(sum, address, access)` for each vector of the register block and its address in `block`.
    const auto for_each_sum = [&](const Block& block, auto action) {
        T* const first = get_element<T>(block, row) + strip.column;
        const Index stride = block.row_stride;
        const auto run_with_last_access = [&](auto last) {
            unroll<RowCount>([&](int r) {
                unroll<VectorCount - 1>(
                    [&](int v) { action(sums[r][v], first + r * stride + v * lanes<T>, FullVector<T>{}); });
                action(sums[r][VectorCount - 1], first + r * stride + (VectorCount - 1) * lanes<T>, last);
            });
        };
        if (last_lane_count == lanes<T>) return run_with_last_access(FullVector<T>{});
        run_with_last_access(PartialVector<T>(last_lane_count));
    };

    if (tile.initial_sums.data == nullptr) {
        unroll<RowCount>([&](int r) { unroll<VectorCount>([&](int v) { sums[r][v] = 0; }); });
    } else if (tile.initial_sums.column_stride == 0) {
        unroll<RowCount>([&](int r) {
            unroll<VectorCount>([&](int v) { sums[r][v] = *get_element<T>(tile.initial_sums, row + r); });
        });
    } else {
        for_each_sum(tile.initial_sums, [](Vec<T>& sum, const T* source, auto access) { sum = access.load(source); });
    }

    const T* a = get_element<T>(tile.a, row);
    const T* b = static_cast<const T*>(strip.b);
    const Index a_row_stride = tile.a.row_stride;
    const Index a_column_stride = tile.a.column_stride;
    const Index b_row_stride = strip.b_stride;
    const auto step = [&] {
        std::array<Vec<T>, VectorCount> b_row;
        unroll<VectorCount>([&](int v) { b_row[v] = Vec<T>::load(b + v * lanes<T>); });
        unroll<RowCount>([&](int r) {
            const Vec<T> factor = a[r * a_row_stride];
            unroll<VectorCount>([&](int v) { sums[r][v] = Arithmetic::multiply_add(factor, b_row[v], sums[r][v]); });
        });
        a += a_column_stride;
        b += b_row_stride;
    };
    const Index steps_per_prefetch = tile.steps_per_prefetch;
    Index remaining = tile.inner_size;
    for (; prefetches.next != prefetches.end && remaining >= steps_per_prefetch; remaining -= steps_per_prefetch) {
        const std::uintptr_t address = *prefetches.next++;
        (address & PrefetchQueue::write_flag) != 0 ? prefetch<1>(address) : prefetch<0>(address);
#pragma GCC unroll 1
        for (Index k = 0; k < steps_per_prefetch; ++k) step();
    }
#pragma GCC unroll 1
    for (; remaining > 0; --remaining) step();

    if (tile.addend.data != nullptr)
        for_each_sum(tile.addend, [](Vec<T>& sum, const T* source, auto access) { sum = sum + access.load(source); });
    for_each_sum(tile.c, [](Vec<T>& sum, T* destination, auto access) { access.store(destination, sum); });
}

/// Runs `multiply_block` over the rows [first, last).
template <class Arithmetic, int RowCount, int VectorCount>
[[gnu::flatten]] void multiply_blocks(const GemmTile& tile, const Strip& strip, Index first, Index last,
                                      PrefetchQueue& pending) {
    PrefetchQueue prefetches{pending.next, pending.end};
    for (Index row = first; row < last; row += RowCount)
        multiply_block<Arithmetic, RowCount, VectorCount>(tile, strip, row, prefetches);
    pending.next = prefetches.next;
}

using BlockKernel = void (*)(const GemmTile&, const Strip&, Index, Index, PrefetchQueue&);
struct BlockKernels {
    BlockKernel by_size[max_vector_count][8];  // NOLINT(modernize-avoid-c-arrays): see LaneArray
};

template <class Arithmetic>
constexpr BlockKernels block_kernels = [] {
    BlockKernels table{};
    [&]<int... I>(std::integer_sequence<int, I...>) {
        ((table.by_size[I / 8][I % 8] =
              multiply_blocks<Arithmetic, std::min(I % 8 + 1, get_max_block_height(I / 8 + 1)), I / 8 + 1>),
         ...);
    }(std::make_integer_sequence<int, 8 * max_vector_count>{});
    return table;
}();

template <class Arithmetic>
[[gnu::flatten]] void multiply(const GemmTile& tile) {
    using T = typename Arithmetic::T;
    PrefetchQueue prefetches{tile.prefetches.next, tile.prefetches.end};
    for (Index column = 0; column < tile.column_count;) {
        const Index width = get_strip_width<T>(tile.column_count - column);
        const Index vector_count = round_up_to_lanes<T>(width) / lanes<T>;
        const Strip strip{get_element<T>(tile.b) + (tile.is_packed ? column * tile.inner_size : column),
                          tile.is_packed ? round_up_to_lanes<T>(width) : tile.b.row_stride, column, width};
        const BlockKernel* const kernels_by_height = block_kernels<Arithmetic>.by_size[vector_count - 1];
        const Index height = get_max_block_height(static_cast<int>(vector_count));
        // The last two blocks split the remaining rows evenly, since a block of very few rows is latency-bound.
        Index remaining = vector_count == max_vector_count ? tile.row_count % get_max_block_height(max_vector_count)
                                                           : tile.row_count % get_max_block_height(1);
        if (remaining != 0 && remaining < 4 && tile.row_count > height) remaining += height;
        Index row = tile.row_count - remaining;
        if (row > 0) kernels_by_height[height - 1](tile, strip, 0, row, prefetches);
        while (row < tile.row_count) {
            const Index row_count = tile.row_count - row > height ? (remaining + 1) / 2 : tile.row_count - row;
            kernels_by_height[row_count - 1](tile, strip, row, row + row_count, prefetches);
            row += row_count;
        }
        column += width;
    }
}

template <class T>
XGRAD_INLINE void pack_strip(const Block& b, Index inner_size, Index column_count, T* panel) {
    const Index width = round_up_to_lanes<T>(column_count);
    if (b.column_stride == 1) {
        for (Index k = 0; k < inner_size; ++k) {
            for_each_vector<T>(column_count, [&](Index column, auto access) {
                access.load(get_element<T>(b, k) + column).store(panel + k * width + column);
            });
        }
    } else if (b.row_stride == 1) {
        read_transposed<T>(b, inner_size, column_count,
                           [&](Index k, Index column, Vec<T> values) { values.store(panel + k * width + column); });
    } else {
        for (Index k = 0; k < inner_size; ++k) {
            for (Index column = 0; column < width; ++column)
                panel[k * width + column] = column < column_count ? *get_element<T>(b, k, column) : 0;
        }
    }
}

template <class T>
[[gnu::flatten]] void pack(const Block& b, Index inner_size, Index column_count, std::byte* panel) {
    for (Index column = 0; column < column_count;) {
        const Index width = get_strip_width<T>(column_count - column);
        const Block strip{reinterpret_cast<std::byte*>(get_element<T>(b, 0, column)), b.row_stride, b.column_stride};
        pack_strip<T>(strip, inner_size, width, reinterpret_cast<T*>(panel) + column * inner_size);
        column += width;
    }
}

struct AddOp {
    XGRAD_INLINE static auto formula(auto a, auto b) { return a + b; }
};

/// Lane `i` of the result is the dot product of `vector` with line `i` of `count` lines, `stride` elements apart.
template <class T>
XGRAD_INLINE Vec<T> compute_short_dot_products(const T* vector, const T* lines, Index stride, Index count,
                                               Index inner_size) {
    SquareTile<T> sums;
    unroll<lanes<T>>([&](int i) { sums[i] = 0; });
    for_each_vector<T>(inner_size, [&](Index k, auto access) {
        const Vec<T> factor = access.load(vector + k);
        const T* line = lines + k;
        unroll<lanes<T>>([&](int i) {
            if (i < count) sums[i] = fma(factor, access.load(line), sums[i]);
            line += stride;
        });
    });
    return reduce_each_vector<AddOp, T>(sums);
}

/// Each lane of a dot product adds at most 512 terms in sequence.
template <class T>
constexpr Index max_short_inner_size = 512 * lanes<T>;

/// `compute_short_dot_products` for any `inner_size`, which it halves recursively.
template <class T>
// NOLINTNEXTLINE(misc-no-recursion): the depth is logarithmic in `inner_size`
[[gnu::flatten, gnu::noinline]] Vec<T> compute_long_dot_products(const T* vector, const T* lines, Index stride,
                                                                 Index count, Index inner_size) {
    if (inner_size <= max_short_inner_size<T>) {
        return count == lanes<T> ? compute_short_dot_products(vector, lines, stride, lanes<T>, inner_size)
                                 : compute_short_dot_products(vector, lines, stride, count, inner_size);
    }
    const Index half = round_up_to_lanes<T>(inner_size / 2);
    const Vec<T> first_half = compute_long_dot_products(vector, lines, stride, count, half);
    return first_half + compute_long_dot_products(vector + half, lines + half, stride, count, inner_size - half);
}

template <class T, auto compute_dot_products>
[[gnu::flatten, gnu::noinline]] void fill_with_dot_products(const GemmTile& tile_argument) {
    const GemmTile tile = tile_argument;
    if (tile.row_count <= tile.column_count) {
        for_each_vector<T>(tile.column_count, [&](Index column, auto access) {
            const Index count = std::is_same_v<decltype(access), FullVector<T>> ? lanes<T> : tile.column_count - column;
            for (Index row = 0; row < tile.row_count; ++row) {
                Vec<T> sums = compute_dot_products(get_element<T>(tile.a, row), get_element<T>(tile.b, 0, column),
                                                   tile.b.column_stride, count, tile.inner_size);
                if (tile.addend.data != nullptr) sums = sums + access.load(get_element<T>(tile.addend, row) + column);
                access.store(get_element<T>(tile.c, row) + column, sums);
            }
        });
        return;
    }
    for (Index row = 0; row < tile.row_count; row += lanes<T>) {
        const Index count = min_index(tile.row_count - row, lanes<T>);
        for (Index column = 0; column < tile.column_count; ++column) {
            Vec<T> sums = compute_dot_products(get_element<T>(tile.b, 0, column), get_element<T>(tile.a, row),
                                               tile.a.row_stride, count, tile.inner_size);
            if (tile.addend.data != nullptr) sums = sums + get_element<T>(tile.addend)[column];
            if (tile.c.row_stride == 1) {
                PartialVector<T>(count).store(get_element<T>(tile.c, row), sums);
                continue;
            }
            const LaneArray<T> column_sums(sums);
            for (Index i = 0; i < count; ++i) get_element<T>(tile.c, row + i)[column] = column_sums.elements[i];
        }
    }
}

template <class T>
void multiply_by_dot_products(const GemmTile& tile) {
    tile.inner_size <= max_short_inner_size<T> ? fill_with_dot_products<T, compute_short_dot_products<T>>(tile)
                                               : fill_with_dot_products<T, compute_long_dot_products<T>>(tile);
}

#if defined(__AVX512F__)
struct Bf16Arithmetic {
    using T = float;
    XGRAD_INLINE static Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> sums) { return dot_bf16_pairs(a, b, sums); }
};

/// Like `pack`, but leaves the padding lanes uninitialized: no value slows down the bfloat16 instruction.
void pack_bf16_panel(const Block& b, Index inner_size, Index column_count, std::byte* panel) {
    for (Index column = 0; column < column_count;) {
        const Index width = get_strip_width<float>(column_count - column);
        pack_bf16_pairs(
            {reinterpret_cast<std::byte*>(get_element<float>(b, 0, column)), b.column_stride, b.row_stride},
            {panel + column * ((inner_size + 1) / 2) * Index{sizeof(float)}, 1, round_up_to_lanes<float>(width)}, width,
            inner_size);
        column += width;
    }
}
#endif

}  // namespace

[[gnu::flatten]] void register_gemm_kernels(KernelTable& table) {
    table.gemm[to_index(f32)] = {pack<float>, multiply<FmaArithmetic<float>>, multiply_by_dot_products<float>, nullptr};
    table.gemm[to_index(f64)] = {pack<double>, multiply<FmaArithmetic<double>>, multiply_by_dot_products<double>,
                                 nullptr};
#if defined(__AVX512F__)
    if (__builtin_cpu_supports("avx512bf16"))
        table.bf16_gemm = {pack_bf16_panel, multiply<Bf16Arithmetic>, nullptr, pack_bf16_pairs};
#endif
}

}  // namespace xg::detail::cpu::XGRAD_ISA
