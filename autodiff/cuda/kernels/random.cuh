// Element `i` of a random tensor, from the same Philox4x32-10 output as on the CPU. `state` is (seed, draw number).
namespace xg::kernels {

/// The CPU generates blocks of 16 counters. UInt64s 0 and 1 of each counter fill the first half of a block, and words 2
/// and 3 the second. This holds the bits at element `i`'s offset in both halves, which Box-Muller uses together.
template <class Bits>
struct RandomPair {
    RandomPair(const Index* state, Index i) {
        constexpr int values_per_counter = 8 / sizeof(Bits);
        constexpr int half_size = 16 * values_per_counter;
        const auto index = static_cast<UInt64>(i);
        const UInt64 counter = index / (2 * half_size) * 16 + index % half_size / values_per_counter;
        const auto get_low = [](UInt64 word) { return static_cast<unsigned>(word); };
        const auto get_high = [](UInt64 word) { return static_cast<unsigned>(word >> 32); };

        unsigned w[4]{get_low(counter), get_high(counter), get_low(state[1]), get_high(state[1])};
#pragma unroll
        for (unsigned round = 0; round < 10; ++round) {
            const UInt64 product0 = UInt64{w[0]} * 0xD2511F53;
            const UInt64 product1 = UInt64{w[2]} * 0xCD9E8D57;
            w[0] = get_high(product1) ^ w[1] ^ (get_low(state[0]) + round * 0x9E3779B9);
            w[1] = get_low(product1);
            w[2] = get_high(product0) ^ w[3] ^ (get_high(state[0]) + round * 0xBB67AE85);
            w[3] = get_low(product0);
        }
        const int shift = index % values_per_counter * 32;
        first_half = static_cast<Bits>((UInt64{w[1]} << 32 | w[0]) >> shift);
        second_half = static_cast<Bits>((UInt64{w[3]} << 32 | w[2]) >> shift);
        is_in_first_half = index % (2 * half_size) < half_size;
    }

    Bits get_bits() const { return is_in_first_half ? first_half : second_half; }

    Bits first_half;
    Bits second_half;
    bool is_in_first_half;
};

inline float to_open_unit_interval(unsigned word) { return (static_cast<float>(word >> 1) + 0.5F) * 0x1p-31F; }
inline double to_open_unit_interval(UInt64 word) { return static_cast<double>(word >> 12) * 0x1p-52 + 0x1p-53; }

template <class T, class Bits>
T apply_box_muller(const RandomPair<Bits>& pair) {
    const T angle = to_open_unit_interval(pair.second_half) * T(2 * std::numbers::pi);
    return ::sqrt(-2 * ::log(to_open_unit_interval(pair.first_half))) *
           (pair.is_in_first_half ? ::sin(angle) : ::cos(angle));
}

template <class T>
T draw_uniform(const Index* state, const void* /*parameter*/, Index i) {
    if constexpr (sizeof(T) == 4) return static_cast<T>(RandomPair<unsigned>(state, i).get_bits() >> 8) * 0x1p-24F;
    return static_cast<T>(RandomPair<UInt64>(state, i).get_bits() >> 11) * 0x1p-53;
}

template <class T>
T draw_normal(const Index* state, const void* /*parameter*/, Index i) {
    if constexpr (sizeof(T) == 4) return apply_box_muller<T>(RandomPair<unsigned>(state, i));
    return apply_box_muller<T>(RandomPair<UInt64>(state, i));
}

template <class T>
T draw_bernoulli(const Index* state, const double* probability, Index i) {
    return RandomPair<unsigned>(state, i).get_bits() >> 2 < static_cast<unsigned>(*probability * 0x1p30 + 0.5);
}

template <class T>
T draw_integer(const Index* state, const Index* range, Index i) {
    return static_cast<T>(__umul64hi(RandomPair<UInt64>(state, i).get_bits(), static_cast<UInt64>(*range)));
}

}  // namespace xg::kernels
