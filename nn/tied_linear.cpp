#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/tied_linear.hpp>
#include <xgrad/nn/weights.hpp>

namespace xg::nn {

TiedLinear::TiedLinear(const Linear& source, std::optional<Index> in_features)
    : weight(source.weight), in_features_(in_features.value_or(weight.shape()[0])) {
    const Shape shape = weight.shape();
    if (in_features_ < 1 || in_features_ > shape[0]) {
        detail::fail("TiedLinear", "in_features must be in [1, ", shape[0], "], not ", in_features_);
    }
    const DeviceScope device_scope(weight.device());
    if (source.bias.defined()) bias = Variable(zeros({shape[1]}, weight.dtype()));
}

Tensor TiedLinear::forward(const Tensor& x) {
    const Tensor active_weight =
        in_features_ == weight.shape()[0] ? weight.value() : narrow(weight, 0, 0, in_features_);
    return linear(x, transpose(active_weight), detail::get_optional_value(bias));
}

void TiedLinear::members(Visitor& visit) {
    visit("weight", weight);
    visit("bias", bias);
}

}  // namespace xg::nn
