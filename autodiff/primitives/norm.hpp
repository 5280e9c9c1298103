// `Norm` and `MeanSquare` have no kernel. They run as composite ops, which the tape records as one instruction, so the
// factors that keep the forward pass in range never multiply a gradient. The result keeps the reduced axes.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

#include <bit>

namespace xg::primitives {

/// Params can't have floating-point members, so these are the bit patterns.
struct NormParams {
    static NormParams from_values(double p, double divisor) {
        return {std::bit_cast<std::uint64_t>(p), std::bit_cast<std::uint64_t>(divisor)};
    }
    double p() const { return std::bit_cast<double>(p_bits); }
    double divisor() const { return std::bit_cast<double>(divisor_bits); }

    std::uint64_t p_bits;
    std::uint64_t divisor_bits;
};

/// (sum(|x|^p) / divisor)^(1 / p), for a finite `p` other than 0 and 1. Where the derivative does not exist the
/// gradient is 0, and higher derivatives are NaN.
struct Norm : View {
    using Params = NormParams;
    static constexpr auto name = "norm";
    static constexpr unsigned saved_mask = save_inputs | save_result;
    static Tensor gradient(const BackwardContext& context);
};

/// sum(x^2) / divisor.
struct MeanSquare : View {
    using Params = NormParams;
    static constexpr auto name = "mean_square";
    static constexpr unsigned saved_mask = save_inputs;
    static Tensor gradient(const BackwardContext& context) {
        return context.input() * (context.upstream * (2 / context.get_params<Params>().divisor()));
    }
};

}  // namespace xg::primitives
