#pragma once

#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/attention.hpp>
#include <xgrad/nn/layer_norm.hpp>
#include <xgrad/nn/sequential.hpp>

namespace xg::nn {

/// PyTorch's options, with its defaults.
struct TransformerEncoderLayerOptions {
    Index dim_feedforward = 2048;
    /// The dropout probability of the attention weights, the hidden units and each block's output.
    double dropout = 0.1;
    /// A layer without Variables, such as `GELU()`, or a callable, such as `xg::silu`.
    AnyLayer activation = ReLU();
    double layer_norm_eps = 1e-5;
    /// Sequences are (batch, length, width) instead of (length, batch, width).
    bool batch_first = false;
    /// Pre-norm: normalizes each block's input instead of the residual sum.
    bool norm_first = false;
    bool bias = true;
    DType dtype = f32;
};

/// The masks of `TransformerEncoderLayer::forward`. As in `AttendOptions`, true masks a key.
struct SourceMasks {
    Tensor src_mask{};
    Tensor src_key_padding_mask{};
    bool is_causal = false;
};

/// Self-attention followed by a feed-forward network, each with a residual connection and a layer norm.
class TransformerEncoderLayer : public Layer {
public:
    TransformerEncoderLayer(Index d_model, Index nhead, const TransformerEncoderLayerOptions& options = {});

    Tensor forward(const Tensor& src, const SourceMasks& masks);
    Tensor forward(const Tensor& src) override { return forward(src, {}); }
    using Layer::operator();
    Tensor operator()(const Tensor& src, const SourceMasks& masks) { return forward(src, masks); }
    void members(Visitor& visit) override;

    /// Returns a deep copy with its own Variables.
    TransformerEncoderLayer clone() const;

    MultiheadAttention self_attn;
    Linear linear1, linear2;
    LayerNorm norm1, norm2;

private:
    Index head_count_;
    TransformerEncoderLayerOptions options_;
};

/// The masks of `TransformerEncoder::forward`, under PyTorch's names.
struct EncoderMasks {
    Tensor mask{};
    Tensor src_key_padding_mask{};
    bool is_causal = false;
};

/// A stack of clones of one layer, and then `norm` if there is one. As in PyTorch, all start with the same values.
class TransformerEncoder : public Layer {
public:
    TransformerEncoder(const TransformerEncoderLayer& encoder_layer, Index num_layers,
                       std::optional<LayerNorm> final_norm = {});

    Tensor forward(const Tensor& src, const EncoderMasks& masks);
    Tensor forward(const Tensor& src) override { return forward(src, {}); }
    using Layer::operator();
    Tensor operator()(const Tensor& src, const EncoderMasks& masks) { return forward(src, masks); }
    void members(Visitor& visit) override;

    std::vector<TransformerEncoderLayer> layers;
    std::optional<LayerNorm> norm;
};

}  // namespace xg::nn
