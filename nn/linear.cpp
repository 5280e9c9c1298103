#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/weights.hpp>

namespace xg::nn {

Linear::Linear(Index in_features, Index out_features, LinearOptions options) {
    if (in_features < 1 || out_features < 1) {
        detail::fail("Linear", "in_features and out_features must be positive, not ", in_features, " and ",
                     out_features);
    }
    weight = detail::make_uniform_parameter({out_features, in_features}, in_features, options.dtype);
    if (options.bias) bias = detail::make_uniform_parameter({out_features}, in_features, options.dtype);
}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight, detail::get_optional_value(bias)); }

void Linear::members(Visitor& visit) {
    visit("weight", weight);
    visit("bias", bias);
}

}  // namespace xg::nn
