// The syntax of dates and times of day in cells.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace xg::detail {

/// Whether `text` is a date or a time of day: "2024-01-31", "1/31/24 8:00", "2024-01", "08:15" or "Wed, January 3rd".
bool is_date(std::string_view text);

/// Year, month, day, hour, minute and second, so that lexicographic order is chronological order.
using Timestamp = std::array<double, 6>;

struct TimestampCandidates {
    /// For a date that ends in its year, the day-first interpretation.
    Timestamp primary;
    /// Set only for a date that ends in its year.
    std::optional<Timestamp> month_first{};
};

/// Parses a numeric date with a four-digit year and an optional time. A time with AM or PM is ignored.
std::optional<TimestampCandidates> parse_timestamp(std::string_view text);

}  // namespace xg::detail
