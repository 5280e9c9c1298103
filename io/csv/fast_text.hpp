// A fast path for ASCII text cells, which scans sixteen bytes at a time.
#pragma once

#include <xgrad/io/csv/cell_parser.hpp>
#include <xgrad/io/csv/number_parser.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace xg::detail {

/// Returns the first delimiter, control character or non-ASCII byte. Sixteen bytes must be readable after it.
[[gnu::always_inline]] inline const char* find_ascii_cell_end(const char* cursor, char delimiter) {
    using Bytes [[gnu::vector_size(16)]] = signed char;
    for (;; cursor += sizeof(Bytes)) {
        Bytes bytes;
        std::memcpy(&bytes, cursor, sizeof(Bytes));
        const auto [low, high] =
            std::bit_cast<std::array<std::uint64_t, 2>>((bytes < ' ') | (bytes == static_cast<signed char>(delimiter)));
        if ((low | high) == 0) continue;
        const int bits = std::countr_zero(low) + static_cast<int>(low == 0) * std::countr_zero(high);
        return cursor + bits / 8;
    }
}

/// Returns the end of an ASCII cell that `is_definitely_text` and has no trailing space, or else null. Sets `number` to
/// NaN.
[[gnu::always_inline]] inline const char* try_scan_fast_text(const char* first, char delimiter, double& number) {
    const char* const end = find_ascii_cell_end(first, delimiter);
    number = not_a_number;
    return is_definitely_text({first, end}) && end[-1] != ' ' ? end : nullptr;
}

}  // namespace xg::detail
