// Base classes of the primitives. `detail::PrimitiveInfo` documents the fields.
//
// An elementwise primitive has a `formula`, which is generic over vector width and precision, and calls the math
// functions that each backend defines. Other primitives have an `apply`, which computes the output's shape.
// `gradient` is the derivative rule. It uses differentiable ops, which gives derivatives of every order.
//
// cmake/EmbedKernels.cmake copies the formulas into the GPU kernels. It strips the functions that return a `Tensor`
// with regular expressions, so their signatures must fit on one line.
#pragma once

#include <xgrad/autodiff/ir/primitive_list.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/primitives/backward_context.hpp>
#include <xgrad/autodiff/runtime/dispatch.hpp>

namespace xg::primitives {

using namespace detail;

template <PrimitiveKind Kind>
struct Base {
    using Params = NoParams;
    static constexpr PrimitiveKind kind = Kind;
    static constexpr unsigned saved_mask = save_nothing;
    static constexpr unsigned constant_inputs = 0;
    static constexpr std::nullptr_t gradient = nullptr;

    static constexpr bool accepts_integers = false;
    static constexpr unsigned boolean_inputs = 0;
    static constexpr bool returns_boolean = false;
    static constexpr int coefficient_count = 0;
    static constexpr int cost = 1;
};

/// An elementwise primitive with `InputCount` floating-point inputs.
template <int InputCount, unsigned SavedMask = save_nothing>
struct Elementwise : Base<PrimitiveKind::elementwise> {
    static constexpr int input_count = InputCount;
    static constexpr int output_count = 1;
    static constexpr unsigned saved_mask = SavedMask;
};

/// An elementwise primitive that also has an exact integer kernel.
template <int InputCount, unsigned SavedMask = save_nothing>
struct ExactElementwise : Elementwise<InputCount, SavedMask> {
    static constexpr bool accepts_integers = true;
};

/// An elementwise primitive whose formula evaluates a polynomial or divides.
template <int InputCount, unsigned SavedMask>
struct CostlyElementwise : Elementwise<InputCount, SavedMask> {
    static constexpr int cost = 8;
};

using View = Base<PrimitiveKind::view>;
using Standalone = Base<PrimitiveKind::standalone>;

/// Applies the elementwise primitive `P`.
template <class P, class... Operands>
Tensor apply_elementwise(const Operands&... operands) {
    return detail::apply_elementwise(op_id<P>, {&static_cast<const Operand&>(operands)...});
}

/// Applies the standalone primitive `P` to operands of one dtype, made contiguous first. The output has `shape`.
template <class P, class... Operands>
Tensor apply_contiguous(const typename P::Params& params, const Shape& shape, const Tensor& first,
                        const Operands&... others) {
    check_shape(P::name, shape);
    return [&](const auto&... contiguous_operands) {
        return detail::apply(op_id<P>, {&contiguous_operands...}, make_node(shape, first.dtype()), params);
    }(contiguous(first), contiguous(others)...);
}

}  // namespace xg::primitives
