#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/tabular/loading/table_rows.hpp>
#include <xgrad/tabular/model/windows.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace xg::detail {

void check_series_length(std::string_view function_name, std::string_view description, Index row_count, Index window) {
    if (row_count < window) fail(function_name, description, ' ', describe_window_shortfall(row_count, window));
}

void check_can_decode(Index window) {
    if (window > 1)
        fail("decode", "the model has window = ", window, ", and its latent vectors represent overlapping windows of ",
             window, " rows that cannot be decoded to single rows; use reconstruct");
}

Tensor gather_windows(const Tensor& values, const Tensor& starts, Index window) {
    const DeviceScope device_scope(values.device());
    return index_select(values, 0, flatten(unsqueeze(starts.to(values.device()), 1) + arange(0, window)));
}

void interpolate_missing(std::span<float> window, std::size_t width) {
    const std::size_t row_count = window.size() / width;
    for (std::size_t column = 0; column < width; ++column) {
        const auto get_value = [&](std::size_t row) -> float& { return window[row * width + column]; };
        for (std::size_t begin = 0; begin < row_count; ++begin) {
            std::size_t end = begin;
            while (end < row_count && std::isnan(get_value(end))) ++end;
            const float before = begin > 0 ? get_value(begin - 1) : end < row_count ? get_value(end) : 0;
            const float after = end < row_count ? get_value(end) : before;
            for (std::size_t row = begin; row < end; ++row)
                get_value(row) =
                    std::lerp(before, after, static_cast<float>(row - begin + 1) / static_cast<float>(end - begin + 1));
            begin = end;
        }
    }
}

void OverlapAverager::clear() {
    std::ranges::fill(sums_, 0.0);
    std::ranges::fill(weights_, 0.0);
}

void OverlapAverager::add(std::size_t start, std::span<const float> values, double weight) {
    const std::size_t ring_offset = start % weights_.size() * mean_.size();
    const std::size_t unwrapped_count = sums_.size() - ring_offset;
    for (std::size_t i = 0; i < unwrapped_count; ++i) sums_[ring_offset + i] += weight * values[i];
    for (std::size_t i = 0; i < ring_offset; ++i) sums_[i] += weight * values[unwrapped_count + i];
    for (double& total : weights_) total += weight;
}

std::span<const float> OverlapAverager::pop_row(std::size_t row) {
    const std::size_t slot = row % weights_.size();
    const double total = std::exchange(weights_[slot], 0);
    for (std::size_t i = 0; i < mean_.size(); ++i)
        mean_[i] = static_cast<float>(std::exchange(sums_[slot * mean_.size() + i], 0) / total);
    return mean_;
}

}  // namespace xg::detail
