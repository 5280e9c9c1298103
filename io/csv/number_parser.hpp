// The grammar of numbers in cells.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>

namespace xg::detail {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Parses an entire cell such as "+1e3", "-$1,234.50" or "12 %", or returns NaN. `decimal` is '.' or ',', and the other
/// of the two may separate thousands.
double parse_number(std::string_view text, char decimal);

/// Whether `text` resembles a number, allowing a qualifier, a unit and irregular separators: "12 kg", "<0.5", "1_000".
bool is_quantity(std::string_view text);

/// A cell's value under each decimal separator. "1.5" has one value, "15" the same one twice, and "1.500" two.
struct NumberCandidates {
    explicit NumberCandidates(std::string_view text);

    double get_value(char decimal) const { return decimal == ',' ? comma : point; }
    bool is_number() const { return !std::isnan(point) || !std::isnan(comma); }
    bool is_ambiguous() const { return point < comma || point > comma; }
    /// For an ambiguous cell: true for 1.234 and false for 1,234.
    bool is_point_fraction() const { return std::abs(point) < std::abs(comma); }
    /// Whether the cell is a number under `decimal` only.
    bool requires_separator(char decimal) const {
        return is_number() && std::isnan(get_value(decimal == ',' ? '.' : ','));
    }

    double point;
    double comma;
};

}  // namespace xg::detail
