// Helpers for declaring the rows of the op table.
#pragma once

#include "autodiff/ops/table.hpp"

namespace xg::test::op_rows {

using Arg = const Tensor&;
using Rows = std::vector<OpRow>;
using Tensors = std::vector<Tensor>;

constexpr Input real(std::string_view axes = "abc") { return {axes, Domain::real}; }
constexpr Input positive(std::string_view axes = "abc") { return {axes, Domain::positive}; }
constexpr Input fraction(std::string_view axes = "abc") { return {axes, Domain::fraction}; }
constexpr Input dominant(std::string_view axes = "acc") { return {axes, Domain::dominant}; }
constexpr Input mask(std::string_view axes = "abc") { return {axes, Domain::mask}; }
constexpr Input indices(std::string_view axes) { return {axes, Domain::index}; }

inline OpRow row(const char* name, Tensor (*f)(Arg), Input x = real()) {
    return {name, [f](const Tensors& in) { return f(in[0]); }, {x}};
}

inline OpRow row(const char* name, Tensor (*f)(Arg, Arg), Input x, Input y) {
    return {name, [f](const Tensors& in) { return f(in[0], in[1]); }, {x, y}};
}

inline OpRow row(const char* name, Tensor (*f)(Arg, Arg, Arg), Input x, Input y, Input z) {
    return {name, [f](const Tensors& in) { return f(in[0], in[1], in[2]); }, {x, y, z}};
}

inline Rows concatenate_rows(std::initializer_list<Rows (*)()> builders) {
    Rows rows;
    for (const auto make_rows : builders) {
        for (OpRow& op_row : make_rows()) rows.push_back(std::move(op_row));
    }
    return rows;
}

/// The rows of elementwise_rows.cpp.
Rows make_elementwise_rows();

}  // namespace xg::test::op_rows
