#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <array>
#include <initializer_list>
#include <string_view>

namespace xg {

/// The maximum number of axes of a tensor.
inline constexpr int max_rank = 8;

/// A size or an axis, from any integer type but `bool`, so that `{v.size(), 2}` is a shape.
struct AnyInteger {
    template <Integer T>
    constexpr AnyInteger(T number) : value(static_cast<Index>(number)) {}
    Index value;
};

/// One integer per axis, stored inline.
class Shape {
public:
    constexpr Shape() = default;
    Shape(std::initializer_list<AnyInteger> sizes) {
        for (const AnyInteger size : sizes) push_back(size.value);
    }
    /// From a container of integers, such as an xtensor shape.
    template <class Container>
        requires Integer<typename Container::value_type>
    Shape(const Container& sizes) {
        for (const auto size : sizes) push_back(static_cast<Index>(size));
    }

    int size() const { return rank_; }
    bool empty() const { return rank_ == 0; }
    /// A negative axis counts from the end. Unlike `Tensor::size`, these don't check the range of `axis`.
    Index operator[](Index axis) const { return (axis < 0 ? end() : begin())[axis]; }
    Index& operator[](Index axis) { return (axis < 0 ? end() : begin())[axis]; }
    Index back() const { return end()[-1]; }
    const Index* begin() const { return sizes_.data(); }
    const Index* end() const { return begin() + rank_; }
    Index* begin() { return sizes_.data(); }
    Index* end() { return begin() + rank_; }

    void push_back(Index size) {
        if (rank_ == max_rank) fail_rank_overflow();
        begin()[rank_++] = size;
    }

    /// Copies the sizes to `destination`. For so few, an unrolled loop is faster than a call to memcpy.
    void copy_to(Index* destination) const {
#pragma GCC unroll 8
        for (int axis = 0; axis < max_rank; ++axis) {
            if (axis == rank_) return;
            destination[axis] = (*this)[axis];
        }
    }

    /// The product of the sizes of axes [first, last).
    Index numel(int first, int last) const {
        Index count = 1;
        for (int axis = first; axis < last; ++axis) count *= (*this)[axis];
        return count;
    }
    Index numel() const { return numel(0, rank_); }

    /// These return a copy with one axis resized, inserted or removed.
    Shape with(int axis, Index size) const;
    Shape with_new_axis(int axis, Index size) const;
    Shape without_axis(int axis) const;
    /// The sizes of axes [first, last).
    Shape part(int first, int last) const;
    /// The concatenation of this shape and `suffix`.
    Shape concat(const Shape& suffix) const;

    friend bool operator==(const Shape& a, const Shape& b) {
        if (a.rank_ != b.rank_) return false;
        for (int axis = 0; axis < a.rank_; ++axis) {
            if (a[axis] != b[axis]) return false;
        }
        return true;
    }

private:
    [[noreturn]] void fail_rank_overflow() const;

    std::array<Index, max_rank> sizes_{};
    int rank_ = 0;
};

/// Prints `(32, 784)`.
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// The axes of a reduction: one, a list, or `{}` for all. Negative axes count from the end.
class Dims {
public:
    Dims() = default;
    template <Integer T>
    Dims(T axis) : axes_{axis} {}
    Dims(std::initializer_list<AnyInteger> axes) : axes_(axes) {}
    template <class Container>
        requires Integer<typename Container::value_type>
    Dims(const Container& axes) : axes_(axes) {}
    Dims(const Shape& axes) : axes_(axes) {}

    /// Bit `i` is set if axis `i` of `shape` is selected. `function_name` is for error messages.
    unsigned mask(std::string_view function_name, const Shape& shape) const;

private:
    Shape axes_;
};

namespace detail {

constexpr bool has_axis(unsigned mask, int axis) { return ((mask >> axis) & 1U) != 0; }

/// Converts `axis` to a non-negative index, or throws. `new_axis_count` extends the range, for ops that add an axis.
int normalize_axis(std::string_view function_name, Index axis, const Shape& shape, int new_axis_count = 0);

/// Throws if a size is negative, or if the product of the non-zero sizes exceeds 2^48.
void check_shape(std::string_view function_name, const Shape& shape);

/// The shape that `a` and `b` both broadcast to, by NumPy's rules.
Shape broadcast_shapes(std::string_view function_name, const Shape& a, const Shape& b);

}  // namespace detail
}  // namespace xg
