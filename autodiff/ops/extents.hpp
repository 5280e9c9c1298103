#pragma once

#include <xgrad/autodiff/ir/shape.hpp>

namespace xg {

/// A parameter of a sliding window: one number for every axis, or {height, width}.
struct Extents {
    template <std::integral T>
    Extents(T value) : Extents(value, value) {}
    Extents(AnyInteger vertical, AnyInteger horizontal) : height(vertical.value), width(horizontal.value) {}

    Index height;
    Index width;
};

}  // namespace xg
