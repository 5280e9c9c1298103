#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/noise.hpp>

namespace xg::nn {

Tensor gaussian_noise(const Tensor& x, double stddev, bool training) {
    detail::check_non_negative("gaussian_noise", "stddev", stddev);
    if (stddev == 0 || !training) return x.to(x.dtype());
    const DeviceScope device_scope(x.device());
    return x + stddev * randn(x.shape(), promote_types(x.dtype(), f32));
}

GaussianNoise::GaussianNoise(double stddev) : stddev_(stddev) {
    detail::check_non_negative("gaussian_noise", "stddev", stddev);
}

}  // namespace xg::nn
