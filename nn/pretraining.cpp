// Autoencoder::pretrain.
#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/autoencoder.hpp>

#include <algorithm>

namespace xg::nn {
namespace {

/// A non-owning reference to a layer.
class LayerReference : public Layer {
public:
    explicit LayerReference(Layer& layer) : layer_(&layer) {}
    Tensor forward(const Tensor& x) override { return layer_->forward(x); }
    void members(Visitor& visit) override { visit("", *layer_); }

private:
    Layer* layer_;
};

bool has_weight_matrix(const Layer& layer) {
    return std::ranges::any_of(layer.parameters(), [](const Variable& weight) { return weight.shape().size() >= 2; });
}

/// Splits the encoder or the decoder before each layer with a weight matrix, except the first.
std::vector<Sequential> split_into_blocks(Layer& network, std::string_view name) {
    const auto* const layers = dynamic_cast<Sequential*>(&network);
    if (layers == nullptr) detail::fail("pretrain", "the ", name, " must be a Sequential");
    std::vector<Sequential> blocks(1);
    for (std::size_t i = 0; i < layers->size(); ++i) {
        Layer& layer = (*layers)[i];
        if (has_weight_matrix(layer) && has_weight_matrix(blocks.back())) blocks.emplace_back();
        blocks.back().append(LayerReference(layer));
    }
    return blocks;
}

/// Only the outermost stage keeps the input and output options, and only the innermost keeps the latent options.
AutoencoderOptions make_stage_options(const AutoencoderOptions& model_options, bool is_outermost, bool is_innermost) {
    AutoencoderOptions stage = model_options;
    stage.activation = nullptr;
    stage.tied = false;
    stage.dropout = 0;
    if (!is_outermost) {
        stage.center = 0;
        stage.output_activation = nullptr;
        stage.reconstruction = Reconstruction::squared;
    }
    if (!is_innermost) {
        stage.code_activation = nullptr;
        stage.sparsity = stage.sparsity_target = 0;
        stage.variational = false;
    }
    return stage;
}

}  // namespace

void Autoencoder::pretrain(const Tensor& x, const StageTrainer& train_stage) {
    std::vector<Sequential> encoder_blocks = split_into_blocks(*encoder_, "encoder");
    std::vector<Sequential> decoder_blocks = split_into_blocks(*decoder_, "decoder");
    const std::size_t depth = encoder_blocks.size();
    if (decoder_blocks.size() != depth) {
        detail::fail("pretrain", "the encoder has ", depth, " layers with a weight matrix but the decoder has ",
                     decoder_blocks.size());
    }
    const ModeScope mode_scope(*this, is_training());
    const detail::LocalPause no_grad;
    Tensor inputs = x;
    for (std::size_t level = 0; level < depth; ++level) {
        const bool is_innermost = level + 1 == depth;
        Autoencoder stage(std::move(encoder_blocks[level]), std::move(decoder_blocks[depth - 1 - level]),
                          make_stage_options(options_, level == 0, is_innermost));
        stage.train();
        train_stage(stage, inputs);
        stage.eval();
        if (!is_innermost) inputs = stage.encode(inputs);
    }
}

}  // namespace xg::nn
