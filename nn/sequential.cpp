#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/sequential.hpp>

namespace xg::nn {

Sequential& Sequential::append(AnyLayer layer) {
    layers_.push_back(std::move(layer));
    return *this;
}

Layer& Sequential::operator[](std::size_t index) const {
    if (index >= size()) detail::fail("Sequential", "index ", index, " is out of range for ", size(), " layers");
    return *layers_[index];
}

Tensor Sequential::forward(const Tensor& x) {
    Tensor y = x;
    for (const AnyLayer& layer : layers_) y = (*layer)(y);
    return y;
}

void Sequential::members(Visitor& visit) {
    for (std::size_t index = 0; index < size(); ++index) visit(std::to_string(index), *layers_[index]);
}

void Sequential::throw_type_mismatch(std::size_t index) {
    detail::fail("Sequential", "layer ", index, " does not have the requested type");
}

}  // namespace xg::nn
