#pragma once

#include <xgrad/tabular/schema/schema.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace xg::detail {

/// Per-column statistics of the non-missing unscaled numbers. Those lie around 0, so naive double sums are accurate
/// enough.
struct ColumnStatistics {
    explicit ColumnStatistics(std::size_t width)
        : count(width),
          sum(width),
          sum_of_squares(width),
          minimum(width, std::numeric_limits<float>::infinity()),
          maximum(width, -std::numeric_limits<float>::infinity()) {}

    void add(const float* row, std::size_t first, std::size_t last) {
        for (std::size_t i = first; i < last; ++i) {
            minimum[i] = std::min(minimum[i], row[i]);  // std::min and std::max ignore a NaN second argument
            maximum[i] = std::max(maximum[i], row[i]);
        }
        for (std::size_t i = first; i < last; ++i) {
            const bool is_present = !std::isnan(row[i]);
            const double number = is_present ? row[i] : 0.0F;
            count[i] += is_present ? 1 : 0;
            sum[i] += number;
            sum_of_squares[i] += number * number;
        }
    }

    void merge(const ColumnStatistics& other) {
        for (std::size_t i = 0; i < count.size(); ++i) {
            count[i] += other.count[i];
            sum[i] += other.sum[i];
            sum_of_squares[i] += other.sum_of_squares[i];
            minimum[i] = std::min(minimum[i], other.minimum[i]);
            maximum[i] = std::max(maximum[i], other.maximum[i]);
        }
    }

    /// Sets the center and scale of a non-constant column from the statistics at index `i`.
    void fit(train::Column& column, std::size_t i) const {
        const auto size = static_cast<double>(count[i]);
        const double mean = sum[i] / size;
        const double range = static_cast<double>(maximum[i]) - minimum[i];
        column.center = *column.origin + mean;
        // The minimum and maximum alone give this variance, which bounds the effect of cancellation.
        column.scale = std::sqrt(std::max(sum_of_squares[i] / size - mean * mean, range * range / (2 * size)));
    }

    std::vector<Index> count;
    std::vector<double> sum, sum_of_squares;
    std::vector<float> minimum, maximum;
};

}  // namespace xg::detail
