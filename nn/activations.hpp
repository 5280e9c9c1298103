// Activation functions and layers. Activations that are primitive ops are declared in autodiff/ops/.
#pragma once

#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/nn/module.hpp>

namespace xg {

/// Selects exact GELU or its tanh approximation.
enum class Approximate : std::uint8_t { none, tanh };

struct GeluOptions {
    Approximate approximate = Approximate::none;
};

/// `x` times the standard normal CDF of `x`.
Tensor gelu(const Tensor& x, GeluOptions options = {});
/// The maximum of each group of `pieces` adjacent elements along the last axis: (..., n * pieces) -> (..., n).
Tensor maxout(const Tensor& x, Index pieces);

namespace nn {

// The functions of PyTorch's `nn.functional` are also available in `xg::nn`.
using xg::elu, xg::gelu, xg::leaky_relu, xg::log_softmax, xg::logsigmoid, xg::maxout, xg::relu, xg::sigmoid, xg::silu,
    xg::softmax, xg::softplus, xg::tanh;

/// Returns its input.
struct Identity : Layer {
    Tensor forward(const Tensor& x) override { return x; }
};

/// Each of the following layers calls the function of the same name.
struct ReLU : Layer {
    Tensor forward(const Tensor& x) override { return relu(x); }
};

struct Sigmoid : Layer {
    Tensor forward(const Tensor& x) override { return sigmoid(x); }
};

struct Tanh : Layer {
    Tensor forward(const Tensor& x) override { return tanh(x); }
};

struct SiLU : Layer {
    Tensor forward(const Tensor& x) override { return silu(x); }
};

class LeakyReLU : public Layer {
public:
    explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
    Tensor forward(const Tensor& x) override { return leaky_relu(x, negative_slope_); }

private:
    double negative_slope_;
};

class ELU : public Layer {
public:
    explicit ELU(double alpha = 1) : alpha_(alpha) {}
    Tensor forward(const Tensor& x) override { return elu(x, alpha_); }

private:
    double alpha_;
};

class Softplus : public Layer {
public:
    explicit Softplus(SoftplusOptions options = {}) : options_(options) {}
    Tensor forward(const Tensor& x) override { return softplus(x, options_); }

private:
    SoftplusOptions options_;
};

class GELU : public Layer {
public:
    explicit GELU(GeluOptions options = {}) : options_(options) {}
    Tensor forward(const Tensor& x) override { return gelu(x, options_); }

private:
    GeluOptions options_;
};

class Softmax : public Layer {
public:
    explicit Softmax(Index dim = -1) : dim_(dim) {}
    Tensor forward(const Tensor& x) override { return softmax(x, dim_); }

private:
    Index dim_;
};

class LogSoftmax : public Layer {
public:
    explicit LogSoftmax(Index dim = -1) : dim_(dim) {}
    Tensor forward(const Tensor& x) override { return log_softmax(x, dim_); }

private:
    Index dim_;
};

}  // namespace nn
}  // namespace xg
