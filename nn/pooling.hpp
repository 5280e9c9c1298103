// Pooling layers and adaptive pooling. The fixed-window pooling functions are in autodiff/ops/pooling.hpp.
#pragma once

#include <xgrad/autodiff/ops/pooling.hpp>
#include <xgrad/nn/module.hpp>

namespace xg {

/// Averages over evenly spaced windows, so that the output has `output_size` for any input size.
Tensor adaptive_avg_pool1d(const Tensor& x, Index output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, Extents output_size);

namespace nn {

using xg::adaptive_avg_pool1d, xg::adaptive_avg_pool2d, xg::avg_pool1d, xg::avg_pool2d, xg::max_pool1d, xg::max_pool2d;

/// Each of the following layers calls the function of the same name.
class MaxPool1d : public Layer {
public:
    explicit MaxPool1d(Index kernel_size, const MaxPoolOptions& options = {})
        : kernel_size_(kernel_size), options_(options) {}
    Tensor forward(const Tensor& x) override { return max_pool1d(x, kernel_size_, options_); }

private:
    Index kernel_size_;
    MaxPoolOptions options_;
};

class MaxPool2d : public Layer {
public:
    explicit MaxPool2d(Extents kernel_size, const MaxPoolOptions& options = {})
        : kernel_size_(kernel_size), options_(options) {}
    Tensor forward(const Tensor& x) override { return max_pool2d(x, kernel_size_, options_); }

private:
    Extents kernel_size_;
    MaxPoolOptions options_;
};

class AvgPool1d : public Layer {
public:
    explicit AvgPool1d(Index kernel_size, const AvgPoolOptions& options = {})
        : kernel_size_(kernel_size), options_(options) {}
    Tensor forward(const Tensor& x) override { return avg_pool1d(x, kernel_size_, options_); }

private:
    Index kernel_size_;
    AvgPoolOptions options_;
};

class AvgPool2d : public Layer {
public:
    explicit AvgPool2d(Extents kernel_size, const AvgPoolOptions& options = {})
        : kernel_size_(kernel_size), options_(options) {}
    Tensor forward(const Tensor& x) override { return avg_pool2d(x, kernel_size_, options_); }

private:
    Extents kernel_size_;
    AvgPoolOptions options_;
};

class AdaptiveAvgPool1d : public Layer {
public:
    explicit AdaptiveAvgPool1d(Index output_size) : output_size_(output_size) {}
    Tensor forward(const Tensor& x) override { return adaptive_avg_pool1d(x, output_size_); }

private:
    Index output_size_;
};

class AdaptiveAvgPool2d : public Layer {
public:
    explicit AdaptiveAvgPool2d(Extents output_size) : output_size_(output_size) {}
    Tensor forward(const Tensor& x) override { return adaptive_avg_pool2d(x, output_size_); }

private:
    Extents output_size_;
};

}  // namespace nn
}  // namespace xg
