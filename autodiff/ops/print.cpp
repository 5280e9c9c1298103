#include <xgrad/autodiff/ops/xtensor.hpp>

#include XGRAD_XTENSOR_IO

namespace xg {

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
    if (!tensor.defined()) return out << "undefined";
    visit_element_type(tensor.dtype(), [&]<class T>(T) { out << view<T>(tensor); });
    return out;
}

}  // namespace xg
