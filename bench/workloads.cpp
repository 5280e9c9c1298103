#include "workloads.hpp"

#include <nlohmann/json.hpp>
#include <xgrad/xgrad.hpp>

#include <cstdlib>
#include <fstream>
#include <numbers>

namespace bench {
namespace {

using xg::Index;
using xg::Tensor;
using Json = nlohmann::ordered_json;

/// Returns a wrapper that calls `function` through `xg::compile` if `compiled` is true, and eagerly otherwise.
template <class Function>
auto maybe_compile(bool compiled, const Function& function) {
    return [compiled, function, compiled_function = xg::compile(function)](const auto&... arguments) {
        return compiled ? compiled_function(arguments...) : function(arguments...);
    };
}

xg::nn::AnyLayer make_activation(const std::string& name) {
    if (name == "relu") return xg::nn::ReLU();
    if (name == "tanh") return xg::nn::Tanh();
    if (name == "sigmoid") return xg::nn::Sigmoid();
    throw std::runtime_error("unknown activation '" + name + "'; expected relu, tanh or sigmoid");
}

xg::nn::Sequential make_mlp(const Json& spec) {
    const auto widths = spec.at("widths").get<std::vector<Index>>();
    xg::nn::Sequential model;
    if (spec.contains("dropout")) model.append(xg::nn::Dropout(spec["dropout"][0]));
    for (std::size_t i = 1; i < widths.size(); ++i) {
        model.append(xg::nn::Linear(widths[i - 1], widths[i]));
        if (i + 1 == widths.size()) break;
        if (spec.value("batch_norm", false)) model.append(xg::nn::BatchNorm1d(widths[i]));
        model.append(make_activation(spec.at("activation")));
        if (spec.contains("dropout")) model.append(xg::nn::Dropout(spec["dropout"][1]));
    }
    return model;
}

struct TrainingState {
    TrainingState(xg::nn::Sequential layers, const Json& spec) : model(std::move(layers)) {
        if (spec.at("optimizer") == "sgd") {
            const xg::optim::SGDOptions options{.lr = 0.01, .momentum = 0.9, .weight_decay = 1e-4};
            optimizer = std::make_unique<xg::optim::SGD>(model.parameters(), options);
        } else {
            optimizer = std::make_unique<xg::optim::AdamW>(model.parameters());
        }
    }

    xg::nn::Sequential model;
    std::unique_ptr<xg::optim::Optimizer> optimizer;
};

using LossFunction = Tensor (*)(const Tensor&, const Tensor&);

LossFunction get_loss_function(const std::string& name) {
    if (name == "mse") return [](const Tensor& output, const Tensor& y) { return xg::nn::mse_loss(output, y); };
    if (name == "bce_with_logits") {
        return
            [](const Tensor& output, const Tensor& y) { return xg::nn::binary_cross_entropy_with_logits(output, y); };
    }
    if (name == "cross_entropy")
        return [](const Tensor& output, const Tensor& y) { return xg::nn::cross_entropy(output, y); };
    throw std::runtime_error("unknown loss '" + name + "'; expected mse, bce_with_logits or cross_entropy");
}

using Batches = std::vector<std::pair<Tensor, Tensor>>;

/// Returns a training step that uses spec["loss"] and spec["optimizer"].
Step make_training_step(xg::nn::Sequential model, const Json& spec, const Batches& batches, bool compiled) {
    const auto state = std::make_shared<TrainingState>(std::move(model), spec);
    const auto step = maybe_compile(
        compiled, [state, loss_function = get_loss_function(spec.at("loss"))](const Tensor& x, const Tensor& y) {
            xg::Tape tape;
            Tensor loss = loss_function(state->model(x), y);
            state->optimizer->step(tape.gradient(loss, state->optimizer->parameters()));
            return loss;
        });
    return [=](int i) { std::apply(step, batches[static_cast<std::size_t>(i % batch_count)]); };
}

Step make_mlp_step(const Json& spec, bool compiled) {
    const Index input_size = spec.at("widths").front();
    const Index output_size = spec.at("widths").back();
    const Index batch_size = spec.at("batch");
    Batches batches;
    for (int i = 0; i < batch_count; ++i) {
        const Tensor x = xg::rand({batch_size, input_size});
        const bool is_classifier = spec.at("loss") == "cross_entropy";
        batches.emplace_back(x, is_classifier               ? xg::randint(output_size, {batch_size})
                                : input_size == output_size ? x
                                                            : xg::rand({batch_size, output_size}));
    }
    return make_training_step(make_mlp(spec), spec, batches, compiled);
}

/// Counts the matmul FLOPs of a step: three matmuls per layer, minus the first layer's input gradient.
double count_matmul_flops(const Json& spec) {
    const auto widths = spec.at("widths").get<std::vector<double>>();
    double multiply_adds_per_row = -widths[0] * widths[1];
    for (std::size_t i = 1; i < widths.size(); ++i) multiply_adds_per_row += 3 * widths[i - 1] * widths[i];
    return 2 * multiply_adds_per_row * spec.at("batch").get<double>();
}

const auto chain_gradient = xg::grad([](const Tensor& a, const Tensor& b, Tensor x) {
    for (int i = 0; i < 100; ++i) x = xg::tanh(x * a + b);
    return xg::sum(x);
});

Step make_op_chain_step(bool compiled) {
    return [gradient = maybe_compile(compiled, chain_gradient), a = xg::rand({8}), b = xg::rand({8}),
            x = xg::rand({8})](int) { gradient(a, b, x); };
}

Step make_frozen_op_chain_step() {
    const Tensor example = xg::zeros({8});
    const auto runner = std::make_shared<xg::Runner>(xg::freeze(chain_gradient, example, example, example).runner());
    const auto make_buffer = [] { return xg::to_vector<float>(xg::rand({8})); };
    return [runner, a = make_buffer(), b = make_buffer(), x = make_buffer(),
            output = std::array{make_buffer(), make_buffer(), make_buffer()}](int) mutable {
        runner->run({a, b, x}, {output[0], output[1], output[2]});
    };
}

/// Inference at batch size 1 with a frozen network.
Step make_inference_step(const Json& spec) {
    xg::nn::Sequential model = make_mlp(spec);
    model.eval();
    const Tensor row = xg::rand({1, spec.at("widths").front().get<Index>()});
    const auto runner = std::make_shared<xg::Runner>(xg::freeze(model, row).runner());
    return [runner, input = xg::to_vector<float>(row), output = xg::to_vector<float>(model(row))](int) mutable {
        runner->run(input, output);
    };
}

/// The gradient of an 8-component Gaussian mixture's negative log-likelihood on 100,000 points.
Step make_mixture_step(bool compiled) {
    const auto loss = [x = xg::randn({100'000, 1})](const Tensor& mean, const Tensor& log_scale, const Tensor& logit) {
        const Tensor z = (x - mean) * xg::exp(-log_scale);
        return -xg::mean(xg::logsumexp(xg::log_softmax(logit, 0) - log_scale - 0.5 * z * z, 1));
    };
    const std::array parameters{0.3 * xg::randn({8}), 0.3 * xg::randn({8}), 0.3 * xg::randn({8})};
    return [gradient = maybe_compile(compiled, xg::grad(loss)), parameters](int) { std::apply(gradient, parameters); };
}

/// A physics-informed network, whose loss contains a second derivative with respect to the input.
Step make_pinn_step(bool compiled) {
    const Json spec{{"widths", {1, 32, 32, 32, 1}}, {"activation", "tanh"}, {"optimizer", "adamw"}};
    const auto step =
        maybe_compile(compiled, [state = std::make_shared<TrainingState>(make_mlp(spec), spec)](const Tensor& x) {
            const auto first_derivative = xg::grad([&](const Tensor& t) { return xg::sum(state->model(t)); });
            const auto second_derivative = xg::grad([&](const Tensor& t) { return xg::sum(first_derivative(t)); });
            xg::Tape tape;
            Tensor loss = xg::mean(xg::square(second_derivative(x) + xg::sin(std::numbers::pi * x)));
            state->optimizer->step(tape.gradient(loss, state->optimizer->parameters()));
            return loss;
        });
    return [step, x = xg::rand({256, 1})](int) { step(x); };
}

/// Classifies 64 images of 28 by 28 pixels.
Step make_conv_net_step(bool compiled) {
    namespace nn = xg::nn;
    nn::Sequential model;
    for (const auto& [in_channels, out_channels] : {std::pair(1, 32), std::pair(32, 64)}) {
        model.append(nn::Conv2d(in_channels, out_channels, 3, {.padding = 1}))
            .append(nn::ReLU())
            .append(nn::MaxPool2d(2));
    }
    model.append(nn::Flatten()).append(nn::MLP({3136, 128, 10}));
    Batches batches(batch_count);
    for (auto& batch : batches) batch = {xg::rand({64, 1, 28, 28}), xg::randint(10, {64})};
    return make_training_step(std::move(model), {{"loss", "cross_entropy"}, {"optimizer", "adamw"}}, batches, compiled);
}

/// Classifies 32 sequences of length 64 from an LSTM's final hidden state.
Step make_lstm_step(bool compiled) {
    struct Classifier : xg::nn::Module {
        void members(xg::nn::Visitor& visit) override {
            visit("lstm", lstm);
            visit("head", head);
        }
        xg::nn::LSTM lstm{32, 128, {.batch_first = true}};
        xg::nn::Linear head{128, 10};
    };
    const auto model = std::make_shared<Classifier>();
    const auto optimizer = std::make_shared<xg::optim::AdamW>(model->parameters());
    Batches batches(batch_count);
    for (auto& batch : batches) batch = {xg::rand({32, 64, 32}), xg::randint(10, {32})};
    const auto step = maybe_compile(compiled, [=](const Tensor& x, const Tensor& y) {
        xg::Tape tape;
        Tensor loss = xg::nn::cross_entropy(model->head(xg::select(model->lstm(x).state.h, 0, 0)), y);
        optimizer->step(tape.gradient(loss, optimizer->parameters()));
        return loss;
    });
    return [=](int i) { std::apply(step, batches[static_cast<std::size_t>(i % batch_count)]); };
}

/// One encoder layer, on 16 sequences of length 64.
Step make_transformer_step(bool compiled) {
    xg::nn::Sequential model(
        xg::nn::TransformerEncoderLayer(128, 4, {.dim_feedforward = 512, .dropout = 0.1, .batch_first = true}));
    Batches batches(batch_count);
    for (auto& [x, y] : batches) x = y = xg::rand({16, 64, 128});
    return make_training_step(std::move(model), {{"loss", "mse"}, {"optimizer", "adamw"}}, batches, compiled);
}

bool supports_bf16() {
    const xg::PrecisionScope precision_scope(xg::Precision::bf16);
    return xg::product_precision(xg::default_device()) == xg::Precision::bf16;
}

Step wrap_in_bf16(const Step& step) {
    return [=](int i) {
        const xg::PrecisionScope precision_scope(xg::Precision::bf16);
        step(i);
    };
}

Workload make_matmul_workload(Index size) {
    const auto make_step = [size]() -> Step {
        return [a = xg::rand({size, size}), b = xg::rand({size, size})](int) { xg::matmul(a, b); };
    };
    return {"matmul-" + std::to_string(size), "eager", make_step, 2 * static_cast<double>(size * size * size)};
}

}  // namespace

std::vector<Workload> make_workloads() {
    const char* const workloads_path = std::getenv("WORKLOADS");  // NOLINT(concurrency-mt-unsafe)
    const Json networks = Json::parse(std::ifstream(workloads_path != nullptr ? workloads_path : XGRAD_WORKLOADS));
    std::vector<Workload> workloads;
    const auto add_workloads = [&](const std::string& name, const std::function<Step(bool)>& make_step,
                                   double flops = 0) {
        workloads.push_back({name, "eager", [=] { return make_step(false); }, flops});
        workloads.push_back({name, "compiled", [=] { return make_step(true); }, flops});
        // bf16 only affects matmuls, which are a small fraction of a small network's step.
        if (flops > 1e8 && supports_bf16())
            workloads.push_back({name, "bf16", [=] { return wrap_in_bf16(make_step(true)); }, flops});
    };
    for (const auto& entry : networks.items()) {
        const Json& spec = entry.value();
        add_workloads(
            entry.key(), [=](bool compiled) { return make_mlp_step(spec, compiled); }, count_matmul_flops(spec));
    }
    if (networks.contains("table-ae"))
        workloads.push_back(
            {"table-ae-row", "frozen", [spec = networks["table-ae"]] { return make_inference_step(spec); }});
    for (const Workload& workload : make_fit_workloads()) workloads.push_back(workload);
    add_workloads("op-chain", make_op_chain_step);
    workloads.push_back({"op-chain", "frozen", make_frozen_op_chain_step});
    add_workloads("mixture", make_mixture_step);
    add_workloads("pinn", make_pinn_step);
    add_workloads("conv-net", make_conv_net_step,
                  2.0 * 64 * (2 * 784 * 32 * 9 + 3 * (196 * 64 * 32 * 9 + 3136 * 128 + 128 * 10)));
    add_workloads("lstm", make_lstm_step, 2.0 * 32 * 64 * 512 * (2 * 32 + 3 * 128));
    add_workloads("transformer", make_transformer_step);
    workloads.push_back(make_matmul_workload(1024));
    workloads.push_back(make_matmul_workload(2048));
    workloads.push_back(make_fma_peak_workload());
    if (xg::default_device() == xg::cuda) {
        std::erase_if(workloads,
                      [](const Workload& workload) { return workload.mode == "frozen" || workload.mode == "machine"; });
        workloads.push_back(make_matmul_workload(8192));
    }
    return workloads;
}

}  // namespace bench
