#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/losses.hpp>

#include <cmath>

namespace xg::nn {
namespace {

using detail::fail;

void check_same_shape(std::string_view function_name, const Tensor& input, const Tensor& target) {
    if (input.shape() != target.shape()) {
        fail(function_name, "input has shape ", input.shape(), " but target has shape ", target.shape());
    }
}

void check_label_shape(std::string_view function_name, const Tensor& input, const Tensor& labels,
                       std::string_view alternative = "") {
    if (input.dim() != 2 || labels.shape() != Shape{input.size(0)}) {
        fail(function_name, "expected input (rows, classes) and target labels (rows)", alternative, ", not ",
             input.shape(), " and ", labels.shape());
    }
}

Tensor apply_reduction(const Tensor& losses, Reduction reduction) {
    if (reduction == Reduction::none) return losses;
    return reduction == Reduction::mean ? mean(losses) : sum(losses);
}

/// Checks that `weight` broadcasts to the shape of `losses`, and converts it to their dtype.
Tensor prepare_weight(std::string_view function_name, std::string_view name, const Tensor& weight,
                      const Tensor& losses) {
    detail::check_broadcastable(function_name, name, weight.shape(), losses.shape());
    return weight.to(losses.dtype());
}

/// Returns `rows[i, labels[i]]` for each i.
Tensor gather_labels(const Tensor& rows, const Tensor& labels) {
    return squeeze(gather(rows, 1, unsqueeze(labels, 1)), 1);
}

/// The log-softmax of each row, times the class weights if `weight` is defined.
Tensor compute_weighted_log_softmax(const Tensor& logits, const Tensor& weight) {
    Tensor log_probabilities = log_softmax(logits, 1);
    if (!weight.defined()) return log_probabilities;
    if (weight.shape() != Shape{logits.size(1)}) {
        fail("cross_entropy", "weight must have one element for each of ", logits.size(1), " classes, not ",
             weight.shape());
    }
    return log_probabilities * weight.to(log_probabilities.dtype());
}

Tensor compute_soft_cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
    if (options.ignore_index)
        fail("cross_entropy", "ignore_index requires class labels, but target contains probabilities");
    const Tensor log_probabilities = compute_weighted_log_softmax(input, options.weight);
    const double smoothing = options.label_smoothing;
    const Tensor smoothed_target =
        smoothing == 0 ? target : target * (1 - smoothing) + smoothing / static_cast<double>(input.size(1));
    // Treats 0 * -inf as 0 for a class with zero target probability and a logit of -inf.
    return apply_reduction(
        -sum(smoothed_target * where(isinf(log_probabilities) & (smoothed_target == 0), 0, log_probabilities), 1),
        options.reduction);
}

Tensor compute_label_cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
    const Tensor is_included = options.ignore_index ? target != *options.ignore_index : Tensor();
    const auto zero_ignored = [&](const Tensor& rows) {
        return is_included.defined() ? where(is_included, rows, 0) : rows;
    };
    const Tensor labels = zero_ignored(target);
    check_indices("cross_entropy", "label", labels, input.size(1));

    const Tensor log_probabilities = compute_weighted_log_softmax(input, options.weight);
    Tensor log_likelihoods = gather_labels(log_probabilities, labels);
    if (const double smoothing = options.label_smoothing; smoothing > 0) {
        log_likelihoods = log_likelihoods * (1 - smoothing) + mean(log_probabilities, 1) * smoothing;
    }
    const Tensor losses = zero_ignored(-log_likelihoods);

    const bool has_row_weights = options.weight.defined() || is_included.defined();
    if (!has_row_weights || options.reduction != Reduction::mean) return apply_reduction(losses, options.reduction);
    const Tensor weights = options.weight.defined() ? index_select(options.weight, 0, labels) : ones_like(losses);
    return mean(losses) / batch_mean(mean(zero_ignored(weights.to(losses.dtype()))));
}

/// Cross-entropy of logits (batch, classes, d1...), with each spatial position as a row.
Tensor compute_spatial_cross_entropy(const Tensor& input, const Tensor& target, bool has_probabilities,
                                     const CrossEntropyOptions& options) {
    const Shape label_shape = input.shape().without_axis(1);
    if (!has_probabilities && target.shape() != label_shape) {
        fail("cross_entropy", "input ", input.shape(), " has its classes on axis 1, so target must be labels ",
             label_shape, " or floating-point probabilities of the input's shape, not ", target.shape());
    }
    Shape classes_last{0};
    for (int axis = 2; axis < input.dim(); ++axis) classes_last.push_back(axis);
    classes_last.push_back(1);
    const auto to_rows = [&](const Tensor& x) { return flatten(permute(x, classes_last), 0, -2); };
    const Tensor loss = has_probabilities ? compute_soft_cross_entropy(to_rows(input), to_rows(target), options)
                                          : compute_label_cross_entropy(to_rows(input), flatten(target), options);
    return options.reduction == Reduction::none ? reshape(loss, label_shape) : loss;
}

/// max(0, margin - score_margin)^p.
Tensor compute_hinge(std::string_view function_name, const Tensor& score_margin, const HingeOptions& options) {
    if (options.p != 1 && options.p != 2) fail(function_name, "p must be 1 or 2, not ", options.p);
    if (!std::isfinite(options.margin)) fail(function_name, "margin must be finite, not ", options.margin);
    return pow(relu(options.margin - score_margin), options.p);
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options) {
    check_same_shape("mse_loss", input, target);
    return detail::run_fused(input.numel(),
                             [&] { return apply_reduction(squared_error(input, target), options.reduction); });
}

Tensor l1_loss(const Tensor& input, const Tensor& target, LossOptions options) {
    check_same_shape("l1_loss", input, target);
    return detail::run_fused(input.numel(), [&] { return apply_reduction(abs(input - target), options.reduction); });
}

Tensor huber_loss(const Tensor& input, const Tensor& target, HuberOptions options) {
    check_same_shape("huber_loss", input, target);
    if (!(options.delta > 0)) fail("huber_loss", "delta must be positive, not ", options.delta);
    return detail::run_fused(input.numel(),
                             [&] { return apply_reduction(huber(input - target, options.delta), options.reduction); });
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const LogisticOptions& options) {
    constexpr std::string_view name = "binary_cross_entropy_with_logits";
    check_same_shape(name, input, target);
    return detail::run_fused(input.numel(), [&] {
        Tensor losses = logistic_loss(input, target);
        if (options.pos_weight.defined()) {
            losses += (prepare_weight(name, "pos_weight", options.pos_weight, losses) - 1) * target * softplus(-input);
        }
        if (options.weight.defined()) losses *= prepare_weight(name, "weight", options.weight, losses);
        return apply_reduction(losses, options.reduction);
    });
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
    detail::check_probability("cross_entropy", "label_smoothing", options.label_smoothing);
    const DeviceScope device_scope(input.device());
    const bool has_probabilities = is_floating(target.dtype()) && target.shape() == input.shape();
    return detail::run_fused(input.numel(), [&] {
        if (input.dim() > 2) return compute_spatial_cross_entropy(input, target, has_probabilities, options);
        if (input.dim() == 2 && has_probabilities) return compute_soft_cross_entropy(input, target, options);
        check_label_shape("cross_entropy", input, target, " or floating-point probabilities (rows, classes)");
        return compute_label_cross_entropy(input, target, options);
    });
}

Tensor hinge_loss(const Tensor& input, const Tensor& target, HingeOptions options) {
    check_same_shape("hinge_loss", input, target);
    return detail::run_fused(input.numel(), [&] {
        const Tensor score_margin = where(target > 0, input, -input);
        return apply_reduction(compute_hinge("hinge_loss", score_margin, options), options.reduction);
    });
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, HingeOptions options) {
    constexpr std::string_view name = "multi_margin_loss";
    check_label_shape(name, input, target);
    check_indices(name, "label", target, input.size(1));
    const DeviceScope device_scope(input.device());
    return detail::run_fused(input.numel(), [&] {
        const Tensor labels = unsqueeze(target, 1);
        const Tensor hinges = compute_hinge(name, gather(input, 1, labels) - input, options);
        return apply_reduction(mean(where(labels == arange(input.size(1)), 0, hinges), 1), options.reduction);
    });
}

Tensor gaussian_kl(const Tensor& mean, const Tensor& log_var, LossOptions options) {
    if (mean.shape() != log_var.shape()) {
        fail("gaussian_kl", "mean has shape ", mean.shape(), " but log_var has shape ", log_var.shape());
    }
    return detail::run_fused(mean.numel(), [&] {
        return apply_reduction((square(mean) + (expm1(log_var) - log_var)) / 2, options.reduction);
    });
}

}  // namespace xg::nn
