#pragma once

#include <bit>
#include <cstdint>

namespace xg::detail {

/// 2^64 divided by the golden ratio: the multiplier of Fibonacci hashing.
inline constexpr std::uint64_t fibonacci_multiplier = 0x9E3779B97F4A7C15;

/// Mixes `word` into `hash`. The result depends on the order of the words.
constexpr std::uint64_t hash_combine(std::uint64_t hash, std::uint64_t word) {
    return std::rotl((hash ^ word) * fibonacci_multiplier + 1, 29);
}

}  // namespace xg::detail
