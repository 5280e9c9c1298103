// Trains a small causal transformer as a character-level language model. The last 10% of the file is the test set.
// Exits with 1 unless the transformer has fewer test bits per character than a bigram model.
// Usage: text_model [--quick] FILE
#include <xgrad/xgrad.hpp>

#include <algorithm>
#include <limits>
#include <numbers>
#include <print>

#include "text.hpp"

namespace {

using xg::Index;
using xg::Tensor;
namespace nn = xg::nn;

constexpr Index context_length = 64;
constexpr Index batch_size = 16;
constexpr Index head_count = 4;

/// Maps tokens of shape (batch, length) to next-token logits of shape (batch, vocabulary_size, length).
struct TextModel : nn::Layer {
    TextModel(Index vocabulary_size, Index embedding_size, double dropout_probability)
        : embedding(vocabulary_size, embedding_size),
          dropout(dropout_probability),
          encoder(nn::TransformerEncoderLayer(embedding_size, head_count,
                                              {.dim_feedforward = 4 * embedding_size,
                                               .dropout = dropout_probability,
                                               .batch_first = true,
                                               .norm_first = true}),
                  2, nn::LayerNorm(embedding_size)),
          head(embedding_size, vocabulary_size) {}

    Tensor forward(const Tensor& tokens) override {
        // A linear attention bias (ALiBi) replaces position embeddings: each head's scores decrease with distance at a
        // fixed per-head rate. This locality prior helps when there is little training text.
        const Index length = tokens.size(1);
        const Tensor distance = xg::unsqueeze(xg::arange(length), 1) - xg::arange(length);
        const Tensor decay_rates = 2 * xg::pow(0.35, xg::reshape(xg::arange(head_count, xg::f32), {head_count, 1, 1}));
        const Tensor mask =
            xg::flatten(xg::broadcast_to(-decay_rates * distance, {tokens.size(0), head_count, length, length}), 0, 1);
        return xg::transpose(head(encoder(dropout(embedding(tokens)), {.mask = mask, .is_causal = true})), 1, 2);
    }

    void members(nn::Visitor& visit) override {
        visit("embedding", embedding);
        visit("dropout", dropout);
        visit("encoder", encoder);
        visit("head", head);
    }

    nn::Embedding embedding;
    nn::Dropout dropout;
    nn::TransformerEncoder encoder;
    nn::Linear head;
};

/// Returns tokens[positions], with the shape of `positions`.
Tensor gather_tokens(const Tensor& tokens, const Tensor& positions) {
    return xg::reshape(xg::index_select(tokens, 0, xg::flatten(positions)), positions.shape());
}

/// Returns the mean cross-entropy, in bits, of the tokens in [begin, end). Windows overlap by half, so that each token
/// is predicted once, from at least context_length / 2 preceding tokens.
double compute_bits_per_character(TextModel& model, const Tensor& tokens, Index begin, Index end) {
    const nn::ModeScope eval_mode(model, false);
    constexpr Index stride = context_length / 2;
    double nats = 0;
    for (Index first = begin; first < end; first += batch_size * stride) {
        const Tensor starts = xg::unsqueeze(xg::arange(first, std::min(first + batch_size * stride, end), stride), 1);
        const Tensor positions = starts - stride + xg::arange(context_length);
        const Tensor clamped_positions = xg::minimum(positions, end - 1);
        const Tensor losses =
            nn::cross_entropy(model(gather_tokens(tokens, clamped_positions - 1)),
                              gather_tokens(tokens, clamped_positions), {.reduction = nn::Reduction::none});
        nats += xg::sum(xg::where((positions >= starts) & (positions < end), losses, 0)).item<double>();
    }
    return nats / std::numbers::ln2 / static_cast<double>(end - begin);
}

/// Hyperparameters for a training set of `token_count` tokens. A short text is trained on for many epochs, so it needs
/// regularization.
struct Hyperparameters {
    Hyperparameters(Index token_count, Index vocabulary_size, bool quick) {
        const Index steps_per_epoch = token_count / (batch_size * context_length) + 1;
        step_count = quick ? 300 : std::clamp<Index>(40 * steps_per_epoch, 300, 2500);
        noise_probability = quick || step_count < 10 * steps_per_epoch ? 0 : 0.15;
        label_smoothing = std::min(2 * static_cast<double>(vocabulary_size) / static_cast<double>(token_count), 0.3);
    }

    Index step_count;
    /// The dropout probability, and the probability that an input token is replaced by a random token of the text.
    double noise_probability;
    /// Reserves probability for unseen characters, which are likelier when vocabulary_size / token_count is large.
    double label_smoothing;
};

/// Trains on the tokens before `train_end`. Restores the weights with the lowest loss on the validation tokens,
/// [train_end, validation_end).
void train_model(TextModel& model, const Tensor& tokens, Index train_end, Index validation_end,
                 const Hyperparameters& hyperparameters) {
    const Index step_count = hyperparameters.step_count;
    xg::optim::AdamW optimizer(model.parameters(), {.weight_decay = hyperparameters.noise_probability > 0 ? 1 : 0.1});
    xg::optim::OneCycleLR schedule(optimizer, 0.006, step_count, {.pct_start = 0.1, .cycle_momentum = false});
    const auto step = xg::compile([&](const Tensor& inputs, const Tensor& targets) {
        xg::Tape tape;
        const Tensor loss =
            nn::cross_entropy(model(inputs), targets, {.label_smoothing = hyperparameters.label_smoothing});
        xg::Gradients gradients = tape.gradient(loss, optimizer.parameters());
        xg::optim::clip_grad_norm(gradients, 1);
        optimizer.step(gradients);
    });
    std::pair best{std::numeric_limits<double>::infinity(), model.state()};
    for (Index step_number = 1; step_number <= step_count; ++step_number) {
        const Tensor positions = xg::randint(train_end - context_length, {batch_size, 1}) + xg::arange(context_length);
        const Tensor replace_mask = xg::random_mask(positions.shape(), hyperparameters.noise_probability);
        const Tensor input_positions = xg::where(replace_mask, xg::randint(train_end, positions.shape()), positions);
        step(gather_tokens(tokens, input_positions), gather_tokens(tokens, positions + 1));
        schedule.step();
        if ((step_count - step_number) % (step_count / 10) != 0) continue;
        const double bits = compute_bits_per_character(model, tokens, train_end, validation_end);
        std::println("step {:>4} of {}: {:.3f} validation bits per character", step_number, step_count, bits);
        std::fflush(stdout);
        if (bits < best.first) best = {bits, model.state()};
    }
    model.load_state(best.second);
}

/// Generates `length` characters that continue the corpus.
std::string generate_text(TextModel& model, const text::Corpus& corpus, int length) {
    constexpr double temperature = 0.8;
    const nn::ModeScope eval_mode(model, false);
    std::vector<Index> context_tokens(corpus.tokens.end() - context_length, corpus.tokens.end());
    std::string output;
    for (int i = 0; i < length; ++i) {
        const Tensor logits = xg::select(model(xg::unsqueeze(xg::tensor(context_tokens), 0)), 2, -1) / temperature;
        // Gumbel-max trick: the argmax of the logits plus Gumbel noise is a sample from their softmax.
        context_tokens.push_back(xg::argmax(logits - xg::log(-xg::log(xg::rand_like(logits)))).item<Index>());
        context_tokens.erase(context_tokens.begin());
        output += corpus.vocabulary[static_cast<std::size_t>(context_tokens.back())];
    }
    return output;
}

}  // namespace

int main(int argc, char** argv) try {
    std::vector<std::string> arguments(argv + 1, argv + argc);
    const bool quick = std::erase(arguments, "--quick") > 0;
    if (arguments.size() != 1) throw std::runtime_error("usage: text_model [--quick] FILE");
    const text::Corpus corpus(arguments[0]);
    const Tensor tokens = xg::tensor(corpus.tokens);
    const Index token_count = tokens.numel();
    const Index test_begin = token_count - token_count / 10;
    const Index validation_begin = test_begin - std::min<Index>(token_count / 20, 10'000);
    std::println("{} characters, {} distinct; the last {} are the test set", token_count, corpus.vocabulary.size(),
                 token_count - test_begin);

    const Hyperparameters hyperparameters(validation_begin, std::ssize(corpus.vocabulary), quick);
    xg::manual_seed(0);
    TextModel model(std::ssize(corpus.vocabulary), quick ? 48 : 96, hyperparameters.noise_probability);
    train_model(model, tokens, validation_begin, test_begin, hyperparameters);

    const double transformer_bits = compute_bits_per_character(model, tokens, test_begin, token_count);
    const double bigram_bits = text::compute_bigram_bits_per_character(corpus, static_cast<std::size_t>(test_begin));
    std::println("test bits per character: transformer {:.3f}, bigram {:.3f}", transformer_bits, bigram_bits);
    std::println("sample:\n{}", generate_text(model, corpus, 400));
    return transformer_bits < bigram_bits ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
