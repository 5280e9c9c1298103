#pragma once

#include <xgrad/nn/sequential.hpp>

#include <functional>

namespace xg::nn {

/// The reconstruction loss: MSE, L1 or binary cross-entropy. `logistic` is for data in [0, 1]: it treats the decoder's
/// output as logits, and the model's output is their sigmoid.
enum class Reconstruction : std::uint8_t { squared, absolute, logistic };

/// Selects an autoencoder's variants, which can be combined. "Code" means the latent vector.
struct AutoencoderOptions {
    using Function = std::function<Tensor(const Tensor&)>;

    /// These three require the constructor that takes layer widths. `activation` follows each hidden layer and defaults
    /// to ReLU, a `tied` decoder uses the transposes of the encoder's weights, and `dropout` follows each activation.
    Function activation{};
    bool tied = false;
    double dropout = 0;

    /// Subtracted from the encoder's input. Setting it to the data's mean speeds up training on data such as pixels.
    double center = 0;
    /// By default the latent vector and the output are linear, so their range is unbounded.
    Function code_activation{};
    Function output_activation{};
    Reconstruction reconstruction = Reconstruction::squared;

    /// Denoising: in training mode, each input element gets Gaussian noise with standard deviation `noise`, and is then
    /// zeroed with probability `masking`.
    double noise = 0;
    double masking = 0;

    /// Sparse: the weight of the latent vector's L1 norm or, if `sparsity_target` is set, of its `sparsity_penalty`.
    /// The target is a mean activation, and makes sigmoid the default `code_activation`.
    double sparsity = 0;
    double sparsity_target = 0;

    /// Contractive: the weight of the encoder's `jacobian_penalty`, and its number of probes.
    double contraction = 0;
    Index contraction_probes = 0;

    /// Variational: the encoder outputs the latent means and then the log-variances, along the last axis. `beta` is the
    /// weight of the KL divergence from the standard normal.
    bool variational = false;
    double beta = 1;
};

/// An encoder and a decoder, and the loss that trains them.
class Autoencoder : public Layer {
public:
    /// The latent distribution. `log_var` is undefined unless the autoencoder is variational.
    struct Posterior {
        Tensor mean;
        Tensor log_var{};
    };
    /// Trains one stage of `pretrain` to minimize `stage.loss` on `inputs`.
    using StageTrainer = std::function<void(Autoencoder& stage, const Tensor& inputs)>;

    /// Uses a custom encoder and decoder.
    Autoencoder(AnyLayer encoder, AnyLayer decoder, AutoencoderOptions options = {});
    /// Builds dense layers from the input width to the latent width, such as {784, 256, 32}, and a mirrored decoder. It
    /// uses Kaiming initialization.
    explicit Autoencoder(const std::vector<Index>& widths, AutoencoderOptions options = {});

    /// Runs the encoder.
    Posterior posterior(const Tensor& x);
    /// Returns the latent vector, or its mean if variational. It adds no noise.
    Tensor encode(const Tensor& x) { return posterior(x).mean; }
    /// Maps a latent vector to a reconstruction.
    Tensor decode(const Tensor& latent);
    /// Reconstructs `x`. In training mode it corrupts the input and samples the latent vector, as the options specify.
    Tensor forward(const Tensor& x) override;

    /// The reconstruction error plus all penalties, summed within each row of `x` and averaged over the rows. A
    /// variational latent vector is sampled in eval mode too, so that the validation loss estimates the same bound.
    Tensor loss(const Tensor& x);
    /// Applies `weight_errors` to the elementwise errors, which have the shape of `x`, before summing them. It can mask
    /// missing values.
    Tensor loss(const Tensor& x, const AutoencoderOptions::Function& weight_errors);

    /// Decodes `count` samples from a variational autoencoder's prior. A custom encoder and decoder require
    /// `code_width`.
    Tensor sample(Index count, Index code_width = 0);

    /// Greedy layer-wise pretraining on `x`. From the outermost pair inward, each encoder layer and its decoder layer
    /// form a shallow autoencoder, which `train_stage` fits to the previous stage's latent vectors. The encoder and the
    /// decoder must be Sequentials with the same number of weight matrices.
    void pretrain(const Tensor& x, const StageTrainer& train_stage);

    /// The submodules.
    Layer& encoder() const { return *encoder_; }
    Layer& decoder() const { return *decoder_; }
    void members(Visitor& visit) override;

private:
    Tensor corrupt_input(const Tensor& x) const;
    Tensor apply_output_activation(const Tensor& decoded) const;
    Tensor compute_reconstruction_errors(const Tensor& decoded, const Tensor& x) const;

    AnyLayer encoder_;
    AnyLayer decoder_;
    AutoencoderOptions options_;
    Index latent_width_ = 0;
};

}  // namespace xg::nn
