// A fast path for machine-written numbers such as -12.5e3, which converts eight digits at a time. It defines no syntax:
// it returns the value that `parse_number` would, or null to defer to that function.
//
// With a library parser in its place, `load_table` takes more user CPU time on numbers such as 12.3456: 1.5 times with
// `std::from_chars` (GCC 16) and 1.3 times with fast_float 3.9. `std::from_chars` handles all but the exact cases.
#pragma once

#include <xgrad/io/text/scanner.hpp>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <iterator>

namespace xg::detail {

inline constexpr double exact_powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                                 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/// Accumulates the digits at `cursor` into `value`, which may wrap, and returns their end. Branch-free for up to 7
/// digits.
[[gnu::always_inline]] inline const char* append_digits(const char* cursor, std::uint64_t& value) {
    static_assert(std::endian::native == std::endian::little);
    static constexpr std::uint64_t scales[] = {1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
    constexpr std::uint64_t byte_broadcast = 0x0101010101010101;
    for (;; cursor += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, cursor, 8);
        word ^= '0' * byte_broadcast;
        const std::uint64_t non_digit_mask = ((word + 0x76 * byte_broadcast) | word) & 0x80 * byte_broadcast;
        const unsigned digit_count = static_cast<unsigned>(std::countr_zero(non_digit_mask)) / 8;
        // Shift out the bytes after the digits, then combine adjacent lanes: 1 digit to 2, 2 to 4, and 4 to 8.
        word = word << (32 - 4 * digit_count) << (32 - 4 * digit_count);
        word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
        word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
        value = value * scales[digit_count] + (word * (1 + (10'000ULL << 32)) >> 32);
        if (non_digit_mask != 0) return cursor + digit_count;
    }
}

/// The decimal separator of a column before it is known. A digit never follows a maximal run of digits, so it never
/// matches.
inline constexpr char unknown_decimal = '0';

/// For a mantissa or a power of ten that a double cannot represent exactly.
[[gnu::noinline]] inline bool parse_with_from_chars(const char* first, const char* last, char decimal, double& number) {
    char copy[64];
    if (decimal == ',') {
        if (last - first > std::ssize(copy)) return false;
        last = std::replace_copy(first, last, copy, ',', '.');
        first = copy;
    }
    const auto [end, error] = std::from_chars(first, last, number);
    return end == last && error == std::errc();
}

/// Parses up to four digits, as in pixels and counts, without branches, and returns their end. On such files,
/// `load_table` takes about 1.1 times as long with `std::from_chars`, and 1.2 times with `try_parse_fast_number` alone.
[[gnu::always_inline]] inline const char* parse_small_integer(const char* first, double& number) {
    std::uint32_t word = 0;
    std::memcpy(&word, first, 4);
    word ^= 0x30303030;
    const std::uint64_t non_digit_mask = ((word + 0x76767676) | word) & 0x80808080;
    const unsigned digit_count = static_cast<unsigned>(std::countr_zero(non_digit_mask | 1ULL << 32)) / 8;
    word = static_cast<std::uint32_t>(std::uint64_t{word} << (32 - 8 * digit_count));
    word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF;
    number = word * (1 + (100 << 16)) >> 16;
    return first + digit_count;
}

/// Parses a number at `first`, correctly rounded, and returns its end or null. The text must continue to a line end
/// that is followed by eight readable bytes.
[[gnu::always_inline]] inline const char* try_parse_fast_number(const char* first, char decimal, double& number) {
    const bool is_negative = *first == '-';
    const char* const integer_part = first + static_cast<int>(is_negative);
    std::uint64_t mantissa = 0;
    const char* cursor = append_digits(integer_part, mantissa);
    std::ptrdiff_t digit_count = cursor - integer_part;
    std::ptrdiff_t exponent = 0;
    if (digit_count == 0) return nullptr;
    if (*cursor == decimal) {
        const char* const fraction = cursor + 1;
        cursor = append_digits(fraction, mantissa);
        if (cursor == fraction) return nullptr;
        digit_count += cursor - fraction;
        exponent = fraction - cursor;
    }
    if ((*cursor | 0x20) == 'e') {
        const int sign = cursor[1] == '-' ? -1 : 1;
        cursor += 1 + static_cast<int>(cursor[1] == '-' || cursor[1] == '+');
        if (!is_digit(*cursor)) return nullptr;
        int explicit_exponent = 0;
        for (; is_digit(*cursor) && explicit_exponent < 1000; ++cursor)
            explicit_exponent = explicit_exponent * 10 + (*cursor - '0');
        exponent += sign * explicit_exponent;
    }
    if (digit_count > 19 || mantissa > 1ULL << 53 || exponent < -22 || exponent > 22) {
        return parse_with_from_chars(first, cursor, decimal, number) ? cursor : nullptr;
    }
    // Both operands are exact, so the result is rounded once.
    auto magnitude = static_cast<double>(static_cast<std::int64_t>(mantissa));
    if (exponent < 0) magnitude /= exact_powers_of_ten[-exponent];
    if (exponent > 0) magnitude *= exact_powers_of_ten[exponent];
    number = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | std::uint64_t{is_negative} << 63);
    return cursor;
}

}  // namespace xg::detail
