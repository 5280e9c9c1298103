// Layers that merge and split axes.
#pragma once

#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// Merges axes `start_dim` to `end_dim`: by default, all but the batch axis.
class Flatten : public Layer {
public:
    explicit Flatten(Index start_dim = 1, Index end_dim = -1) : start_dim_(start_dim), end_dim_(end_dim) {}
    Tensor forward(const Tensor& x) override { return flatten(x, start_dim_, end_dim_); }

private:
    Index start_dim_;
    Index end_dim_;
};

/// Splits axis `dim` into axes of `sizes`.
class Unflatten : public Layer {
public:
    Unflatten(Index dim, const Shape& sizes) : dim_(dim), sizes_(sizes) {}
    Tensor forward(const Tensor& x) override { return unflatten(x, dim_, sizes_); }

private:
    Index dim_;
    Shape sizes_;
};

}  // namespace xg::nn
