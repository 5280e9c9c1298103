// Benchmark cases for layers. pytorch_cases.py defines PyTorch's under the same names.
#include "session.hpp"

#include <xgrad/xgrad.hpp>

namespace wide {
namespace {

using namespace nn;

struct InputSpec {
    ShapesBySize shapes;
    int feature_axis;
};

struct LayerInstance {
    std::shared_ptr<Module> module;
    std::function<Tensor(const Tensors&)> function;
};

struct LayerRow {
    const char* name;
    const InputSpec& input_spec;
    /// Takes the feature count.
    LayerInstance (*make_layer)(Index);
};

template <class M, class Forward>
LayerInstance bind_forward(M module, Forward forward) {
    const auto shared_module = std::make_shared<M>(std::move(module));
    return {shared_module, [=](const Tensors& inputs) { return forward(*shared_module, inputs[0]); }};
}

template <class M>
LayerInstance wrap_layer(M module) {
    return bind_forward(std::move(module), [](M& layer, TensorRef x) { return layer(x); });
}

template <class M>
LayerInstance wrap_eval_layer(M module) {
    module.eval();
    return wrap_layer(std::move(module));
}

template <class M>
LayerInstance wrap_recurrent_layer(M module) {
    return bind_forward(std::move(module), [](M& layer, TensorRef x) { return layer(x).output; });
}

LayerInstance make_attention(Index n, bool need_weights) {
    return bind_forward(MultiheadAttention(n, 4, {.batch_first = true}), [=](MultiheadAttention& layer, TensorRef x) {
        return layer(x, x, x, {.need_weights = need_weights}).output;
    });
}

TransformerEncoderLayer make_encoder_layer(Index n) { return {n, 4, {.dim_feedforward = 4 * n, .batch_first = true}}; }

}  // namespace

// clang-format off

void time_layers(const Session& session) {
    const InputSpec matrices{{{4, 8}, {64, 128}, {512, 512}}, 1};
    const InputSpec signals{{{2, 4, 16}, {16, 16, 128}, {16, 64, 256}}, 1};
    const InputSpec images{{{2, 4, 8, 8}, {16, 16, 16, 16}, {8, 32, 32, 32}}, 1};
    const InputSpec sequences{{{2, 4, 8}, {8, 32, 32}, {16, 64, 128}}, 2};
    const InputSpec attention_heads{{{1, 2, 4, 8}, {4, 4, 32, 16}, {2, 4, 256, 64}}, 3};
    const std::vector<LayerRow> table{
        {"Linear", matrices, [](Index n) { return wrap_layer(Linear(n, n)); }},
        {"TiedLinear", matrices, [](Index n) { return wrap_layer(TiedLinear(Linear(n, n))); }},
        {"Maxout", matrices, [](Index n) { return wrap_layer(Maxout(n, n / 2)); }},
        {"RadialBasis", matrices, [](Index n) { return wrap_layer(RadialBasis(randn({n / 4, n}), {.width = 20})); }},
        {"MLP", matrices, [](Index n) { return wrap_layer(MLP({n, n / 2, n / 2, 10})); }},
        {"Residual", matrices, [](Index n) { return wrap_layer(Residual(Linear(n, n))); }},
        {"Autoencoder", matrices, [](Index n) { return wrap_layer(Autoencoder({n, n / 2, n / 8})); }},
        {"Embedding", matrices, [](Index) { return wrap_layer(Embedding(1000, 64)); }},
        {"ReLU", matrices, [](Index) { return wrap_layer(ReLU()); }},
        {"Sigmoid", matrices, [](Index) { return wrap_layer(Sigmoid()); }},
        {"Tanh", matrices, [](Index) { return wrap_layer(Tanh()); }},
        {"SiLU", matrices, [](Index) { return wrap_layer(SiLU()); }},
        {"LeakyReLU", matrices, [](Index) { return wrap_layer(LeakyReLU()); }},
        {"ELU", matrices, [](Index) { return wrap_layer(ELU()); }},
        {"Softplus", matrices, [](Index) { return wrap_layer(Softplus()); }},
        {"GELU", matrices, [](Index) { return wrap_layer(GELU()); }},
        {"GELU.tanh", matrices, [](Index) { return wrap_layer(GELU({Approximate::tanh})); }},
        {"Softmax", matrices, [](Index) { return wrap_layer(Softmax()); }},
        {"LogSoftmax", matrices, [](Index) { return wrap_layer(LogSoftmax()); }},
        {"Dropout", matrices, [](Index) { return wrap_layer(Dropout()); }},
        {"Dropout2d", images, [](Index) { return wrap_layer(Dropout2d()); }},
        {"GaussianNoise", matrices, [](Index) { return wrap_layer(GaussianNoise(0.1)); }},
        {"LayerNorm", matrices, [](Index n) { return wrap_layer(LayerNorm(n)); }},
        {"BatchNorm1d", matrices, [](Index n) { return wrap_layer(BatchNorm1d(n)); }},
        {"BatchNorm1d.eval", matrices, [](Index n) { return wrap_eval_layer(BatchNorm1d(n)); }},
        {"BatchNorm2d", images, [](Index n) { return wrap_layer(BatchNorm2d(n)); }},
        {"BatchNorm2d.eval", images, [](Index n) { return wrap_eval_layer(BatchNorm2d(n)); }},
        {"Conv1d", signals, [](Index n) { return wrap_layer(Conv1d(n, n, 3, {.padding = 1})); }},
        {"Conv2d", images, [](Index n) { return wrap_layer(Conv2d(n, n, 3, {.padding = 1})); }},
        {"Conv2d.strided", images, [](Index n) { return wrap_layer(Conv2d(n, n, 3, {.stride = 2, .padding = 1})); }},
        {"Conv2d.pointwise", images, [](Index n) { return wrap_layer(Conv2d(n, n, 1)); }},
        {"Conv2d.depthwise", images, [](Index n) { return wrap_layer(Conv2d(n, n, 3, {.padding = 1, .groups = n})); }},
        {"ConvTranspose1d", signals, [](Index n) { return wrap_layer(ConvTranspose1d(n, n / 2, 4, {.stride = 2, .padding = 1})); }},
        {"ConvTranspose2d", images, [](Index n) { return wrap_layer(ConvTranspose2d(n, n / 2, 4, {.stride = 2, .padding = 1})); }},
        {"MaxPool1d", signals, [](Index) { return wrap_layer(MaxPool1d(2)); }},
        {"MaxPool2d", images, [](Index) { return wrap_layer(MaxPool2d(2)); }},
        {"AvgPool1d", signals, [](Index) { return wrap_layer(AvgPool1d(2)); }},
        {"AvgPool2d", images, [](Index) { return wrap_layer(AvgPool2d(2)); }},
        {"AdaptiveAvgPool1d", signals, [](Index) { return wrap_layer(AdaptiveAvgPool1d(5)); }},
        {"AdaptiveAvgPool2d", images, [](Index) { return wrap_layer(AdaptiveAvgPool2d(5)); }},
        {"AdaptiveAvgPool2d.global", images, [](Index) { return wrap_layer(AdaptiveAvgPool2d(1)); }},
        {"Upsample", images, [](Index) { return wrap_layer(Upsample({.scale_factor = 2})); }},
        {"Upsample.bilinear", images, [](Index) { return wrap_layer(Upsample({.scale_factor = 2, .mode = Interpolation::bilinear})); }},
        {"Flatten", images, [](Index) { return wrap_layer(Flatten()); }},
        {"RNNCell", matrices, [](Index n) { return wrap_layer(RNNCell(n, n / 4)); }},
        {"GRUCell", matrices, [](Index n) { return wrap_layer(GRUCell(n, n / 4)); }},
        {"LSTMCell", matrices, [](Index n) { return bind_forward(LSTMCell(n, n / 4), [](LSTMCell& cell, TensorRef x) { return cell(x).h; }); }},
        {"RNN", sequences, [](Index n) { return wrap_recurrent_layer(RNN(n, n, {.batch_first = true})); }},
        {"GRU", sequences, [](Index n) { return wrap_recurrent_layer(GRU(n, n, {.batch_first = true})); }},
        {"LSTM", sequences, [](Index n) { return wrap_recurrent_layer(LSTM(n, n, {.batch_first = true})); }},
        {"attention", attention_heads, [](Index) { return wrap_layer(Lambda([](TensorRef x) { return scaled_dot_product_attention(x, x, x); })); }},
        {"attention.causal", attention_heads, [](Index) { return wrap_layer(Lambda([](TensorRef x) { return scaled_dot_product_attention(x, x, x, {.is_causal = true}); })); }},
        {"MultiheadAttention", sequences, [](Index n) { return make_attention(n, false); }},
        {"MultiheadAttention.weights", sequences, [](Index n) { return make_attention(n, true); }},
        {"TransformerEncoderLayer", sequences, [](Index n) { return wrap_layer(make_encoder_layer(n)); }},
        {"TransformerEncoder.eval", sequences, [](Index n) { return wrap_eval_layer(TransformerEncoder(make_encoder_layer(n), 2)); }},
    };
    // clang-format on
    for (const LayerRow& row : table) {
        for (const CaseLabel& label : session.select_labels("layer", row.name, {"tiny", "medium", "large"})) {
            const Shape& shape = row.input_spec.shapes.get_shape(label);
            const LayerInstance layer = row.make_layer(shape[row.input_spec.feature_axis]);
            layer.module->to(label.dtype);
            const Tensor input = label.subject == "Embedding" ? test::Sampler().uniform({shape[0], 8}, i64, 0, 1000)
                                                              : test::Sampler().uniform(shape, label.dtype);
            session.time_function(label, {layer.function, {input}, 1, layer.module->parameters()});
        }
    }
}

}  // namespace wide
