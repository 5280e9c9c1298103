// Means, and variances and norms that neither overflow nor underflow if the result is representable.
#include <xgrad/autodiff/ops/reduced_axes.hpp>
#include <xgrad/autodiff/ops/scaling.hpp>
#include <xgrad/autodiff/primitives/norm.hpp>
#include <xgrad/autodiff/runtime/auto_fusion.hpp>
#include <xgrad/autodiff/runtime/no_grad.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace xg {

using namespace primitives;

namespace {

enum class Scaling : bool { off, on };

/// The magnitudes in [min, max).
struct MagnitudeRange {
    /// `x` must be computed, and on the CPU.
    bool contains_all(const Tensor& x) const {
        // Not through `Elements`, which counts as a read by user code and would make a custom op's backward opaque.
        const LocalPause no_grad;
        const Tensor dense = contiguous(x);
        const auto scan = [&]<class T>(T) {
            const std::span elements(make_array_view(dense.node()).as<const T>(), static_cast<std::size_t>(x.numel()));
            return std::ranges::all_of(elements,
                                       [&](T value) { return std::abs(value) >= min && std::abs(value) < max; });
        };
        return x.dtype() == f32 ? scan(float{}) : scan(double{});
    }

    double min;
    double max;
};

/// Returns `compute(Scaling::on)`. A result of the faster `compute(Scaling::off)` within `exact_range` must be bitwise
/// the same, so that is tried first if reading it costs nothing and no observer would report its overflow.
template <class Compute>
Tensor compute_with_scaling(const Tensor& x, MagnitudeRange exact_range, const Compute& compute) {
    if (x.numel() == 0) return compute(Scaling::off);
    if (get_context().trace == nullptr && get_context().observer == nullptr && x.device() == Device::cpu) {
        if (Tensor result = compute(Scaling::off); exact_range.contains_all(result)) return result;
    }
    return compute(Scaling::on);
}

/// Returns `compute()`, and records it as one `instruction`.
template <class Compute>
Tensor record_as(const Instruction& instruction, const Compute& compute) {
    Tensor result = [&] {
        const detail::LocalPause no_grad;
        return compute();
    }();
    record(instruction, result);
    return result;
}

Tensor compute_mean(const Tensor& x, const ReducedAxes& axes, Scaling scaling) {
    const auto count = static_cast<double>(axes.count_elements());
    if (scaling == Scaling::off) return sum_axes(x, axes) / count;
    // The two sums are independent, so they take one pass. The scaled one could underflow, and is only the fallback.
    return run_fused(x.numel(), [&] {
        const Tensor total = sum_axes(x, axes);
        const Tensor divisor = Operand(count).to(x.dtype());
        return record_as({op_id<Div>, std::array{&total, &divisor}}, [&] {
            const double scale = compute_count_scale(count);
            return where(isfinite(total), total / divisor, sum_axes(x * scale, axes) / (count * scale));
        });
    });
}

/// sum(x^2) / divisor, or its square root.
struct SecondMoment {
    /// The results for which `compute_range_scale` is certain to be 1.
    MagnitudeRange get_unscaled_range(DType dtype) const {
        const double limit = get_max_unscaled_magnitude(dtype);
        const double min = 4 * static_cast<double>(axes.count_elements()) / (limit * limit * divisor);
        const double max = limit * limit / (4 * divisor);
        return has_root ? MagnitudeRange{std::sqrt(min), std::sqrt(max)} : MagnitudeRange{min, max};
    }

    /// The result keeps the reduced axes.
    Tensor compute(const Tensor& x, Scaling scaling) const {
        const auto finish = [&](const Tensor& squares) {
            Tensor result = sum_axes(squares, axes.with_keepdim());
            if (divisor != 1) result /= divisor;
            return has_root ? sqrt(result) : result;
        };
        const Op op = has_root ? op_id<Norm> : op_id<MeanSquare>;
        return record_as({op, std::array{&x}, NormParams::from_values(2, divisor)}, [&] {
            if (scaling == Scaling::off) return finish(square(x));
            const Tensor scale = compute_range_scale(reduce_extremum(op_id<Amax>, abs(x), axes.with_keepdim()));
            const Tensor result = finish(scaled_square(x, scale)) / scale;
            return has_root ? result : result / scale;
        });
    }

    ReducedAxes axes;
    double divisor;
    bool has_root;
};

/// Gives a result that has kept the reduced axes its final shape.
Tensor reshape_result(const Tensor& result, const ReducedAxes& axes) {
    return axes.keepdim ? result : reshape(result, axes.get_result_shape());
}

Tensor compute_variance(const Tensor& x, const ReducedAxes& axes, double correction, bool has_root) {
    const Tensor values = promote_to_float(x);
    // The deviations are halved, because the difference of two finite numbers can overflow.
    const double degrees_of_freedom = std::max(static_cast<double>(axes.count_elements()) - correction, 0.0);
    const SecondMoment moment{axes, degrees_of_freedom / 4, has_root};
    const auto compute = [&](Scaling scaling) {
        return run_fused(x.numel(), [&] {
            // The second mean removes the rounding error of the first, which can exceed the standard deviation.
            Tensor deviations = values * 0.5 - compute_mean(detach(values), axes.with_keepdim(), scaling) * 0.5;
            deviations -= compute_mean(deviations, axes.with_keepdim(), scaling);
            return moment.compute(deviations, scaling);
        });
    };
    return reshape_result(compute_with_scaling(values, moment.get_unscaled_range(values.dtype()), compute), axes);
}

Tensor compute_euclidean_norm(const Tensor& x, const ReducedAxes& axes) {
    const SecondMoment moment{axes, 1, true};
    const auto compute = [&](Scaling scaling) {
        return run_fused(x.numel(), [&] { return moment.compute(x, scaling); });
    };
    return reshape_result(compute_with_scaling(x, moment.get_unscaled_range(x.dtype()), compute), axes);
}

/// `pow(x, power)`, without a division by zero for `DetectAnomaly` to report.
Tensor pow_with_zero_guard(const Tensor& x, double power) {
    if (power > 0) return pow(x, power);
    const Tensor is_zero = x == 0;
    return where(is_zero, std::numeric_limits<double>::infinity(), pow(where(is_zero, 1, x), power));
}

/// The magnitude whose power dominates the sum.
Tensor find_dominant_magnitude(const Tensor& magnitudes, double p, const ReducedAxes& axes) {
    return reduce_extremum(p > 0 ? op_id<Amax> : op_id<Amin>, magnitudes, axes);
}

/// For a finite `p` other than 0, 1 and 2.
Tensor compute_general_norm(const Tensor& x, double p, const ReducedAxes& axes) {
    const auto compute_unscaled = [&](const Tensor& magnitudes) {
        // Rounding the exponent 1 / p to f32 would cost up to two digits.
        const Tensor total = sum_axes(pow_with_zero_guard(magnitudes, p), axes.with_keepdim());
        return pow_with_zero_guard(total.to(f64), 1 / p);
    };
    const auto compute = [&] {
        const Tensor magnitudes = abs(x);
        // Below |p| = 1 the powers have a narrower range than `x`.
        if (std::abs(p) < 1 || x.numel() == 0) return compute_unscaled(magnitudes).to(x.dtype());
        // For a large `p`, only a largest term of exactly 1 keeps the sum in range.
        const Tensor dominant = find_dominant_magnitude(magnitudes, p, axes.with_keepdim());
        const Tensor unit = where((dominant > 0) & isfinite(dominant), dominant, 1);
        return (compute_unscaled(magnitudes / unit) * unit).to(x.dtype());
    };
    return reshape_result(record_as({op_id<Norm>, std::array{&x}, NormParams::from_values(p, 1)}, compute), axes);
}

}  // namespace

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
    const ReducedAxes axes("mean", x, dims, keepdim);
    // As in PyTorch, the sum may overflow. Guarding against that would double the cost of most losses.
    return compute_mean(x, axes, Scaling::off);
}

Tensor var(const Tensor& x, const Dims& dims, VarianceOptions options) {
    return compute_variance(x, ReducedAxes("var", x, dims, options.keepdim), options.correction, false);
}

Tensor stddev(const Tensor& x, const Dims& dims, VarianceOptions options) {
    return compute_variance(x, ReducedAxes("stddev", x, dims, options.keepdim), options.correction, true);
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
    const ReducedAxes axes("norm", x, dims, keepdim);
    if (std::isnan(p)) fail("norm", "p must not be NaN");
    const Tensor values = promote_to_float(x);
    if (p == 2) return compute_euclidean_norm(values, axes);
    return run_fused(x.numel(), [&] {
        if (p == 1) return sum_axes(abs(values), axes);
        if (p == 0) return sum_axes(where(isnan(values), 1, abs(sign(values))), axes);
        if (std::isinf(p)) return find_dominant_magnitude(abs(values), p, axes);
        return compute_general_norm(values, p, axes);
    });
}

}  // namespace xg
