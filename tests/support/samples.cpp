#include "support/samples.hpp"

#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>

#include <ostream>

namespace xg::test {
namespace {

Tensor reverse_axes(const Tensor& x) {
    Shape order;
    for (int axis = x.dim() - 1; axis >= 0; --axis) order.push_back(axis);
    return permute(x, order);
}

/// A copy of `x` with stride 2. The skipped elements hold a sentinel value, which exposes a read with the wrong stride.
Tensor make_strided_copy(const Tensor& x) {
    const Tensor flat = flatten(x);
    return reshape(select(stack({full_like(flat, 12345), flat}, 1), 1, 1), x.shape());
}

}  // namespace

// Steele, Lea and Flood's SplitMix64.
std::uint64_t Sampler::next_word() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
}

Tensor Sampler::uniform(const Shape& shape, DType dtype, double low, double high) {
    std::vector<double> values(static_cast<std::size_t>(shape.numel()));
    for (double& value : values) value = sample_real(low, high);
    return make_tensor_from_values(values, shape, dtype);
}

Tensor make_tensor_from_values(const std::vector<double>& values, const Shape& shape, DType dtype) {
    return visit_element_type(dtype, [&]<class T>(T) {
        return detail::move_to_default_device(generate<T>(shape, [&](std::span<T> out) {
            for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<T>(values.at(i));
        }));
    });
}

std::ostream& operator<<(std::ostream& out, MemoryLayout memory_layout) {
    constexpr std::array names{"dense", "transposed", "flipped", "stepped"};
    return out << names.at(static_cast<std::size_t>(memory_layout));
}

Tensor with_memory_layout(const Tensor& x, MemoryLayout memory_layout) {
    if (memory_layout == MemoryLayout::transposed) return reverse_axes(contiguous(reverse_axes(x)));
    if (memory_layout == MemoryLayout::flipped) return flip(contiguous(flip(x, {})), {});
    return memory_layout == MemoryLayout::stepped ? make_strided_copy(x) : contiguous(x);
}

}  // namespace xg::test
