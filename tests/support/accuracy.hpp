// Comparisons for values far from 1, for which the absolute tolerance of `has_values` means nothing.
#pragma once

#include "support/checks.hpp"

#include <algorithm>
#include <cmath>

namespace xg::test {

/// Compares the row-major elements, within `tolerance` times the largest expected magnitude.
inline CheckResult is_relatively_close(const Tensor& actual, const Numbers& expected, double tolerance) {
    const Numbers values = to_vector<double>(actual);
    if (values.size() != expected.size()) return {text(values.size(), " elements instead of ", expected.size())};
    double max_magnitude = 0;
    for (const double value : expected) max_magnitude = std::max(max_magnitude, std::abs(value));
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (!(std::abs(values[i] - expected[i]) <= tolerance * max_magnitude))
            return {text("element ", i, " is ", values[i], " instead of ", expected[i])};
    }
    return {};
}

inline CheckResult is_relatively_close(const Tensor& actual, const Tensor& expected, double tolerance) {
    return is_relatively_close(actual, to_vector<double>(expected), tolerance);
}

}  // namespace xg::test
