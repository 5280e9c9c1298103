#pragma once

#include <xgrad/nn/linear.hpp>

#include <optional>

namespace xg::nn {

/// A linear layer that uses the transpose of a `Linear` layer's weight, and has its own bias.
class TiedLinear : public Layer {
public:
    /// If `in_features` is set, only the first `in_features` rows of the source's weight are used.
    explicit TiedLinear(const Linear& source, std::optional<Index> in_features = std::nullopt);

    Tensor forward(const Tensor& x) override;
    void members(Visitor& visit) override;

    Variable weight;  ///< (in, out), shared with the source
    Variable bias;    ///< (out), initialized to zeros; undefined if the source has no bias

private:
    Index in_features_;
};

}  // namespace xg::nn
