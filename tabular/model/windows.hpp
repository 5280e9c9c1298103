// Conversions between the rows of a time series and its overlapping windows.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <span>

namespace xg::detail {

/// Throws if `row_count < window`. `description` names the series in the message.
void check_series_length(std::string_view function_name, std::string_view description, Index row_count, Index window);

/// Throws if `window > 1`: overlapping windows cannot be decoded to rows.
void check_can_decode(Index window);

/// Concatenates the windows that begin at the rows `starts`. The result has shape (starts * window, columns).
Tensor gather_windows(const Tensor& values, const Tensor& starts, Index window);

/// Replaces the NaNs in `window` (rows, width) by linear interpolation along time. Leading and trailing NaNs take the
/// nearest value, and an all-NaN column becomes 0.
void interpolate_missing(std::span<float> window, std::size_t width);

/// Computes each row's weighted mean over the windows that contain it. It stores only `window` rows.
class OverlapAverager {
public:
    OverlapAverager(std::size_t window, std::size_t width) : sums_(window * width), weights_(window), mean_(width) {}

    void clear();
    /// Accumulates `values` (window, width) from row `start`. Every earlier row must have been popped.
    void add(std::size_t start, std::span<const float> values, double weight);
    /// Removes a row and returns its mean, which is valid until the next call.
    std::span<const float> pop_row(std::size_t row);

private:
    std::vector<double> sums_;  ///< a ring buffer of rows, as is `weights_`
    std::vector<double> weights_;
    std::vector<float> mean_;
};

}  // namespace xg::detail
