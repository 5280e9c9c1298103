#pragma once

#include <xgrad/nn/module.hpp>

#include <optional>

namespace xg::nn {

/// Looks up the i64 indices `input` (...) in `weight` (rows, width), and returns (..., width). The row `padding_idx`
/// gets no gradient; a negative value counts from the end.
Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<Index> padding_idx = {});

/// The options of an `Embedding`.
struct EmbeddingOptions {
    /// This row is initialized to zeros and gets no gradient.
    std::optional<Index> padding_idx{};
    DType dtype = f32;
};

/// A lookup table of learned vectors, initialized from the standard normal distribution as in PyTorch.
class Embedding : public Layer {
public:
    Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options = {});

    Tensor forward(const Tensor& x) override { return embedding(x, weight, padding_idx_); }
    void members(Visitor& visit) override { visit("weight", weight); }

    Variable weight;  ///< (num_embeddings, embedding_dim)

private:
    std::optional<Index> padding_idx_;
};

}  // namespace xg::nn
