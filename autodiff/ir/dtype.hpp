#pragma once

#include <xgrad/autodiff/support/index_math.hpp>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace xg {

/// A tensor's element type. Type promotion selects the later enumerator.
enum class DType : std::uint8_t { boolean, i64, f32, f64 };

inline constexpr DType boolean = DType::boolean;
inline constexpr DType i64 = DType::i64;
inline constexpr DType f32 = DType::f32;
inline constexpr DType f64 = DType::f64;

/// Whether `dtype` is f32 or f64.
constexpr bool is_floating(DType dtype) { return dtype >= f32; }

/// Bytes per element.
constexpr Index get_dtype_size(DType dtype) {
    if (dtype == boolean) return 1;
    return dtype == f32 ? 4 : 8;
}

/// The result dtype of a binary op whose operands have dtypes `a` and `b`.
constexpr DType promote_types(DType a, DType b) { return a < b ? b : a; }

/// Prints the name, such as `f32`.
std::ostream& operator<<(std::ostream& out, DType dtype);

/// A C++ number, `bool` included.
template <class T>
concept Number = std::is_arithmetic_v<T>;

/// A C++ integer other than `bool`.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// The C++ types that tensors store.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, Index> || std::same_as<T, float> || std::same_as<T, double>;

/// The element type that stores a C++ number: every integer becomes an `Index`.
template <Number T>
using ElementType = std::conditional_t<Element<T>, T, std::conditional_t<std::integral<T>, Index, double>>;

/// The dtype that stores a C++ number.
template <Number T>
inline constexpr DType dtype_of = std::same_as<T, bool>    ? boolean
                                  : std::integral<T>       ? i64
                                  : std::same_as<T, float> ? f32
                                                           : f64;

/// Calls `function` with a zero of the C++ element type of `dtype`.
template <class Function>
decltype(auto) visit_element_type(DType dtype, Function&& function) {
    if (dtype == f32) return function(float{});
    if (dtype == f64) return function(double{});
    if (dtype == i64) return function(Index{});
    return function(bool{});
}

}  // namespace xg
