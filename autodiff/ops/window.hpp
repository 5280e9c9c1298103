// Argument validation and geometry for convolution and pooling.
#pragma once

#include <xgrad/autodiff/ir/instruction.hpp>
#include <xgrad/autodiff/ops/extents.hpp>

#include <optional>

namespace xg::detail {

/// A sliding window over the last one or two axes of `x`. A 1D input is treated as an image of height 1.
class Window {
public:
    static constexpr Index max_tap_count = 1 << 16;

    struct Settings {
        Extents kernel;
        Extents stride;
        Extents padding;
        Extents dilation = 1;
    };

    /// Validates `x` and `settings`. Errors name `function_name`.
    Window(std::string_view function_name, int spatial_rank, const Tensor& x, const Settings& settings);

    /// `x` as (batch, channels, height, width).
    Tensor to_4d(const Tensor& x) const;
    /// Inverts `to_4d`: gives `images` the rank of the input.
    Tensor restore_rank(const Tensor& images) const;

    const Settings& settings() const { return settings_; }
    /// Validates the option `name`, and returns its 2D value. For a 1D input the height is `min_value`.
    Extents normalize_option(std::string_view name, Extents value, Index min_value) const;
    Extents get_input_size() const;
    /// The height and width that the dilated kernel covers.
    Extents get_dilated_kernel_size() const;
    /// The output's height and width. With `ceil_mode`, the last window may extend past the padded input.
    Extents compute_output_size(bool ceil_mode = false) const;
    ConvParams make_params(Index groups = 1) const;
    /// The parameters of the equivalent transposed convolution. Empty unless the stride is 1 and its padding is in
    /// range.
    std::optional<ConvParams> make_transposed_params(Index groups) const;

    /// For error messages: "(height, width)", or one number for a 1D input.
    std::string format_extents(Extents extents) const;

private:
    std::string_view function_name_;
    int spatial_rank_;
    Shape input_shape_;
    Device device_;
    Settings settings_;
};

/// Calls `formula` once on the heights of `arguments`, and once on their widths.
template <class Formula, class... Arguments>
Extents apply_per_axis(Formula formula, const Arguments&... arguments) {
    return {formula(arguments.height...), formula(arguments.width...)};
}

}  // namespace xg::detail
