#pragma once

#include <xgrad/nn/module.hpp>

#include <optional>

namespace xg::nn {

/// `eps` is added to the variance.
struct BatchNormOptions {
    double eps = 1e-5;
    /// The weight of each batch in the running statistics. `std::nullopt` selects the cumulative average.
    std::optional<double> momentum = 0.1;
    /// Learns a scale and a shift.
    bool affine = true;
    /// False uses each batch's own statistics in eval mode too.
    bool track_running_stats = true;
    DType dtype = f32;
};

/// Normalizes each feature (axis 1) by the batch's mean and variance in training mode, and by their running averages in
/// eval mode.
class BatchNorm : public Layer {
public:
    void members(Visitor& visit) override;
    bool depends_on_mode() const override { return options_.track_running_stats; }

    /// (features), or undefined without `affine`.
    Variable weight;
    Variable bias;
    /// (features), (features) and a scalar; undefined without `track_running_stats`.
    Variable running_mean;
    Variable running_var;
    Variable num_batches_tracked;

protected:
    BatchNorm(std::string_view name, Index num_features, const BatchNormOptions& options);

    Index feature_count() const { return feature_count_; }
    /// `input` is (rows, features, ...).
    Tensor normalize(const Tensor& input);

private:
    void update_running_stats(const Tensor& mean, const Tensor& variance, Index value_count);

    std::string_view name_;
    Index feature_count_;
    BatchNormOptions options_;
};

/// Batch norm of (rows, features) or (rows, features, length).
class BatchNorm1d : public BatchNorm {
public:
    explicit BatchNorm1d(Index num_features, const BatchNormOptions& options = {})
        : BatchNorm("BatchNorm1d", num_features, options) {}
    Tensor forward(const Tensor& x) override;
};

/// Batch norm of (rows, features, height, width).
class BatchNorm2d : public BatchNorm {
public:
    explicit BatchNorm2d(Index num_features, const BatchNormOptions& options = {})
        : BatchNorm("BatchNorm2d", num_features, options) {}
    Tensor forward(const Tensor& x) override;
};

}  // namespace xg::nn
