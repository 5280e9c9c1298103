// Conversions between tensors and xtensor arrays, and slicing with xtensor's slice types.
#pragma once

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/xtensor_headers.hpp>
#include <xgrad/autodiff/runtime/variable.hpp>

namespace xg {

/// Any of xtensor's arrays, views and lazy expressions.
template <class E>
concept XtensorExpression = xt::is_xexpression<E>::value;

namespace detail {
template <class E>
inline constexpr bool owns_row_major_elements = false;
template <Element T>
inline constexpr bool owns_row_major_elements<xt::xarray<T, xt::layout_type::row_major>> = true;
template <Element T, std::size_t Rank>
inline constexpr bool owns_row_major_elements<xt::xtensor<T, Rank, xt::layout_type::row_major>> = true;
}  // namespace detail

/// Evaluates an xtensor expression into a tensor. An rvalue row-major array is moved instead of copied.
template <XtensorExpression E>
Tensor tensor(E&& expression) {
    using T = ElementType<std::remove_cv_t<typename std::decay_t<E>::value_type>>;
    const Shape shape(expression.shape());
    if constexpr (detail::owns_row_major_elements<E>) {
        const auto owner = std::make_shared<E>(std::forward<E>(expression));
        return detail::move_to_default_device(detail::adopt_buffer(shape, dtype_of<T>, owner->data(), owner));
    } else {
        return detail::move_to_default_device(generate<T>(shape, [&](std::span<T> out) {
            std::copy_n(expression.template cbegin<xt::layout_type::row_major>(), out.size(), out.begin());
        }));
    }
}

/// Evaluates an xtensor expression into a tensor of `dtype`.
template <XtensorExpression E>
Tensor tensor(E&& expression, DType dtype) {
    return tensor(std::forward<E>(expression)).to(dtype);
}

/// Returns a read-only xtensor adaptor that shares ownership of the tensor's storage. `T` must match the dtype.
template <Element T>
auto view(const Tensor& tensor) {
    auto elements = std::make_shared<Elements<T>>(tensor);
    const T* data = elements->data();
    const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
    return xt::adapt_smart_ptr<xt::layout_type::row_major>(std::move(data), shape, std::move(elements));
}

/// Returns a copy of the tensor's values, converted to `T`.
template <Number T>
xt::xarray<T> to_xarray(const Tensor& tensor) {
    auto array = xt::xarray<T>::from_shape(std::vector<std::size_t>(tensor.shape().begin(), tensor.shape().end()));
    visit_element_type(tensor.dtype(), [&]<class E>(E) {
        const Elements<E> elements(tensor);
        std::transform(elements.begin(), elements.end(), array.template begin<xt::layout_type::row_major>(),
                       [](E element) { return static_cast<T>(element); });
    });
    return array;
}

namespace detail {

template <class Bound>
std::optional<Index> get_slice_bound(Bound bound) {
    if constexpr (std::integral<Bound>) return static_cast<Index>(bound);
    return std::nullopt;  // xt::placeholders::_
}

inline Subscript make_subscript(AnyInteger index) { return {.kind = Subscript::position, .start = index.value}; }
inline Subscript make_subscript(xt::xall_tag /*all*/) { return {}; }
inline Subscript make_subscript(xt::xnewaxis_tag /*newaxis*/) { return {.kind = Subscript::new_axis}; }

template <class Start, class Stop, class Step>
Subscript make_subscript(const xt::xrange_adaptor<Start, Stop, Step>& range) {
    return {.start = get_slice_bound(range.start()),
            .stop = get_slice_bound(range.stop()),
            .step = get_slice_bound(range.step()).value_or(1)};
}

template <class A, class B>
concept TensorAndArray = (TensorLike<A> && XtensorExpression<B>) || (XtensorExpression<A> && TensorLike<B>);

}  // namespace detail

/// Returns a view like `xt::view`'s. Takes one integer, `xt::range`, `xt::all()` or `xt::newaxis()` per leading axis.
template <class... Slices>
Tensor slice(const Tensor& x, const Slices&... slices) {
    return detail::slice(x, {detail::make_subscript(slices)...});
}

// Mixed operators are deleted, because xtensor would treat the Tensor as a scalar. Convert one operand with xg::tensor
// or xg::to_xarray.
#define XGRAD_DELETE_MIXED_OPERATOR(symbol)   \
    template <class A, class B>               \
        requires detail::TensorAndArray<A, B> \
    void operator symbol(A&&, B&&) = delete;
XGRAD_DELETE_MIXED_OPERATOR(+)
XGRAD_DELETE_MIXED_OPERATOR(-)
XGRAD_DELETE_MIXED_OPERATOR(*)
XGRAD_DELETE_MIXED_OPERATOR(/)
XGRAD_DELETE_MIXED_OPERATOR(<)
XGRAD_DELETE_MIXED_OPERATOR(<=)
XGRAD_DELETE_MIXED_OPERATOR(>)
XGRAD_DELETE_MIXED_OPERATOR(>=)
#undef XGRAD_DELETE_MIXED_OPERATOR

}  // namespace xg
