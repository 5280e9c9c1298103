#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

namespace xg::io {

/// Layout options of `make_grid`.
struct GridOptions {
    /// The number of images per row.
    Index nrow = 8;
    /// The width in pixels, and the value, of the padding between and around images.
    Index padding = 2;
    double pad_value = 0;
};

/// Tiles `images`, (count, height, width) or (count, channels, height, width), row by row into one image, like
/// torchvision's `make_grid`.
Tensor make_grid(const Tensor& images, GridOptions options = {});

}  // namespace xg::io
