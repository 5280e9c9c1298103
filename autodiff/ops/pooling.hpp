// 1D and 2D pooling. Inputs have the same layouts as for convolutions.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/ops/extents.hpp>

#include <optional>

namespace xg {

/// Options of `max_pool1d` and `max_pool2d`.
struct MaxPoolOptions {
    /// Defaults to `kernel_size`.
    std::optional<Extents> stride{};
    Extents padding = 0;
    Extents dilation = 1;
    /// Rounds the output size up, so the last window may extend past the padded input.
    bool ceil_mode = false;
};

/// The maximum of each window. NaN propagates. Among tied elements, the first gets the gradient.
Tensor max_pool1d(const Tensor& x, Index kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, Extents kernel_size, const MaxPoolOptions& options = {});

/// Options of `avg_pool1d` and `avg_pool2d`. The first three are as in `MaxPoolOptions`.
struct AvgPoolOptions {
    std::optional<Extents> stride{};
    Extents padding = 0;
    bool ceil_mode = false;
    /// Whether padding elements count toward a window's divisor.
    bool count_include_pad = true;
};

/// The mean of each window.
Tensor avg_pool1d(const Tensor& x, Index kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, Extents kernel_size, const AvgPoolOptions& options = {});

namespace detail {
/// Nearest-neighbor upsampling of (batch, channels, height, width) by integer `factors`.
Tensor upsample_nearest(const Tensor& x, Extents factors);
/// Whether `upsample_nearest` supports `factors`, and the dtype and channel count of `x`.
bool can_upsample_nearest(const Tensor& x, Extents factors);
}  // namespace detail

}  // namespace xg
