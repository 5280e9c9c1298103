// Pairs of bfloat16. Two elements that are adjacent along K occupy one 32-bit word, which is then handled as a float.
//
// Not every processor with AVX-512 has these instructions. They are inline assembly, so that the compiler needs no flag
// that would let it emit AVX512_BF16 instructions elsewhere.
#pragma once

#include <xgrad/autodiff/cpu/isa/shuffle.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// Adds to each lane of `sums` the dot product of the corresponding pairs of `a` and `b`.
XGRAD_INLINE Vec<float> dot_bf16_pairs(Vec<float> a, Vec<float> b, Vec<float> sums) {
    __m512 result = to_native<float>(sums);
    asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(to_native<float>(a)), "v"(to_native<float>(b)));
    return from_native<float>(result);
}

/// The concatenation of `first` and `second`, rounded to nearest.
XGRAD_INLINE Vec<float> round_to_bf16(Vec<float> first, Vec<float> second) {
    __m512 result;
    asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(result) : "v"(to_native<float>(second)), "vm"(to_native<float>(first)));
    return from_native<float>(result);
}

/// Word `i` of the result pairs lane `i` of `first` with lane `i` of `second`.
XGRAD_INLINE Vec<float> interleave_bf16(Vec<float> first, Vec<float> second) {
    const Native<short> halves = to_native<short>(round_to_bf16(first, second));
    return [&]<int... I>(std::integer_sequence<int, I...>) XGRAD_INLINED {
        return from_native<float>(__builtin_shufflevector(halves, halves, (I / 2 + I % 2 * lanes<float>)...));
    }(std::make_integer_sequence<int, 2 * lanes<float>>{});
}

/// Calls `action(pair, access, read)` for each vector of pairs along K. `read(line)` loads and rounds that vector.
template <class Action>
XGRAD_INLINE void for_each_pair_vector(Index inner_size, Action action) {
    constexpr Index width = lanes<float>;
    Index k = 0;
    for (; k + 2 * width <= inner_size; k += 2 * width) {
        action(k / 2, FullVector<float>{}, [&](const float* line) XGRAD_INLINED {
            return round_to_bf16(Vec<float>::load(line + k), Vec<float>::load(line + k + width));
        });
    }
    if (k == inner_size) return;
    const Index remaining = inner_size - k;
    const PartialVector<float> first(remaining < width ? remaining : width);
    const PartialVector<float> second(remaining < width ? 0 : remaining - width);
    action(k / 2, PartialVector<float>((remaining + 1) / 2), [&](const float* line) XGRAD_INLINED {
        return round_to_bf16(first.load(line + k), second.load(line + k + width));
    });
}

/// Rounds `source_block` (line_count, inner_size) into `destination_block` (line_count, pairs). An odd `inner_size` is
/// padded with a zero. The destination is contiguous along one axis, and along K only if the source is.
[[gnu::flatten]] inline void pack_bf16_pairs(const Block& source_block, const Block& destination_block,
                                             Index line_count, Index inner_size) {
    const Block source = source_block;
    const Block destination = destination_block;
    const Index pair_count = (inner_size + 1) / 2;
    if (source.column_stride == 1 && destination.column_stride == 1) {
        for (Index line = 0; line < line_count; ++line) {
            for_each_pair_vector(inner_size, [&](Index pair, auto access, auto read) XGRAD_INLINED {
                access.store(get_element<float>(destination, line) + pair, read(get_element<float>(source, line)));
            });
        }
    } else if (source.column_stride == 1) {
        for_each_vector<float>(line_count, [&](Index line, auto line_access) XGRAD_INLINED {
            for_each_pair_vector(inner_size, [&](Index pair, auto /*access*/, auto read) XGRAD_INLINED {
                SquareTile<float> square;
                unroll<lanes<float>>([&](int i) XGRAD_INLINED {
                    square[i] = line + i < line_count ? read(get_element<float>(source, line + i)) : 0;
                });
                transpose<float>(square);
                unroll<lanes<float>>([&](int i) XGRAD_INLINED {
                    if (pair + i < pair_count)
                        line_access.store(get_element<float>(destination, 0, pair + i) + line, square[i]);
                });
            });
        });
    } else if (source.row_stride == 1) {
        for (Index k = 0; k < inner_size; k += 2) {
            const float* const first = get_element<float>(source, 0, k);
            for_each_vector<float>(line_count, [&](Index line, auto access) XGRAD_INLINED {
                const Vec<float> second = k + 1 < inner_size ? access.load(first + source.column_stride + line) : 0;
                access.store(get_element<float>(destination, 0, k / 2) + line,
                             interleave_bf16(access.load(first + line), second));
            });
        }
    } else {
        for (Index line = 0; line < line_count; ++line) {
            for (Index k = 0; k < inner_size; k += 2) {
                const float second = k + 1 < inner_size ? *get_element<float>(source, line, k + 1) : 0;
                PartialVector<float>(1).store(get_element<float>(destination, line, k / 2),
                                              interleave_bf16(*get_element<float>(source, line, k), second));
            }
        }
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
