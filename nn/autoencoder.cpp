#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/nn/penalties.hpp>
#include <xgrad/nn/tied_linear.hpp>

#include <utility>

namespace xg::nn {
namespace {

using detail::fail;

/// Validates `options`, and sets the defaults that depend on other options.
AutoencoderOptions resolve_options(AutoencoderOptions options) {
    for (const auto& [name, value] : {std::pair("noise", options.noise), std::pair("sparsity", options.sparsity),
                                      std::pair("contraction", options.contraction),
                                      std::pair("contraction_probes", static_cast<double>(options.contraction_probes)),
                                      std::pair("beta", options.beta)}) {
        detail::check_non_negative("Autoencoder", name, value);
    }
    detail::check_non_negative("Autoencoder", "masking", options.masking, 1);
    detail::check_non_negative("Autoencoder", "sparsity_target", options.sparsity_target, 1);
    if (options.sparsity_target > 0 && options.sparsity == 0) {
        fail("Autoencoder", "sparsity_target = ", options.sparsity_target, " requires sparsity > 0");
    }
    if (options.reconstruction == Reconstruction::logistic && options.output_activation) {
        fail("Autoencoder", "output_activation must be unset with Reconstruction::logistic, which applies a sigmoid");
    }
    if (options.sparsity_target > 0 && !options.code_activation) options.code_activation = sigmoid;
    return options;
}

/// Linear's default initialization shrinks activations at every layer, which slows a deep autoencoder's early training.
Linear make_kaiming_layer(Index in_features, Index out_features, bool is_hidden) {
    Linear layer(in_features, out_features);
    init::kaiming_uniform(layer.weight,
                          {.nonlinearity = is_hidden ? init::Nonlinearity::relu : init::Nonlinearity::linear});
    layer.bias.assign(0);
    return layer;
}

AnyLayer make_hidden_activation(const AutoencoderOptions& options) {
    AnyLayer activation = options.activation ? AnyLayer(options.activation) : AnyLayer(ReLU());
    if (options.dropout == 0) return activation;
    Sequential layers;
    layers.append(std::move(activation)).append(Dropout(options.dropout));
    return layers;
}

/// Appends `layer`, preceded by an activation unless `layers` is empty.
void append_dense_layer(Sequential& layers, AnyLayer layer, const AutoencoderOptions& options) {
    if (layers.size() > 0) layers.append(make_hidden_activation(options));
    layers.append(std::move(layer));
}

Sequential make_dense_encoder(std::vector<Index> widths, const AutoencoderOptions& options) {
    if (widths.size() < 2)
        fail("Autoencoder", "widths must have at least two entries (input and latent), not ", widths.size());
    if (options.variational) widths.back() *= 2;
    Sequential layers;
    for (std::size_t i = 1; i < widths.size(); ++i) {
        append_dense_layer(layers, make_kaiming_layer(widths[i - 1], widths[i], i + 1 < widths.size()), options);
    }
    return layers;
}

Sequential make_dense_decoder(const std::vector<Index>& widths, const Layer& encoder,
                              const AutoencoderOptions& options) {
    Sequential layers;
    for (std::size_t i = widths.size() - 1; i > 0; --i) {
        const Linear& encoder_layer = static_cast<const Sequential&>(encoder).at<Linear>(2 * (i - 1));
        append_dense_layer(layers,
                           options.tied ? AnyLayer(TiedLinear(encoder_layer, widths[i]))
                                        : make_kaiming_layer(widths[i], widths[i - 1], i > 1),
                           options);
    }
    return layers;
}

/// Samples the posterior with the reparameterization trick. Returns the mean if there is no `log_var`.
Tensor sample_latent(const Autoencoder::Posterior& latent) {
    return latent.log_var.defined() ? latent.mean + exp(latent.log_var / 2) * randn_like(latent.mean) : latent.mean;
}

}  // namespace

Autoencoder::Autoencoder(AnyLayer encoder, AnyLayer decoder, AutoencoderOptions options)
    : encoder_(std::move(encoder)), decoder_(std::move(decoder)), options_(resolve_options(std::move(options))) {
    if (options_.tied)
        fail("Autoencoder",
             "options.tied = true requires the constructor that takes layer widths; with a custom decoder, use "
             "nn::TiedLinear");
    if (options_.activation) fail("Autoencoder", "options.activation requires the constructor that takes layer widths");
    if (options_.dropout != 0)
        fail("Autoencoder", "options.dropout = ", options_.dropout,
             " requires the constructor that takes layer widths");
}

Autoencoder::Autoencoder(const std::vector<Index>& widths, AutoencoderOptions options)
    : encoder_(make_dense_encoder(widths, options)),
      decoder_(make_dense_decoder(widths, *encoder_, options)),
      options_(resolve_options(std::move(options))),
      latent_width_(widths.back()) {}

Autoencoder::Posterior Autoencoder::posterior(const Tensor& x) {
    Posterior latent{(*encoder_)(options_.center != 0 ? x - options_.center : x)};
    if (options_.variational) {
        const Tensor encoded = latent.mean;
        if (encoded.dim() == 0 || encoded.size(-1) % 2 != 0) {
            fail("Autoencoder",
                 "the last axis of a variational encoder's output must have an even size (means, then log-variances), "
                 "but the shape is ",
                 encoded.shape());
        }
        const Index width = encoded.size(-1) / 2;
        latent = {narrow(encoded, -1, 0, width), narrow(encoded, -1, width, width)};
    }
    if (options_.code_activation) latent.mean = options_.code_activation(latent.mean);
    return latent;
}

Tensor Autoencoder::decode(const Tensor& latent) { return apply_output_activation((*decoder_)(latent)); }

Tensor Autoencoder::forward(const Tensor& x) {
    const Posterior latent = posterior(corrupt_input(x));
    return decode(is_training() ? sample_latent(latent) : latent.mean);
}

Tensor Autoencoder::loss(const Tensor& x) { return loss(x, std::identity()); }

Tensor Autoencoder::loss(const Tensor& x, const AutoencoderOptions::Function& weight_errors) {
    if (x.dim() < 2) fail("Autoencoder", "x must be a batch of shape (rows, features...), not ", x.shape());
    Posterior latent;
    const auto run_encoder = [&](const Tensor& input) {
        latent = posterior(input);
        return latent.mean;
    };
    Tensor contraction_penalty;
    if (options_.contraction > 0) {
        contraction_penalty = jacobian_penalty(run_encoder, corrupt_input(x), {.probes = options_.contraction_probes});
    } else {
        run_encoder(corrupt_input(x));
    }

    Tensor batch_sum = sum(weight_errors(compute_reconstruction_errors((*decoder_)(sample_latent(latent)), x)));
    if (options_.variational) batch_sum += options_.beta * gaussian_kl(latent.mean, latent.log_var, {Reduction::sum});
    if (options_.sparsity > 0 && options_.sparsity_target == 0) batch_sum += options_.sparsity * sum(abs(latent.mean));

    Tensor total = batch_sum / x.size(0);
    if (options_.sparsity_target > 0)
        total += options_.sparsity * sparsity_penalty(latent.mean, options_.sparsity_target);
    return contraction_penalty.defined() ? total + options_.contraction * contraction_penalty : total;
}

Tensor Autoencoder::sample(Index count, Index code_width) {
    if (!options_.variational) fail("sample", "sampling from the prior requires options.variational = true");
    if (code_width == 0) code_width = latent_width_;
    if (code_width == 0) fail("sample", "code_width is required for an autoencoder with a custom encoder and decoder");
    const std::vector<Variable> weights = decoder_->parameters();
    const DeviceScope device_scope(device());
    return decode(randn({count, code_width}, weights.empty() ? f32 : weights.front().dtype()));
}

void Autoencoder::members(Visitor& visit) {
    visit("encoder", *encoder_);
    visit("decoder", *decoder_);
}

Tensor Autoencoder::corrupt_input(const Tensor& x) const {
    if (!is_training()) return x;
    const DeviceScope device_scope(x.device());
    const Tensor noisy = options_.noise > 0 ? x + options_.noise * randn_like(x) : x;
    return options_.masking > 0 ? masked_scale(noisy, random_mask(x.shape(), 1 - options_.masking), 1) : noisy;
}

Tensor Autoencoder::apply_output_activation(const Tensor& decoded) const {
    if (options_.reconstruction == Reconstruction::logistic) return sigmoid(decoded);
    return options_.output_activation ? options_.output_activation(decoded) : decoded;
}

Tensor Autoencoder::compute_reconstruction_errors(const Tensor& decoded, const Tensor& x) const {
    if (options_.reconstruction == Reconstruction::logistic) {
        return binary_cross_entropy_with_logits(decoded, x, {.reduction = Reduction::none});
    }
    const auto loss_function = options_.reconstruction == Reconstruction::squared ? mse_loss : l1_loss;
    return loss_function(apply_output_activation(decoded), x, {Reduction::none});
}

}  // namespace xg::nn
