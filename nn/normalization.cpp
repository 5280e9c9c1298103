#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/extension.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/normalization.hpp>

#include <cmath>

namespace xg::nn {
namespace {

using detail::fail;

/// Views a batch (rows, features, pixels...) as a matrix with long rows, on which reductions fuse with the adjacent
/// elementwise ops.
class FeatureMatrix {
public:
    explicit FeatureMatrix(const Shape& batch)
        : row_count_(batch[0]), feature_count_(batch[1]), pixel_count_(batch.numel(2, batch.size())) {}

    Shape shape() const {
        return has_row_per_feature() ? Shape{row_count_ * feature_count_, pixel_count_}
                                     : Shape{row_count_, feature_count_ * pixel_count_};
    }

    /// The number of values per feature in the global batch, across all ranks.
    Index get_values_per_feature() const {
        const detail::BatchShard* const shard = detail::get_batch_shard();
        return shard == nullptr ? row_count_ * pixel_count_
                                : row_count_ * pixel_count_ * shard->total / shard->get_local_row_count();
    }

    /// Reduces the matrix `x` to (features), over the global batch.
    Tensor compute_feature_means(const Tensor& x) const { return batch_mean(sum_features(x) / get_local_count()); }

    /// `compute_feature_means(square(x))`, with a sum that overflows only if the result does.
    Tensor compute_feature_mean_squares(const Tensor& x) const {
        const double scale = detail::compute_count_scale(std::sqrt(get_local_count()));
        return batch_mean(sum_features(detail::scaled_square(x, scale)) / (get_local_count() * scale * scale));
    }

    /// Reshapes `values` (features) so that it broadcasts against the matrix.
    Tensor broadcast_features(const Tensor& values) const {
        if (pixel_count_ == 1) return values;
        if (has_row_per_feature())
            return reshape(broadcast_to(values, {row_count_, feature_count_}), {row_count_ * feature_count_, 1});
        return flatten(broadcast_to(unsqueeze(values, 1), {feature_count_, pixel_count_}));
    }

private:
    bool has_row_per_feature() const { return pixel_count_ >= 128 || pixel_count_ > 4 * row_count_; }
    double get_local_count() const { return static_cast<double>(row_count_ * pixel_count_); }

    Tensor sum_features(const Tensor& x) const {
        if (pixel_count_ == 1) return sum(x, 0);
        return has_row_per_feature() ? sum(reshape(sum(x, 1), {row_count_, feature_count_}), 0)
                                     : sum(reshape(sum(x, 0), {feature_count_, pixel_count_}), 1);
    }

    Index row_count_;
    Index feature_count_;
    Index pixel_count_;
};

}  // namespace

BatchNorm::BatchNorm(std::string_view name, Index num_features, const BatchNormOptions& options)
    : name_(name), feature_count_(num_features), options_(options) {
    if (num_features < 1) fail(name_, "num_features must be positive, not ", num_features);
    if (!(options.eps >= 0)) fail(name_, "eps must not be negative, but is ", options.eps);
    detail::check_probability(name_, "momentum", options.momentum.value_or(0));
    if (options.affine) {
        weight = Variable(ones({feature_count_}, options.dtype));
        bias = Variable(zeros({feature_count_}, options.dtype));
    }
    if (options.track_running_stats) {
        running_mean = Variable(zeros({feature_count_}, options.dtype), {.trainable = false});
        running_var = Variable(ones({feature_count_}, options.dtype), {.trainable = false});
        num_batches_tracked = Variable(zeros({}, i64));
    }
}

Tensor BatchNorm::normalize(const Tensor& input) {
    const DeviceScope device_scope(input.device());
    const FeatureMatrix matrix(input.shape());
    const Tensor x = input.dim() == 2 ? input : reshape(input, matrix.shape());
    Tensor centered;
    Tensor residual_mean;
    Tensor variance;
    if (is_training() || !options_.track_running_stats) {
        const Index value_count = matrix.get_values_per_feature();
        if (value_count < 2)
            fail(name_, "batch statistics require more than one value per feature, but the input's shape is ",
                 input.shape());
        // The gradient of the mean flows through `residual_mean`, which is zero up to rounding. This saves one pass
        // over the data in the backward pass.
        const Tensor center = matrix.compute_feature_means(detach(x));
        centered = x - matrix.broadcast_features(center);
        residual_mean = matrix.compute_feature_means(centered);
        variance = relu(matrix.compute_feature_mean_squares(centered) - square(residual_mean));
        if (options_.track_running_stats) update_running_stats(center, variance, value_count);
    } else {
        centered = x - matrix.broadcast_features(running_mean);
        variance = running_var;
    }
    const Tensor stddev = detail::compute_stddev(variance, options_.eps);
    const Tensor scale = options_.affine ? weight / stddev : 1 / stddev;
    Tensor shift = options_.affine ? bias.value() : zeros_like(scale);
    if (residual_mean.defined()) shift -= residual_mean * scale;
    const Tensor y = centered * matrix.broadcast_features(scale) + matrix.broadcast_features(shift);
    return input.dim() == 2 ? y : reshape(y, input.shape());
}

void BatchNorm::update_running_stats(const Tensor& mean, const Tensor& variance, Index value_count) {
    const detail::LocalPause no_grad;
    const Tensor batch_count = num_batches_tracked + 1;
    const DType dtype = running_mean.dtype();
    const Tensor update_weight = options_.momentum ? full({}, *options_.momentum, dtype) : 1 / batch_count.to(dtype);
    const double bessel_factor = static_cast<double>(value_count) / static_cast<double>(value_count - 1);
    const Tensor new_mean = (running_mean + update_weight * (mean - running_mean)).to(dtype);
    const Tensor new_var =
        (running_var + update_weight * (variance * bessel_factor - running_var)).to(running_var.dtype());
    // Assigns last, so that running out of memory leaves all three statistics unchanged.
    num_batches_tracked.assign(batch_count);
    running_mean.assign(new_mean);
    running_var.assign(new_var);
}

void BatchNorm::members(Visitor& visit) {
    visit("weight", weight);
    visit("bias", bias);
    visit("running_mean", running_mean);
    visit("running_var", running_var);
    visit.visit_optional("num_batches_tracked", num_batches_tracked);
}

Tensor BatchNorm1d::forward(const Tensor& x) {
    if ((x.dim() != 2 && x.dim() != 3) || x.size(1) != feature_count()) {
        fail("BatchNorm1d", "x must have shape (rows, ", feature_count(), ") or (rows, ", feature_count(),
             ", length), not ", x.shape());
    }
    return detail::run_fused(x.numel(), [&] { return normalize(x); });
}

Tensor BatchNorm2d::forward(const Tensor& x) {
    if (x.dim() != 4 || x.size(1) != feature_count()) {
        fail("BatchNorm2d", "x must have shape (rows, ", feature_count(), ", height, width), not ", x.shape());
    }
    return detail::run_fused(x.numel(), [&] { return normalize(x); });
}

}  // namespace xg::nn
