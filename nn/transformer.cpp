#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/transformer.hpp>

namespace xg::nn {
namespace {

TransformerEncoderLayerOptions copy_options(const TransformerEncoderLayerOptions& options) {
    return {options.dim_feedforward,
            options.dropout,
            options.activation.share(),
            options.layer_norm_eps,
            options.batch_first,
            options.norm_first,
            options.bias,
            options.dtype};
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(Index d_model, Index nhead,
                                                 const TransformerEncoderLayerOptions& options)
    : self_attn(d_model, nhead,
                {.dropout = options.dropout,
                 .bias = options.bias,
                 .batch_first = options.batch_first,
                 .dtype = options.dtype}),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias, .dtype = options.dtype}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias, .dtype = options.dtype}),
      norm1(d_model, {.eps = options.layer_norm_eps, .bias = options.bias, .dtype = options.dtype}),
      norm2(d_model, {.eps = options.layer_norm_eps, .bias = options.bias, .dtype = options.dtype}),
      head_count_(nhead),
      options_(copy_options(options)) {
    if (!options.activation->state().empty()) {
        detail::fail("TransformerEncoderLayer", "options.activation must have no Variables, since clones share it");
    }
}

Tensor TransformerEncoderLayer::forward(const Tensor& src, const SourceMasks& masks) {
    const auto apply_dropout = [&](const Tensor& x) { return dropout(x, options_.dropout, is_training()); };
    const AttendOptions attend_options{.key_padding_mask = masks.src_key_padding_mask,
                                       .need_weights = false,
                                       .attn_mask = masks.src_mask,
                                       .is_causal = masks.is_causal};
    const auto attend = [&](const Tensor& x) { return apply_dropout(self_attn(x, x, x, attend_options).output); };
    const auto feed_forward = [&](const Tensor& x) {
        return apply_dropout(linear2(apply_dropout((*options_.activation)(linear1(x)))));
    };
    const auto apply_residual_block = [&](const Tensor& x, const auto& block, LayerNorm& norm) {
        return options_.norm_first ? x + block(norm(x)) : norm(x + block(x));
    };
    return apply_residual_block(apply_residual_block(src, attend, norm1), feed_forward, norm2);
}

void TransformerEncoderLayer::members(Visitor& visit) {
    visit("self_attn", self_attn);
    visit("linear1", linear1);
    visit("activation", *options_.activation);
    visit("linear2", linear2);
    visit("norm1", norm1);
    visit("norm2", norm2);
}

TransformerEncoderLayer TransformerEncoderLayer::clone() const {
    const DeviceScope device_scope(device());
    TransformerEncoderLayer copy(linear1.weight.shape()[1], head_count_, options_);
    copy.to(linear1.weight.dtype());
    copy.load_state(state());
    copy.train(is_training());
    return copy;
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& encoder_layer, Index num_layers,
                                       std::optional<LayerNorm> final_norm)
    : norm(std::move(final_norm)) {
    if (num_layers < 1) detail::fail("TransformerEncoder", "num_layers must be at least 1, not ", num_layers);
    for (Index i = 0; i < num_layers; ++i) layers.push_back(encoder_layer.clone());
}

Tensor TransformerEncoder::forward(const Tensor& src, const EncoderMasks& masks) {
    Tensor x = src;
    for (TransformerEncoderLayer& layer : layers)
        x = layer(x, {masks.mask, masks.src_key_padding_mask, masks.is_causal});
    return norm ? (*norm)(x) : x;
}

void TransformerEncoder::members(Visitor& visit) {
    for (std::size_t i = 0; i < layers.size(); ++i) visit("layers." + std::to_string(i), layers[i]);
    if (norm) visit("norm", *norm);
}

}  // namespace xg::nn
