#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/residual.hpp>

namespace xg::nn {

Tensor Residual::forward(const Tensor& x) {
    const Tensor body_output = body()(x);
    const Tensor shortcut_output = shortcut()(x);
    if (body_output.shape() != shortcut_output.shape()) {
        detail::fail("Residual", "body's output has shape ", body_output.shape(), " but shortcut's output has shape ",
                     shortcut_output.shape());
    }
    return shortcut_output + body_output;
}

void Residual::members(Visitor& visit) {
    visit("body", body());
    visit("shortcut", shortcut());
}

}  // namespace xg::nn
