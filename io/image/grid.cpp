#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/image/grid.hpp>

#include <algorithm>

namespace xg::io {

Tensor make_grid(const Tensor& images, GridOptions options) {
    if ((images.dim() != 3 && images.dim() != 4) || images.numel() == 0) {
        detail::fail("make_grid", "images must have shape (count, [channels,] height, width), not ", images.shape());
    }
    if (options.nrow < 1) detail::fail("make_grid", "nrow must be positive, not ", options.nrow);
    if (options.padding < 0) detail::fail("make_grid", "padding must not be negative, but is ", options.padding);

    const Index image_count = images.size(0);
    const Index column_count = std::min(options.nrow, image_count);
    const Index row_count = (image_count + column_count - 1) / column_count;
    const Index padding = options.padding;
    const PadOptions fill{.value = options.pad_value};

    // Pad each image on the left and top, and append blank images to complete the last row.
    const Tensor planes = images.dim() == 3 ? unsqueeze(images, 1) : images;
    const Tensor cells = pad(planes, {padding, 0, padding, 0, 0, 0, 0, row_count * column_count - image_count}, fill);
    const Index height = cells.size(2);
    const Index width = cells.size(3);
    const Tensor tiled = permute(reshape(cells, {row_count, column_count, -1, height, width}), {2, 0, 3, 1, 4});
    const Tensor grid =
        pad(reshape(tiled, {-1, row_count * height, column_count * width}), {0, padding, 0, padding}, fill);
    return images.dim() == 3 ? select(grid, 0, 0) : grid;
}

}  // namespace xg::io
