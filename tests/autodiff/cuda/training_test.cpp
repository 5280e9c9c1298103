// Compares layers and optimizers on the GPU with the CPU.
#include "autodiff/cuda/gpu.hpp"

namespace xg::test {
namespace {

struct ModelCase {
    std::string name;
    std::function<nn::Sequential()> make_model;
    Shape input_shape;
};

/// The losses of five steps on different batches, followed by the model's state.
Tensors train_model(const ModelCase& model_case, Device device, bool is_compiled) {
    manual_seed(5);
    nn::Sequential model = model_case.make_model();
    optim::SGD sgd(model.parameters(), {.lr = 0.05, .momentum = 0.9});
    model.to(device);  // after constructing the optimizer, whose state must move too
    const auto eager_step = [&](Arg x, Arg labels) {
        Tape tape;
        const Tensor loss = nn::cross_entropy(model(x), labels);
        Gradients gradients = tape.gradient(loss, sgd.parameters());
        optim::clip_grad_norm(gradients, 1.0);
        sgd.step(gradients);
        return loss;
    };
    const auto compiled_step = compile(eager_step);
    Tensors results;
    Tensors batches;  // kept alive, so that each has a different address
    for (int step = 0; step < 5; ++step) {
        sgd.set_lr(0.05 / (1 + step));
        const Tensor& x = batches.emplace_back(rand(model_case.input_shape).to(device));
        const Tensor labels = randint(4, {x.size(0)}).to(device);
        results.push_back(is_compiled ? compiled_step(x, labels) : eager_step(x, labels));
    }
    if (is_compiled) CHECK(compiled_step.stats().hits >= 3);
    for (const auto& [name, value] : model.state()) results.push_back(value);
    return results;
}

GPU_TEST_CASE("training on the GPU matches the CPU, and is bitwise identical when compiled") {
    using namespace nn;
    std::size_t case_index = 0;
    const std::vector<ModelCase> model_cases{
        {"dense",
         [] {
             return Sequential(Dropout(0.2), Linear(30, 70), BatchNorm1d(70), Tanh(), GaussianNoise(0.1),
                               Linear(70, 4));
         },
         {50, 30}},
        {"cuBLAS",
         [] { return Sequential(Linear(300, 400), Tanh(), Linear(400, 300), Sigmoid(), Linear(300, 4)); },
         {4100, 300}},
        {"convolution",
         [] {
             return Sequential(Conv2d(2, 6, 3, {.padding = 1}), BatchNorm2d(6), MaxPool2d(2), Tanh(), Flatten(),
                               Linear(96, 4));
         },
         {9, 2, 8, 8}},
        {"attention",
         [] {
             return Sequential(TransformerEncoderLayer(8, 2, {.dim_feedforward = 16, .batch_first = true}), Flatten(),
                               Linear(40, 4));
         },
         {6, 5, 8}},
    };
    for (const ModelCase& model_case : model_cases) {
        if (!is_in_shard(case_index++)) continue;
        INFO(model_case.name);
        const Tensors eager = train_model(model_case, cuda, false);
        CHECK(are_all_close(eager, train_model(model_case, cpu, false), 1e-4));
        CHECK(is_bitwise_equal(train_model(model_case, cuda, true), eager));
    }
}

GPU_TEST_CASE("an LSTM's compiled gradient on the GPU matches the CPU's") {
    if (!is_in_shard()) return;
    nn::LSTM lstm(3, 5);
    const Tensor x = rand({7, 2, 3});
    const auto compute_gradient = grad([&](Arg input) { return sum(lstm(input).state.h); });
    const Tensor expected = compute_gradient(x);
    lstm.to(cuda);
    CHECK(are_all_close({compile(compute_gradient)(x.to(cuda))}, {expected}, get_gpu_tolerance(f32)));
}

GPU_TEST_CASE("each optimizer's steps on the GPU match the CPU's") {
    if (!is_in_shard()) return;
    const auto run_steps = [](Device device, const auto& make_optimizer) {
        const Variable weight(linspace(-1, 2, 300).to(device));
        auto optimizer = make_optimizer(std::vector{weight});
        for (int step = 0; step < 4; ++step) {
            Tape tape;
            const Tensor loss = sum(exp(weight));
            optimizer.step(tape.gradient(loss, optimizer.parameters()));
        }
        return Tensors{weight};
    };
    const auto check_optimizer = [&](const auto& make_optimizer) {
        CHECK(are_all_close(run_steps(cuda, make_optimizer), run_steps(cpu, make_optimizer), get_gpu_tolerance(f32)));
    };
    using namespace optim;
    check_optimizer([](const auto& weights) { return SGD(weights, {.lr = 0.1, .weight_decay = 0.1}); });
    check_optimizer([](const auto& weights) { return AdamW(weights, {.lr = 0.1}); });
    check_optimizer([](const auto& weights) { return Adam(weights, {.lr = 0.1, .amsgrad = true}); });
    check_optimizer([](const auto& weights) { return Adagrad(weights, {.lr = 0.1}); });
    for (const bool centered : {false, true}) {
        for (const double momentum : {0.0, 0.5})
            check_optimizer(
                [&](const auto& weights) { return RMSprop(weights, {.momentum = momentum, .centered = centered}); });
    }
}

}  // namespace
}  // namespace xg::test
