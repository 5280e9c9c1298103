#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/train/data/augment.hpp>

#include <algorithm>

namespace xg::train {

using detail::fail;

namespace {

/// Returns the shape of `x` with every size except that of `axis` set to 1.
Shape make_broadcast_shape(const Tensor& x, int axis) {
    Shape shape = x.shape();
    std::ranges::fill(shape, 1);
    return shape.with(axis, x.size(axis));
}

/// Crops `length` elements along `axis`, at an independent random offset for each row.
Tensor crop_randomly(const Tensor& x, int axis, Index length, const Generator& generator) {
    const Tensor starts = randint(x.size(axis) - length + 1, make_broadcast_shape(x, 0), generator);
    const Tensor indices = starts + reshape(arange(length), make_broadcast_shape(x, axis).with(axis, length));
    return gather(x, axis, broadcast_to(indices, x.shape().with(axis, length)));
}

}  // namespace

Tensor add_noise(const Tensor& x, double stddev, const Generator& generator) {
    detail::check_non_negative("add_noise", "stddev", stddev);
    if (!is_floating(x.dtype())) fail("add_noise", "x must be f32 or f64, not ", x.dtype());
    const DeviceScope device_scope(x.device());
    return x + stddev * randn(x.shape(), generator, x.dtype());
}

Tensor random_shift(const Tensor& images, Index pixels, const Generator& generator) {
    if (images.dim() < 3)
        fail("random_shift", "images must have shape (count, ..., height, width), not ", images.shape());
    const Index height = images.size(-2);
    const Index width = images.size(-1);
    if (pixels < 0 || pixels >= std::min(height, width))
        fail("random_shift", "pixels must be in [0, ", std::min(height, width), ") for images of shape ",
             images.shape(), ", not ", pixels);
    const DeviceScope device_scope(images.device());
    const Tensor padded = pad(images, {pixels, pixels, pixels, pixels});
    const Tensor shifted_vertically = crop_randomly(padded, images.dim() - 2, height, generator);
    return crop_randomly(shifted_vertically, images.dim() - 1, width, generator);
}

Tensor random_flip(const Tensor& images, FlipOptions options, const Generator& generator) {
    detail::check_probability("random_flip", "p", options.p);
    const int axis = detail::normalize_axis("random_flip", options.dim, images.shape());
    if (axis == 0)
        fail("random_flip", "dim = ", options.dim, " is the batch axis of shape ", images.shape(),
             ", which cannot be flipped");
    const DeviceScope device_scope(images.device());
    return where(random_mask(make_broadcast_shape(images, 0), options.p, generator), flip(images, axis), images);
}

}  // namespace xg::train
