// One vector register, for the instruction set that this file is compiled for.
//
// Each instruction set has its own namespace, XGRAD_ISA, and the build renames xsimd's too. Otherwise the linker could
// pick a copy of a shared inline function that uses instructions the processor lacks.
#pragma once

#include <xgrad/autodiff/cpu/kernels/kernel_table.hpp>

#include <xsimd/xsimd.hpp>

#include <cstring>

// Kernels are marked `flatten`. GCC then inlines recursively, but only if no function in the chain is `always_inline`.
// Clang inlines one level, and needs that attribute for the rest.
#if defined(__clang__)
#define XGRAD_INLINED __attribute__((always_inline))
#else
#define XGRAD_INLINED
#endif
#define XGRAD_INLINE XGRAD_INLINED inline

namespace xg::detail::cpu::XGRAD_ISA {

template <class T>
struct Vec;

template <class T>
struct Mask {
    using Bits = xsimd::batch_bool<T>;

    XGRAD_INLINE friend Mask operator&(Mask a, Mask b) { return {a.bits & b.bits}; }
    XGRAD_INLINE friend Mask operator|(Mask a, Mask b) { return {a.bits | b.bits}; }
    XGRAD_INLINE friend Mask operator~(Mask a) { return {!a.bits}; }
    XGRAD_INLINE friend bool any(Mask a) { return xsimd::any(a.bits); }
    XGRAD_INLINE friend Vec<T> select(Mask mask, Vec<T> a, Vec<T> b) {
        return xsimd::select(mask.bits, a.batch, b.batch);
    }

    Bits bits;
};

/// Scalars convert to `Vec` implicitly, so that formulas can write `2 * x`.
template <class T>
struct Vec {
    using Batch = xsimd::batch<T>;
    using Register = typename Batch::register_type;
    static constexpr Index lanes = Batch::size;

    Vec() = default;
    XGRAD_INLINE Vec(Batch value) : batch(value) {}
    template <Number U>
    XGRAD_INLINE Vec(U scalar) : batch(static_cast<T>(scalar)) {}

    XGRAD_INLINE static Vec load(const T* source) { return Batch::load_unaligned(source); }
    XGRAD_INLINE void store(T* destination) const { batch.store_unaligned(destination); }

    XGRAD_INLINE friend Vec operator+(Vec a, Vec b) { return a.batch + b.batch; }
    XGRAD_INLINE friend Vec operator-(Vec a, Vec b) { return a.batch - b.batch; }
    XGRAD_INLINE friend Vec operator*(Vec a, Vec b) {
        if constexpr (std::is_integral_v<T>) {  // xsimd may use scalar code, where signed overflow is undefined
            using Unsigned = xsimd::batch<std::make_unsigned_t<T>>;
            return __builtin_bit_cast(Batch,
                                      __builtin_bit_cast(Unsigned, a.batch) * __builtin_bit_cast(Unsigned, b.batch));
        } else {
            return a.batch * b.batch;
        }
    }
    XGRAD_INLINE friend Vec operator/(Vec a, Vec b) {
#if defined(__aarch64__)  // where xsimd 8 would multiply by an estimate of the reciprocal
        if constexpr (std::is_same_v<T, float>) return Batch(vdivq_f32(a.batch, b.batch));
#endif
        return a.batch / b.batch;
    }
    XGRAD_INLINE friend Vec operator-(Vec a) { return -a.batch; }
    XGRAD_INLINE friend Vec fma(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)  // where xsimd 8 would multiply and then add
        if constexpr (std::is_same_v<T, float>) return Batch(_mm512_fmadd_ps(a.batch, b.batch, c.batch));
        if constexpr (std::is_same_v<T, double>) return Batch(_mm512_fmadd_pd(a.batch, b.batch, c.batch));
#endif
        return xsimd::fma(a.batch, b.batch, c.batch);
    }

    // There is no != because xsimd 8's is false for NaN.
    XGRAD_INLINE friend Mask<T> operator==(Vec a, Vec b) { return {a.batch == b.batch}; }
    XGRAD_INLINE friend Mask<T> operator<(Vec a, Vec b) { return {a.batch < b.batch}; }
    XGRAD_INLINE friend Mask<T> operator<=(Vec a, Vec b) { return {a.batch <= b.batch}; }
    XGRAD_INLINE friend Mask<T> operator>(Vec a, Vec b) { return b < a; }

    Batch batch;
};

template <class T>
inline constexpr Index lanes = Vec<T>::lanes;

/// The same bits as a compiler vector of `T`, which has shuffles and shifts in portable form.
template <class T>
using Native [[gnu::vector_size(sizeof(Vec<float>))]] = T;

template <class As, class T>
XGRAD_INLINE Native<As> to_native(Vec<T> x) {
    return __builtin_bit_cast(Native<As>, static_cast<typename Vec<T>::Register>(x.batch));
}

template <class T, class Bits>
XGRAD_INLINE Vec<T> from_native(Bits bits) {
    return typename Vec<T>::Batch(__builtin_bit_cast(typename Vec<T>::Register, bits));
}

/// A vector's lanes in memory.
template <class T>
struct alignas(sizeof(Vec<T>)) LaneArray {
    LaneArray() = default;
    XGRAD_INLINE explicit LaneArray(Vec<T> x) { x.store(elements); }
    XGRAD_INLINE Vec<T> to_vec() const { return Vec<T>::load(elements); }

    T elements[lanes<T>];  // NOLINT(modernize-avoid-c-arrays): std::array's functions would be shared symbols
};

/// Replaces std::min, which would be a symbol shared between instruction sets.
XGRAD_INLINE Index min_index(Index a, Index b) { return a < b ? a : b; }

/// Calls `action` with each of the constants 0 to Count - 1, so that arrays of vectors stay in registers.
template <int Count, class Action>
XGRAD_INLINE void unroll(Action&& action) {
    [&]<int... I>(std::integer_sequence<int, I...>)
        XGRAD_INLINED { (action(std::integral_constant<int, I>{}), ...); }(std::make_integer_sequence<int, Count>{});
}

/// Loads and stores of the first `count` lanes of a vector, which access no memory past those lanes.
template <class T>
class PartialVector {
public:
#if defined(__AVX512F__)
    XGRAD_INLINE explicit PartialVector(Index count) : mask_(static_cast<__mmask16>((1U << count) - 1)) {}

    XGRAD_INLINE Vec<T> load(const T* source, Vec<T> fill = 0) const {
        const auto fill_bits = __builtin_bit_cast(__m512i, to_native<T>(fill));
        if constexpr (sizeof(T) == 4) return from_native<T>(_mm512_mask_loadu_epi32(fill_bits, mask_, source));
        return from_native<T>(_mm512_mask_loadu_epi64(fill_bits, static_cast<__mmask8>(mask_), source));
    }
    XGRAD_INLINE void store(T* destination, Vec<T> x) const {
        const auto bits = __builtin_bit_cast(__m512i, to_native<T>(x));
        if constexpr (sizeof(T) == 4) return _mm512_mask_storeu_epi32(destination, mask_, bits);
        _mm512_mask_storeu_epi64(destination, static_cast<__mmask8>(mask_), bits);
    }
    XGRAD_INLINE Mask<T> load(const bool* source) const {
        const __m128i bytes = _mm_maskz_loadu_epi8(mask_, source);
        return {typename Mask<T>::Bits(
            static_cast<typename Mask<T>::Bits::register_type>(_mm_test_epi8_mask(bytes, bytes)))};
    }
    XGRAD_INLINE void store(bool* destination, Mask<T> x) const {
        _mm_mask_storeu_epi8(destination, mask_, _mm_maskz_set1_epi8(x.bits.data, 1));
    }

private:
    __mmask16 mask_;
#else
    XGRAD_INLINE explicit PartialVector(Index count) : count_(count) {}

    XGRAD_INLINE Vec<T> load(const T* source, Vec<T> fill = 0) const {
#if defined(__AVX2__)
        const Native<int> lane_mask =
            Native<int>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int>(count_ * Index{sizeof(T)});
        const __m256i loaded =
            _mm256_maskload_epi32(reinterpret_cast<const int*>(source), __builtin_bit_cast(__m256i, lane_mask));
        return from_native<T>(__builtin_bit_cast(Native<int>, loaded) | (to_native<int>(fill) & ~lane_mask));
#else
        Native<T> values = to_native<T>(fill);
        for_each_lane([&](int lane) { values[lane] = source[lane]; });
        return from_native<T>(values);
#endif
    }
#if defined(__AVX2__)
    /// Uses up to three unmasked stores, since a masked store is slow on AMD processors.
    XGRAD_INLINE void store(T* destination, Vec<T> x) const {
        if (count_ == lanes<T>) return x.store(destination);
        const auto bits = __builtin_bit_cast(__m256i, to_native<T>(x));
        const Index bytes = count_ * Index{sizeof(T)};
        auto* next = reinterpret_cast<std::byte*>(destination);
        __m128i remaining = _mm256_castsi256_si128(bits);
        if ((bytes & 16) != 0) {
            std::memcpy(next, &remaining, 16);
            remaining = _mm256_extracti128_si256(bits, 1);
        }
        if ((bytes & 8) != 0) {
            std::memcpy(next + (bytes & 16), &remaining, 8);
            remaining = _mm_unpackhi_epi64(remaining, remaining);
        }
        if ((bytes & 4) != 0) std::memcpy(next + (bytes & 24), &remaining, 4);
    }
    XGRAD_INLINE Mask<T> load(const bool* source) const {
        std::int64_t word = 0;
        if (count_ == lanes<T>) {
            std::memcpy(&word, source, lanes<T>);
        } else {
            for_each_lane([&](int lane) { word |= std::int64_t{source[lane]} << (8 * lane); });
        }
        const __m128i bytes = _mm_cvtsi64_si128(word);
        const __m256i bits = sizeof(T) == 4 ? _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(bytes), __m256i{})
                                            : _mm256_cmpgt_epi64(_mm256_cvtepu8_epi64(bytes), __m256i{});
        return {typename Mask<T>::Bits(__builtin_bit_cast(typename Vec<T>::Register, bits))};
    }
    XGRAD_INLINE void store(bool* destination, Mask<T> x) const {
        const auto bits = __builtin_bit_cast(__m256, static_cast<typename Vec<T>::Register>(x.bits));
        const auto signs = static_cast<std::uint64_t>(sizeof(T) == 4 ? _mm256_movemask_ps(bits)
                                                                     : _mm256_movemask_pd(_mm256_castps_pd(bits)));
        // The multiplication moves bit i to byte i. Bit 7 would carry, so it is shifted separately.
        const std::uint64_t word = ((signs & 0x7F) * 0x2040810204081 & 0x0101010101010101) | (signs >> 7) << 56;
        if (count_ == lanes<T>) return void(std::memcpy(destination, &word, lanes<T>));
        for_each_lane([&](int lane) { destination[lane] = ((word >> (8 * lane)) & 1) != 0; });
    }
#else
    XGRAD_INLINE void store(T* destination, Vec<T> x) const {
        const Native<T> values = to_native<T>(x);
        for_each_lane([&](int lane) { destination[lane] = values[lane]; });
    }
    XGRAD_INLINE Mask<T> load(const bool* source) const {
        Native<T> values{};
        for_each_lane([&](int lane) { values[lane] = source[lane]; });
        return from_native<T>(values) > 0;
    }
    XGRAD_INLINE void store(bool* destination, Mask<T> x) const {
        const Native<T> values = to_native<T>(select(x, 1, 0));
        for_each_lane([&](int lane) { destination[lane] = values[lane] != 0; });
    }
#endif

private:
    template <class Action>
    XGRAD_INLINE void for_each_lane(Action action) const {
        unroll<lanes<T>>([&](int lane) {
            if (lane < count_) action(lane);
        });
    }

    Index count_;
#endif
};

/// Loads and stores of all lanes, with the interface of `PartialVector`.
template <class T>
struct FullVector {
    XGRAD_INLINE Vec<T> load(const T* source, Vec<T> /*fill*/ = 0) const { return Vec<T>::load(source); }
    XGRAD_INLINE void store(T* destination, Vec<T> x) const { x.store(destination); }
    XGRAD_INLINE Mask<T> load(const bool* source) const { return PartialVector<T>(lanes<T>).load(source); }
    XGRAD_INLINE void store(bool* destination, Mask<T> x) const { PartialVector<T>(lanes<T>).store(destination, x); }
};

/// Calls `action(column, access)` for each vector of a row. `access` is a `FullVector`, or a `PartialVector` for the
/// tail.
template <class T, class Action>
XGRAD_INLINE void for_each_vector(Index column_count, Action&& action) {
    Index column = 0;
    for (; column + lanes<T> <= column_count; column += lanes<T>) action(column, FullVector<T>{});
    if (column < column_count) action(column, PartialVector<T>(column_count - column));
}

template <int IsWrite>
XGRAD_INLINE void prefetch_line(const void* address) {
    __builtin_prefetch(address, IsWrite, 2);
    asm volatile("");  // otherwise GCC removes the call as having no effect
}

template <class T>
XGRAD_INLINE T* get_element(const Block& block, Index row = 0, Index column = 0) {
    return reinterpret_cast<T*>(block.data) + row * block.row_stride + column * block.column_stride;
}

}  // namespace xg::detail::cpu::XGRAD_ISA
