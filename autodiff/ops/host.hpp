// Conversions between C++ data and tensors. xtensor.hpp has the conversions for xtensor arrays.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace xg {

/// A number, or a nested initializer list of numbers.
class Nested {
public:
    template <Number T>
    Nested(T number) : dtype_(dtype_of<T>), real_(static_cast<double>(number)) {
        if constexpr (std::integral<T>) integer_ = static_cast<Index>(number);
    }
    Nested(std::initializer_list<Nested> items) : items_(items), is_list_(true) {}

private:
    friend class NestedReader;

    std::vector<Nested> items_;
    bool is_list_ = false;
    DType dtype_ = boolean;
    double real_ = 0;
    Index integer_ = 0;
};

/// A tensor of `values`. The default dtype is f64 for double, f32 for float, and i64 for integers.
Tensor tensor(const Nested& values);
Tensor tensor(const Nested& values, DType dtype);

namespace detail {
/// A CPU tensor with uninitialized elements.
Tensor make_uninitialized(const Shape& shape, DType dtype);
/// A tensor over row-major elements that `owner` keeps alive.
Tensor adopt_buffer(const Shape& shape, DType dtype, void* elements, std::shared_ptr<void> owner);
/// Tells an enclosing `checkpoint` or custom op that `x`, a new contiguous CPU tensor, holds C++ data.
void register_host_data(const Tensor& x);
/// Moves `x`, a newly created tensor, from the CPU to the default device. No tape records the copy.
Tensor move_to_default_device(Tensor x);
/// `tensor`, materialized as a contiguous CPU tensor. Throws unless its dtype is `dtype`.
Tensor make_host_readable(std::string_view function_name, const Tensor& tensor, DType dtype);
}  // namespace detail

/// A tensor on the CPU whose elements `write` sets, in row-major order, through a `std::span<T>`.
template <Element T, class Write>
Tensor generate(const Shape& shape, Write&& write) {
    Tensor result = detail::make_uninitialized(shape, dtype_of<T>);
    write(std::span(reinterpret_cast<T*>(result.node().data), static_cast<std::size_t>(result.numel())));
    detail::register_host_data(result);
    return result;
}

/// A rank-1 tensor with a copy of `values`.
template <Number T>
Tensor tensor(const std::vector<T>& values) {
    using E = ElementType<T>;
    return detail::move_to_default_device(generate<E>({values.size()}, [&](std::span<E> out) {
        std::transform(values.begin(), values.end(), out.begin(), [](T number) { return static_cast<E>(number); });
    }));
}

/// A read-only range over a tensor's elements in row-major order. It keeps their storage alive, and copies only a
/// tensor that is non-contiguous or on the GPU.
template <Element T>
class Elements {
public:
    explicit Elements(const Tensor& tensor) : tensor_(detail::make_host_readable("view", tensor, dtype_of<T>)) {}

    const T* data() const { return reinterpret_cast<const T*>(tensor_.node().data); }
    std::size_t size() const { return static_cast<std::size_t>(tensor_.numel()); }
    const T* begin() const { return data(); }
    const T* end() const { return data() + size(); }
    T operator[](Index index) const { return data()[index]; }

private:
    Tensor tensor_;
};

/// A copy of the elements in row-major order, converted to `T`.
template <Number T>
std::vector<T> to_vector(const Tensor& tensor) {
    return visit_element_type(tensor.dtype(), [&]<class E>(E) {
        const Elements<E> elements(tensor);
        std::vector<T> values(elements.size());
        std::transform(elements.begin(), elements.end(), values.begin(), [](E x) { return static_cast<T>(x); });
        return values;
    });
}

}  // namespace xg
