#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/runtime/device.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/radial_basis.hpp>

#include <cmath>
#include <limits>

namespace xg::nn {
namespace {

/// The squared distance from each row of `x` (..., in) to each row of `centers` (count, in).
///
/// The matmul of |a|^2 - 2 a.b + |b|^2 would cancel where the centers are many widths apart. So this sums the squared
/// differences, a few features at a time. A tape saves only views of the inputs.
Tensor compute_squared_distances(const Tensor& x, const Tensor& centers) {
    constexpr Index max_chunk_size = 16;
    const std::vector<Tensor> x_chunks = split(unsqueeze(x, -1), max_chunk_size, -2);
    const std::vector<Tensor> center_chunks = split(contiguous(transpose(centers)), max_chunk_size, 0);
    Tensor distances;
    for (std::size_t i = 0; i < x_chunks.size(); ++i) {
        distances = detail::run_fused(x_chunks[i].numel() * centers.size(0), [&] {
            const Tensor chunk_distances = sum(squared_error(x_chunks[i], center_chunks[i]), -2);
            return i == 0 ? chunk_distances : distances + chunk_distances;
        });
    }
    return distances;
}

}  // namespace

RadialBasis::RadialBasis(const Tensor& initial_centers, const RadialBasisOptions& options) {
    if (initial_centers.dim() != 2 || initial_centers.numel() == 0) {
        detail::fail("RadialBasis", "initial_centers must have shape (count, features), not ", initial_centers.shape());
    }
    if (!(options.width > 0 && std::isfinite(options.width))) {
        detail::fail("RadialBasis", "options.width must be positive and finite, not ", options.width);
    }
    const DeviceScope device_scope(initial_centers.device());
    const DType dtype = promote_types(initial_centers.dtype(), f32);
    centres = Variable(initial_centers.to(dtype), {.trainable = options.learn_centres});
    log_widths =
        Variable(full({initial_centers.size(0)}, std::log(options.width), dtype), {.trainable = options.learn_widths});
}

Tensor RadialBasis::forward(const Tensor& x) {
    const Index feature_count = centres.shape()[1];
    if (x.dim() == 0 || x.size(-1) != feature_count) {
        detail::fail("RadialBasis", "x must have shape (..., ", feature_count, "), not ", x.shape());
    }
    const Tensor widths = exp(log_widths);
    const Tensor scale = detail::compute_range_scale(amax(detach(widths)));  // keeps the squared widths in range
    const Tensor distances = compute_squared_distances(x * scale, centres * scale);
    const Tensor exponent_scales = -0.5 / square(widths * scale);
    // The clamp keeps the gradient of a width from becoming 0 * inf.
    const double max_distance =
        distances.dtype() == f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    return detail::run_fused(distances.numel(),
                             [&] { return exp(clamp_max(distances, max_distance) * exponent_scales); });
}

void RadialBasis::members(Visitor& visit) {
    visit("centres", centres);
    visit("log_widths", log_widths);
}

}  // namespace xg::nn
