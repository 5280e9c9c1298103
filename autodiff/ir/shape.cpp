#include <xgrad/autodiff/ir/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>

#include <algorithm>

namespace xg {

using detail::fail;

std::ostream& operator<<(std::ostream& out, DType dtype) {
    constexpr std::array names{"boolean", "i64", "f32", "f64"};
    return out << names.at(static_cast<std::size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '(';
    for (int axis = 0; axis < shape.size(); ++axis) out << (axis > 0 ? ", " : "") << std::to_string(shape[axis]);
    return out << ')';
}

void Shape::fail_rank_overflow() const {
    fail("shape", "a tensor has at most ", max_rank, " axes, so shape ", *this, " cannot take another");
}

Shape Shape::with(int axis, Index size) const {
    Shape result = *this;
    result[axis] = size;
    return result;
}

Shape Shape::with_new_axis(int axis, Index size) const {
    Shape result = *this;
    result.push_back(size);
    std::rotate(result.begin() + axis, result.end() - 1, result.end());
    return result;
}

Shape Shape::without_axis(int axis) const { return part(0, axis).concat(part(axis + 1, rank_)); }

Shape Shape::part(int first, int last) const {
    Shape result;
    for (int axis = first; axis < last; ++axis) result.push_back((*this)[axis]);
    return result;
}

Shape Shape::concat(const Shape& suffix) const {
    Shape result = *this;
    for (const Index size : suffix) result.push_back(size);
    return result;
}

unsigned Dims::mask(std::string_view function_name, const Shape& shape) const {
    const unsigned all_axes = (1U << shape.size()) - 1;
    if (axes_.empty()) return all_axes;
    unsigned selected_axes = 0;
    for (const Index axis : axes_) {
        // As in PyTorch, a rank-0 tensor accepts axes 0 and -1.
        const unsigned bit = 1U << detail::normalize_axis(function_name, axis, shape, shape.empty() ? 1 : 0);
        if ((selected_axes & bit) != 0) fail(function_name, "axis ", axis, " is given twice for shape ", shape);
        selected_axes |= bit;
    }
    return selected_axes & all_axes;
}

int detail::normalize_axis(std::string_view function_name, Index axis, const Shape& shape, int new_axis_count) {
    const int rank = shape.size() + new_axis_count;
    if (axis < -rank || axis >= rank) fail(function_name, "axis ", axis, " is out of range for shape ", shape);
    return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void detail::check_shape(std::string_view function_name, const Shape& shape) {
    constexpr Index max_element_count = Index{1} << 48;
    Index element_count = 1;
    for (const Index size : shape) {
        if (size < 0) fail(function_name, "shape ", shape, " has a negative size");
        if (__builtin_mul_overflow(element_count, std::max<Index>(size, 1), &element_count) ||
            element_count > max_element_count) {
            fail(function_name, "shape ", shape, " has more than 2^48 elements");
        }
    }
}

Shape detail::broadcast_shapes(std::string_view function_name, const Shape& a, const Shape& b) {
    Shape result = a.size() >= b.size() ? a : b;
    const Shape& shorter = a.size() >= b.size() ? b : a;
    Index* result_size = result.end() - shorter.size();
    for (const Index size : shorter) {
        if (*result_size == 1) *result_size = size;
        if (size != 1 && size != *result_size) fail(function_name, "shapes ", a, " and ", b, " do not broadcast");
        ++result_size;
    }
    check_shape(function_name, result);
    return result;
}

}  // namespace xg
