#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

namespace xg::primitives {

struct Comparison : ExactElementwise<2> {
    static constexpr bool returns_boolean = true;
};

struct Equal : Comparison {
    static constexpr auto name = "eq";
    static auto formula(auto a, auto b) { return a == b; }
};

struct NotEqual : Comparison {
    static constexpr auto name = "ne";
    static auto formula(auto a, auto b) { return ~(a == b); }
};

struct Less : Comparison {
    static constexpr auto name = "lt";
    static auto formula(auto a, auto b) { return a < b; }
};

struct LessEqual : Comparison {
    static constexpr auto name = "le";
    static auto formula(auto a, auto b) { return a <= b; }
};

/// A logical operator. Its formula operates on booleans stored as bytes.
struct Logic : Elementwise<2> {
    static constexpr unsigned boolean_inputs = 0b11;
    static constexpr bool returns_boolean = true;
};

struct And : Logic {
    static constexpr auto name = "logical_and";
    static auto formula(auto a, auto b) { return a & b; }
};

struct Or : Logic {
    static constexpr auto name = "logical_or";
    static auto formula(auto a, auto b) { return a | b; }
};

struct Xor : Logic {
    static constexpr auto name = "logical_xor";
    static auto formula(auto a, auto b) { return a ^ b; }
};

}  // namespace xg::primitives
