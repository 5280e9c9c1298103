#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// Options of `Linear` and `Maxout`.
struct LinearOptions {
    bool bias = true;
    DType dtype = f32;
};

/// x (..., in) @ transpose(weight) + bias. Both parameters are initialized uniformly in ±1 / sqrt(in), as in PyTorch.
class Linear : public Layer {
public:
    Linear(Index in_features, Index out_features, LinearOptions options = {});

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

    Variable weight;  ///< (out, in)
    Variable bias;    ///< (out), or undefined
};

}  // namespace xg::nn
