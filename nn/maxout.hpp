#pragma once

#include <xgrad/nn/linear.hpp>

namespace xg::nn {

/// Each output is the maximum of `pieces` linear functions of the input. Output `j` uses the `pieces` rows of `weight`
/// and `bias` that start at row `j * pieces`.
class Maxout : public Linear {
public:
    Maxout(Index in_features, Index out_features, Index pieces = 2, LinearOptions options = {});

    Tensor forward(const Tensor& x) override;

private:
    Index pieces_;
};

}  // namespace xg::nn
