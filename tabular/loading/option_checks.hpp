// Range checks of options. An error carries the field as an OptionHint, which the command prints as a flag.
#pragma once

#include <limits>
#include <string_view>

namespace xg::detail {

/// The half-open interval [min, limit).
struct OptionRange {
    double min = 0;
    double limit = std::numeric_limits<double>::infinity();
};

inline constexpr OptionRange non_negative_range{};
inline constexpr OptionRange fraction_range{0, 1};

/// Throws unless `value` is in `range`. NaN is in no range.
void check_option_range(std::string_view function_name, std::string_view option_name, double value, OptionRange range);

}  // namespace xg::detail

namespace xg::train {

struct LoadTableOptions;

/// Throws if `validation` or `memory` is out of range.
void check(const LoadTableOptions& options);

}  // namespace xg::train
