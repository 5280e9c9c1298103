// Optimizer updates. Each is one elementwise loop from (state..., gradient, coefficients) to the new state.
#pragma once

#include <xgrad/autodiff/primitives/base.hpp>

#include <functional>
#include <tuple>

namespace xg::primitives {

template <int StateCount, int CoefficientCount>
struct Update : Elementwise<StateCount + 1> {
    static constexpr int output_count = StateCount;
    static constexpr int coefficient_count = CoefficientCount;
    static constexpr int cost = 2 * StateCount;
};

struct SgdUpdate : Update<1, 2> {
    static constexpr auto name = "sgd_update";
    static auto formula(auto weight, auto gradient, const auto& coefficients) {
        const auto& [lr, weight_decay] = coefficients;
        return flush_subnormal(fma(-lr, fma(weight_decay, weight, gradient), weight));
    }
};

struct MomentumUpdate : Update<2, 6> {
    static constexpr auto name = "momentum_update";
    static auto formula(auto weight, auto velocity, auto gradient, const auto& coefficients) {
        const auto& [lr, weight_decay, momentum, one_minus_dampening, gradient_weight, velocity_weight] = coefficients;
        gradient = fma(weight_decay, weight, gradient);
        velocity = flush_subnormal(fma(momentum, velocity, one_minus_dampening * gradient));
        const auto direction = fma(velocity_weight, velocity, gradient_weight * gradient);
        return std::array{flush_subnormal(fma(-lr, direction, weight)), velocity};
    }
};

struct AdamUpdate : Update<3, 9> {
    static constexpr auto name = "adam_update";
    static auto formula(auto weight, auto mean, auto mean_square, auto gradient, const auto& coefficients) {
        return compute_step(std::identity(), weight, mean, mean_square, gradient, coefficients);
    }

    /// `select_second_moment` maps the updated `mean_square` to the value under the denominator's square root.
    static auto compute_step(auto select_second_moment, auto weight, auto mean, auto mean_square, auto gradient,
                             const auto& coefficients) {
        const auto& [lr, weight_scale, weight_decay, beta1, one_minus_beta1, beta2, one_minus_beta2,
                     rsqrt_bias_correction, eps] = coefficients;
        gradient = fma(weight_decay, weight, gradient);
        mean = flush_subnormal(fma(beta1, mean, one_minus_beta1 * gradient));
        mean_square = flush_subnormal(fma(beta2, mean_square, one_minus_beta2 * gradient * gradient));
        const auto direction = mean / fma(sqrt(select_second_moment(mean_square)), rsqrt_bias_correction, eps);
        return std::array{flush_subnormal(fma(-lr, direction, weight_scale * weight)), mean, mean_square};
    }
};

struct AmsgradUpdate : Update<4, 9> {
    static constexpr auto name = "amsgrad_update";
    static auto formula(auto weight, auto mean, auto mean_square, auto max_mean_square, auto gradient,
                        const auto& coefficients) {
        const auto update_maximum = [&](auto current) {
            return max_mean_square = select(current <= max_mean_square, max_mean_square, current);
        };
        const auto new_state =
            AdamUpdate::compute_step(update_maximum, weight, mean, mean_square, gradient, coefficients);
        return std::array{new_state[0], new_state[1], new_state[2], max_mean_square};
    }
};

/// RMSprop and Adagrad. The state is the weight, the mean square, the mean if `IsCentered`, and the velocity if
/// `HasMomentum`.
template <bool IsCentered, bool HasMomentum>
struct RmsUpdateBase : Update<2 + IsCentered + HasMomentum, 6> {
    static auto formula(auto weight, auto mean_square, const auto&... others) {
        const auto arguments = std::tie(others...);
        const auto& [lr, weight_decay, square_decay, gradient_weight, eps, momentum] =
            std::get<IsCentered + HasMomentum + 1>(arguments);
        const auto gradient = fma(weight_decay, weight, std::get<IsCentered + HasMomentum>(arguments));
        std::array<decltype(weight), RmsUpdateBase::output_count> new_state;
        auto variance = new_state[1] =
            flush_subnormal(fma(square_decay, mean_square, gradient_weight * gradient * gradient));
        if constexpr (IsCentered) {
            new_state[2] = flush_subnormal(fma(square_decay, std::get<0>(arguments), gradient_weight * gradient));
            variance = fma(-new_state[2], new_state[2], variance);
            variance = select(variance < 0, 0, variance);  // rounding can make it negative for a constant gradient
        }
        auto direction = gradient / (sqrt(variance) + eps);
        if constexpr (HasMomentum) {
            direction = new_state.back() = flush_subnormal(fma(momentum, std::get<IsCentered>(arguments), direction));
        }
        new_state[0] = flush_subnormal(fma(-lr, direction, weight));
        return new_state;
    }
};

struct RmsUpdate : RmsUpdateBase<false, false> {
    static constexpr auto name = "rms_update";
};
struct RmsMomentumUpdate : RmsUpdateBase<false, true> {
    static constexpr auto name = "rms_momentum_update";
};
struct CenteredUpdate : RmsUpdateBase<true, false> {
    static constexpr auto name = "centered_update";
};
struct CenteredMomentumUpdate : RmsUpdateBase<true, true> {
    static constexpr auto name = "centered_momentum_update";
};

}  // namespace xg::primitives
