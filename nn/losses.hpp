// Loss functions. The prediction comes first, and must have the target's shape: the two never broadcast.
#pragma once

#include <xgrad/autodiff/ir/tensor.hpp>

#include <optional>

namespace xg::nn {

/// How elementwise losses are reduced. `none` returns them unreduced.
enum class Reduction : std::uint8_t { none, mean, sum };

/// Options of the losses that take only a reduction.
struct LossOptions {
    Reduction reduction = Reduction::mean;
};

/// The squared error.
Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options = {});
/// The absolute error.
Tensor l1_loss(const Tensor& input, const Tensor& target, LossOptions options = {});

/// Options of `huber_loss`.
struct HuberOptions {
    Reduction reduction = Reduction::mean;
    double delta = 1;
};

/// Half the squared error within `delta` of the target, and linear beyond it.
Tensor huber_loss(const Tensor& input, const Tensor& target, HuberOptions options = {});

/// Options of `binary_cross_entropy_with_logits`.
struct LogisticOptions {
    /// Scales each element's loss. It broadcasts to the target's shape.
    Tensor weight{};
    Reduction reduction = Reduction::mean;
    /// Scales the loss of positive targets. It broadcasts to the target's shape, and is usually one value per label.
    Tensor pos_weight{};
};

/// Numerically stable binary cross-entropy of logits against probabilities. Elements are independent, so it supports
/// multi-label targets.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const LogisticOptions& options = {});

/// Options of `cross_entropy`.
struct CrossEntropyOptions {
    /// One weight per class. With labels, the mean divides by the sum of the rows' weights.
    Tensor weight{};
    /// Rows with this label contribute no loss and no gradient.
    std::optional<Index> ignore_index{};
    Reduction reduction = Reduction::mean;
    /// The fraction of each target's probability that is distributed uniformly over the classes.
    double label_smoothing = 0;
};

/// The softmax cross-entropy of logits (rows, classes) against i64 labels (rows) or probabilities (rows, classes).
/// Logits (batch, classes, d1...) have a row at each position, and take labels (batch, d1...).
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options = {});

/// Options of `hinge_loss` and `multi_margin_loss`.
struct HingeOptions {
    /// 1, or 2 for the squared hinge.
    int p = 1;
    double margin = 1;
    Reduction reduction = Reduction::mean;
};

/// max(0, margin - y * input)^p, where y is 1 if `target` > 0 and -1 otherwise. Labels may be {-1, 1} or {0, 1}.
Tensor hinge_loss(const Tensor& input, const Tensor& target, HingeOptions options = {});
/// The multi-class hinge loss of scores (rows, classes) against i64 labels (rows): the sum of max(0, margin -
/// input[label] + input[c])^p over the other classes c, divided by the number of classes.
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, HingeOptions options = {});

/// The Kullback-Leibler divergence of each normal N(mean, exp(log_var)) from the standard one.
Tensor gaussian_kl(const Tensor& mean, const Tensor& log_var, LossOptions options = {});

}  // namespace xg::nn
