#include <xgrad/autodiff/ir/tensor.hpp>
#include <xgrad/autodiff/support/error.hpp>

namespace xg {

void Tensor::fail_undefined() {
    detail::fail("Tensor", "this tensor is undefined: it was never set, or was moved from");
}

}  // namespace xg
