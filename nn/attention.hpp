// Attention of L queries to S keys. A query whose keys are all masked has zero output and zero gradient.
#pragma once

#include <xgrad/nn/linear.hpp>

#include <optional>

namespace xg::nn {

/// Options of `scaled_dot_product_attention`.
struct AttentionOptions {
    /// Broadcasts to (..., L, S). Booleans are true where a query MAY attend; floats are added to the scores.
    Tensor attn_mask{};
    /// The dropout probability of the attention weights. It always applies, since a function has no eval mode.
    double dropout_p = 0;
    /// Also masks the keys after index i for query i.
    bool is_causal = false;
    /// Multiplies the scores. The default is 1 / sqrt(E).
    std::optional<double> scale{};
};

/// softmax(query @ transpose(key) * scale + mask) @ value, for (..., L, E), (..., S, E) and (..., S, V).
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

/// Options of the `MultiheadAttention` constructor.
struct MultiheadAttentionOptions {
    /// The dropout probability of the attention weights in training mode.
    double dropout = 0;
    bool bias = true;
    /// The widths of keys and values. By default, `embed_dim`.
    std::optional<Index> kdim{};
    std::optional<Index> vdim{};
    /// Sequences are (batch, length, width) instead of (length, batch, width).
    bool batch_first = false;
    DType dtype = f32;
};

/// Options of `MultiheadAttention::forward`. Boolean masks are true where a query may NOT attend; floating-point masks
/// are added to the scores.
struct AttendOptions {
    /// (batch, S)
    Tensor key_padding_mask{};
    bool need_weights = true;
    /// (L, S) or (batch * heads, L, S)
    Tensor attn_mask{};
    bool average_attn_weights = true;
    /// Also masks the keys after index i for query i. It does not require `attn_mask`.
    bool is_causal = false;
};

/// The result of `MultiheadAttention::forward`.
struct Attended {
    Tensor output;   ///< of the query's shape
    Tensor weights;  ///< (batch, L, S), or (batch, heads, L, S) if not averaged; undefined if not needed
};

/// Projects queries, keys and values, attends with `num_heads` heads, and projects the concatenated outputs.
class MultiheadAttention : public Module {
public:
    MultiheadAttention(Index embed_dim, Index num_heads, const MultiheadAttentionOptions& options = {});

    /// For an unbatched sequence, omit the batch axis from the inputs and the masks.
    Attended forward(const Tensor& query, const Tensor& key, const Tensor& value, const AttendOptions& options = {});
    Attended operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                        const AttendOptions& options = {}) {
        return forward(query, key, value, options);
    }
    void members(Visitor& visit) override;

    /// (3 * embed_dim, embed_dim) if `kdim` and `vdim` equal `embed_dim`. Otherwise it is undefined, and the three
    /// separate weights are used.
    Variable in_proj_weight;
    Variable q_proj_weight, k_proj_weight, v_proj_weight;
    Variable in_proj_bias;  ///< (3 * embed_dim), or undefined
    Linear out_proj;

private:
    void check_sequences(const Tensor& query, const Tensor& key, const Tensor& value) const;
    /// Projects the query (`input_index` 0), key (1) or value (2) to (batch, heads, length, head width).
    Tensor project_heads(const Tensor& x, int input_index) const;

    std::array<Index, 3> widths_;  ///< of the query, the key and the value
    Index head_count_;
    double dropout_;
    bool batch_first_;
};

}  // namespace xg::nn
