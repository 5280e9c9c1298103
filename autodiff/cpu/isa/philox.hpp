// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once

#include <xgrad/autodiff/cpu/isa/exponentials.hpp>
#include <xgrad/autodiff/cpu/isa/trigonometric.hpp>

namespace xg::detail::cpu::XGRAD_ISA {

/// Each 64-bit lane holds one 32-bit word. Its upper half is ignored.
using Words = Native<std::uint64_t>;

XGRAD_INLINE Words widening_multiply(Words words, std::uint32_t factor) {
#if defined(__AVX512F__)
    return __builtin_bit_cast(Words, _mm512_mul_epu32(__builtin_bit_cast(__m512i, words), _mm512_set1_epi64(factor)));
#elif defined(__AVX2__)
    return __builtin_bit_cast(Words, _mm256_mul_epu32(__builtin_bit_cast(__m256i, words), _mm256_set1_epi64x(factor)));
#else
    return (words & 0xFFFFFFFF) * factor;
#endif
}

struct PhiloxCounters {
    XGRAD_INLINE void round(std::uint64_t key0, std::uint64_t key1) {
        const Words first = widening_multiply(w0, 0xD2511F53);
        const Words second = widening_multiply(w2, 0xCD9E8D57);
        *this = {(second >> 32) ^ w1 ^ key0, second, (first >> 32) ^ w3 ^ key1, first};
    }

    Words w0, w1, w2, w3;
};

/// The key is `seed`. A counter's low words are `16 * block + i`, and its high words are `draw`. A block holds the
/// first two output words of each of its 16 counters, followed by the other two.
[[gnu::flatten]] inline void generate_random_words(std::uint64_t seed, std::uint64_t draw, Index first, Index count,
                                                   void* words) {
    constexpr int width = lanes<double>;
    constexpr int chain_count = 2;  // to hide the multiplier's latency
    constexpr Index counters_per_block = random_block_size / 4;
    Words lane{};
    unroll<width>([&](int i) { lane[i] = static_cast<std::uint64_t>(i); });

    for (Index offset = 0; offset < count * counters_per_block; offset += Index{chain_count} * width) {
        std::array<PhiloxCounters, chain_count> states;
        unroll<chain_count>([&](int k) {
            const Words counter =
                lane + static_cast<std::uint64_t>(first * counters_per_block + offset + Index{k} * width);
            states[k] = {counter, counter >> 32, Words{} + draw, Words{} + (draw >> 32)};
        });
        unroll<10>([&](int round) {
            const auto round_index = static_cast<std::uint64_t>(round);
            unroll<chain_count>([&](int k) {
                states[k].round(seed + round_index * 0x9E3779B9, (seed >> 32) + round_index * 0xBB67AE85);
            });
        });
        unroll<chain_count>([&](int k) {
            auto* const output = static_cast<std::uint32_t*>(words) + offset / counters_per_block * random_block_size +
                                 2 * (offset % counters_per_block + Index{k} * width);
            const Words front = (states[k].w0 & 0xFFFFFFFF) | (states[k].w1 << 32);
            const Words back = (states[k].w2 & 0xFFFFFFFF) | (states[k].w3 << 32);
            std::memcpy(output, &front, sizeof front);
            std::memcpy(output + random_block_size / 2, &back, sizeof back);
        });
    }
}

/// Maps a random word of the same width as T to (0, 1).
template <class T>
XGRAD_INLINE Vec<T> to_open_unit_interval(Vec<T> word) {
    const Native<UnsignedBits<T>> bits = to_native<UnsignedBits<T>>(word);
    if constexpr (is_single<T>) {
        // With 31 bits, the tails reach 6.6 standard deviations. Rounding may give 1, which is harmless.
        const auto integer = __builtin_bit_cast(Native<std::int32_t>, bits >> 1);
        return (from_native<T>(__builtin_convertvector(integer, Native<T>)) + 0.5) * 0x1p-31;
    } else {
        return from_native<T>((bits >> 12) | __builtin_bit_cast(UnsignedBits<T>, 1.0)) - (1 - 0x1p-53);
    }
}

/// The Box-Muller transform. The first half of a block gives the radii and the second half the angles; each (radius,
/// angle) pair yields two samples.
template <class T>
[[gnu::flatten]] void transform_to_normal(void* words, Index count) {
    constexpr Index half = random_block_size * 2 / Index{sizeof(T)};
    for (T* block = static_cast<T*>(words); count > 0; --count, block += 2 * half) {
        for (T* first = block; first < block + half; first += lanes<T>) {
            const Vec<T> radius = sqrt(-2 * log(to_open_unit_interval(Vec<T>::load(first))));
            const Vec<T> angle = to_open_unit_interval(Vec<T>::load(first + half)) * (2 * std::numbers::pi);
            (radius * shifted_sin<0>(angle)).store(first);
            (radius * shifted_sin<1>(angle)).store(first + half);
        }
    }
}

}  // namespace xg::detail::cpu::XGRAD_ISA
