#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/fused.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/autodiff/transforms/collectives.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/tabular/model/feature_map.hpp>
#include <xgrad/tabular/model/image_network.hpp>
#include <xgrad/tabular/model/network.hpp>

namespace xg::detail {
namespace {

using train::Activation;
using train::LossKind;
using train::Recipe;

/// The constants are explicit because stored models depend on them.
Tensor apply_activation(Activation activation, const Tensor& x) {
    switch (activation) {
        case Activation::relu:
            return relu(x);
        case Activation::leaky_relu:
            return leaky_relu(x, 0.01);
        case Activation::elu:
            return elu(x, 1);
        case Activation::gelu:
            return gelu(x, {Approximate::none});
        case Activation::silu:
            return silu(x);
        case Activation::tanh:
            return tanh(x);
        case Activation::sigmoid:
            break;
    }
    return sigmoid(x);
}

/// Returns the widths of the encoder's dense layers, from the input size to the latent size.
std::vector<Index> get_encoder_widths(const Recipe& recipe, const train::Schema& schema) {
    std::vector<Index> widths = *recipe.hidden;
    widths.insert(widths.begin(), recipe.conv ? ImageLayers(schema, *recipe.channels).get_flattened_size()
                                              : recipe.window * FeatureMap(schema).size());
    widths.push_back(*recipe.latent);
    return widths;
}

nn::AutoencoderOptions make_autoencoder_options(const Recipe& recipe, const train::Schema& schema) {
    nn::AutoencoderOptions options{
        .activation = [activation = *recipe.activation](const Tensor& x) { return apply_activation(activation, x); },
        .tied = recipe.tied,
        .dropout = recipe.dropout,
        .center = *recipe.center,
        .masking = *recipe.masking,
        .sparsity = recipe.sparsity,
        .sparsity_target = recipe.sparsity_target,
        .contraction = recipe.contraction,
        .contraction_probes = 1,
        .variational = recipe.variational,
        .beta = recipe.beta,
    };
    if (recipe.loss == LossKind::absolute) options.reconstruction = nn::Reconstruction::absolute;
    if (recipe.loss == LossKind::logistic) options.reconstruction = nn::Reconstruction::logistic;
    if (recipe.loss != LossKind::logistic && schema.shares_scale) options.output_activation = sigmoid;
    return options;
}

/// Returns a (rows, 1) mask that is false for the `trim` fraction of rows with the highest total error.
Tensor compute_trim_mask(const Tensor& errors, double trim) {
    // Ranking against a fixed-size sample takes linear time. The rows are shuffled, so a prefix is a random sample.
    constexpr Index max_sample_size = 64;
    const Pause pause;
    const Tensor totals = sum(errors, 1, true);
    const Tensor batch_totals = whole_batch(totals);
    const Tensor sample = narrow(batch_totals, 0, 0, std::min(batch_totals.size(0), max_sample_size));
    return sum((totals > transpose(sample)).to(f32), 1, true) < (1 - trim) * static_cast<double>(sample.size(0));
}

}  // namespace

TableNetwork::TableNetwork(const Recipe& recipe, const train::Schema& schema) {
    const auto member_count = static_cast<double>(*recipe.members);
    nn::AutoencoderOptions options = make_autoencoder_options(recipe, schema);
    const std::vector<Index> widths = get_encoder_widths(recipe, schema);
    for (Index member = 0; member < *recipe.members; ++member) {
        const auto index = static_cast<double>(member);
        options.noise = *recipe.noise * (index + 1) * (index + 1) / (member_count * member_count);
        autoencoders.push_back(recipe.conv ? ImageLayers(schema, *recipe.channels).make_autoencoder(widths, options)
                                           : nn::Autoencoder(widths, options));
        trim_fractions_.push_back(*recipe.trim *
                                  (member_count == 1 ? 1 : std::min(1.0, 2 * index / (member_count - 1))));
    }
}

void TableNetwork::check_schema(const Recipe& recipe, const train::Schema& schema) {
    if (FeatureMap(schema).size() == 0) fail("train", "every column is constant, so the network has no inputs");
    if (recipe.loss == LossKind::logistic && !schema.shares_scale)
        fail("train", "the logistic loss requires values in [0, 1], but each column has its own scale",
             OptionHint{"scaling", "Scaling::shared"});
}

double TableNetwork::count_weights(const Recipe& recipe, const train::Schema& schema) {
    const std::vector<Index> widths = get_encoder_widths(recipe, schema);
    double count = recipe.conv ? ImageLayers(schema, *recipe.channels).count_weights() : 0;
    for (std::size_t i = 1; i < widths.size(); ++i) {
        const auto in_features = static_cast<double>(widths[i - 1]);
        const auto out_features = static_cast<double>(widths[i]);
        count += (in_features + 1) * out_features * (recipe.variational && i + 1 == widths.size() ? 2 : 1);
        count += in_features * (recipe.tied ? 1 : out_features + 1);
    }
    return count * static_cast<double>(*recipe.members);
}

Tensor TableNetwork::loss(const Tensor& features, bool has_missing) {
    const Tensor is_observed = has_missing ? ~isnan(features) : Tensor();
    const Tensor x = has_missing ? where(is_observed, features, 0) : features;
    Tensor total;
    for (std::size_t member = 0; member < autoencoders.size(); ++member) {
        const double trim = trim_fractions_[member];
        const Tensor member_loss = autoencoders[member].loss(x, [&](const Tensor& errors) {
            const Tensor masked_errors = has_missing ? masked_scale(errors, is_observed, 1) : errors;
            return trim > 0 ? masked_scale(masked_errors, compute_trim_mask(masked_errors, trim), 1 / (1 - trim))
                            : masked_errors;
        });
        total = total.defined() ? total + member_loss : member_loss;
    }
    return total / (x.size(1) * std::ssize(autoencoders));
}

void TableNetwork::members(nn::Visitor& visit) {
    for (std::size_t member = 0; member < autoencoders.size(); ++member)
        visit("members." + std::to_string(member), autoencoders[member]);
}

}  // namespace xg::detail
