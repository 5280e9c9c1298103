#pragma once

#include <xgrad/autodiff/primitives/piecewise.hpp>

#include <limits>

namespace xg::primitives {

/// Reduces a non-empty tensor over the axes in `axis_mask`, and records one instruction on the tape.
///
/// The backend runs a series of passes, each described by a `ReducePassParams`. The run lengths depend only on the
/// shape, so the order of summation is deterministic, and a run never spans two tiles of a kernel.
Tensor apply_reduction(Op op, const Tensor& x, unsigned axis_mask, bool keepdim);

/// `shape` with the axes in `axis_mask` set to 1 if `keepdim`, and removed otherwise.
Shape get_reduced_shape(const Shape& shape, unsigned axis_mask, bool keepdim);

struct Reduction : Base<PrimitiveKind::reduce> {
    using Params = ReduceParams;
    /// Reshapes `reduced`, which has the result's shape, so that it broadcasts against the input.
    static Tensor restore_reduced_axes(const BackwardContext& context, const Tensor& reduced) {
        if (reduced.dim() == 0) return reduced;
        return reshape(reduced,
                       get_reduced_shape(context.input_shape(0), context.get_params<Params>().axis_mask, true));
    }
};

struct Sum : Reduction {
    static constexpr auto name = "sum";
    template <class T>
    static constexpr T identity_element = 0;
    static auto formula(auto a, auto b) { return a + b; }
    static Tensor gradient(const BackwardContext& context) {
        return broadcast_to(restore_reduced_axes(context, context.upstream), context.input_shape(0));
    }
};

struct Prod : Reduction {
    static constexpr auto name = "prod";
    static constexpr unsigned saved_mask = save_inputs;
    template <class T>
    static constexpr T identity_element = 1;
    static auto formula(auto a, auto b) { return a * b; }
    static Tensor gradient(const BackwardContext& context) {
        return multiply_by_exclusive_product(restore_reduced_axes(context, context.upstream), context.input());
    }

    /// For each element of `x`, `factor` times the product of all other elements along the axes where `factor` has
    /// size 1.
    static Tensor multiply_by_exclusive_product(const Tensor& factor, const Tensor& x);
};

struct Extreme : Reduction {
    static constexpr unsigned saved_mask = save_inputs | save_result;
    template <class T>
    static constexpr T upper_bound =
        std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
    /// The gradient is split evenly among tied elements.
    static Tensor gradient(const BackwardContext& context) {
        const Tensor result = restore_reduced_axes(context, context.result());
        const Tensor is_extremum = (context.input() == result).to(result.dtype());
        return is_extremum *
               (restore_reduced_axes(context, context.upstream) / sum_to_size(is_extremum, result.shape()));
    }
};

struct Amax : Extreme {
    static constexpr auto name = "amax";
    template <class T>
    static constexpr T identity_element = -upper_bound<T> - 1;
    static auto formula(auto a, auto b) { return Maximum::formula(a, b); }
    /// Whether `a` cannot replace `b` as the extremum. It is false if either is NaN.
    static auto is_no_better(auto a, auto b) { return a <= b; }
};

struct Amin : Extreme {
    static constexpr auto name = "amin";
    template <class T>
    static constexpr T identity_element = upper_bound<T>;
    static auto formula(auto a, auto b) { return Minimum::formula(a, b); }
    static auto is_no_better(auto a, auto b) { return b <= a; }
};

/// `Softmax` and `LogSoftmax` have no kernel. They run as composite ops, which the tape records as one instruction.
struct Softmax : View {
    using Params = AxisParams;
    static constexpr auto name = "softmax";
    static constexpr unsigned saved_mask = save_result;
    static Tensor gradient(const BackwardContext& context) {
        return context.result() *
               (context.upstream - sum(context.upstream * context.result(), context.get_params<Params>().axis, true));
    }
};

struct LogSoftmax : View {
    using Params = AxisParams;
    static constexpr auto name = "log_softmax";
    static constexpr unsigned saved_mask = save_result;
    static Tensor gradient(const BackwardContext& context) {
        return context.upstream -
               exp(context.result()) * sum(context.upstream, context.get_params<Params>().axis, true);
    }
};

/// The index of the first maximum or minimum along an axis. A NaN takes precedence over any number.
struct ArgExtreme : Standalone {
    using Params = ArgExtremeParams;
    static constexpr auto name = "arg_extreme";
    static Tensor apply(const Tensor& x, int axis, bool is_argmax, const Shape& shape) {
        // The kernel keeps indices in lanes of the same width as the values.
        const bool needs_64_bit_index = x.shape()[axis] > std::numeric_limits<std::uint32_t>::max();
        const Tensor values =
            contiguous(x.to(x.dtype() == i64 ? i64 : promote_types(x.dtype(), needs_64_bit_index ? f64 : f32)));
        Ref<Node> indices = make_node(shape, i64);
        indices->index_bound = x.shape()[axis];
        return detail::apply(op_id<ArgExtreme>, {&values}, std::move(indices),
                             Params{static_cast<std::uint8_t>(axis), is_argmax});
    }
};

struct Cumsum : Standalone {
    using Params = CumsumParams;
    static constexpr auto name = "cumsum";
    static Tensor apply(const Tensor& x, Index axis, bool reverse) {
        return apply_contiguous<Cumsum>({static_cast<std::uint8_t>(axis), reverse}, x.shape(), x);
    }
    static Tensor gradient(const BackwardContext& context) {
        const auto [axis, reverse] = context.get_params<Params>();
        return apply(context.upstream, axis, !reverse);
    }
};

}  // namespace xg::primitives
