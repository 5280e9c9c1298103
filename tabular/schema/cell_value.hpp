// The two steps that encode a cell: subtract the column's origin and round to f32, then scale. Training and inference
// share both steps, so their values are bitwise identical.
#pragma once

#include <xgrad/tabular/schema/schema.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace xg::detail {

/// The maximum magnitude of a number in a training file. The difference of any two fits in f32.
inline constexpr double max_cell_magnitude = 1e38;
/// The maximum magnitude of a scaled value. Its square fits in f32.
inline constexpr float max_scaled_magnitude = 1e15F;
inline constexpr float missing_value = std::numeric_limits<float>::quiet_NaN();

/// Step one: the form in which a number is stored until its column's center and scale are known.
inline float to_unscaled(double number, double origin) { return static_cast<float>(number - origin); }

/// Step two. `shift` is the center minus the origin. NaN propagates.
inline float scale_number(float unscaled, double shift, double scale) {
    return std::clamp(static_cast<float>((unscaled - shift) / scale), -max_scaled_magnitude, max_scaled_magnitude);
}
/// Step two for a constant column.
inline float encode_constant(float unscaled, double shift) {
    return std::isnan(unscaled) ? missing_value : unscaled == static_cast<float>(shift) ? 0 : train::Column::unseen;
}

/// An unscaled non-numeric cell is a NaN whose payload is its token id in the column's vocabulary, from 1.
inline float box_token_id(std::uint32_t token_id) { return std::bit_cast<float>(0x7FC0'0000U | token_id); }
/// Returns 0 for a missing cell.
inline std::uint32_t unbox_token_id(float unscaled) { return std::bit_cast<std::uint32_t>(unscaled) & 0x003F'FFFFU; }

}  // namespace xg::detail
