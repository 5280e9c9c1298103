// Benchmark cases for optimizers and gradient clipping. pytorch_cases.py defines PyTorch's under the same names.
#include "session.hpp"

#include <xgrad/xgrad.hpp>

namespace wide {
namespace {

using Parameters = const std::vector<Variable>&;
using Update = std::function<void(const Gradients&)>;

template <class Optimizer>
Update make_update(Optimizer optimizer) {
    return [shared_optimizer = std::make_shared<Optimizer>(std::move(optimizer))](const Gradients& gradients) {
        shared_optimizer->step(gradients);
    };
}

/// Resets the parameters to the tensors in `start`, and runs 10 L-BFGS iterations on sum(weight^4).
Update make_lbfgs_update(Parameters parameters) {
    return [parameters](const Gradients& start) {
        for (const auto& [variable, value] : start) variable.assign(value);
        optim::LBFGS(parameters, {.lr = 0.1, .max_iter = 10}).step([&] {
            Tensor loss = zeros({}, parameters[0].dtype());
            for (const Variable& weight : parameters) loss = loss + sum(square(square(weight)));
            return loss;
        });
    };
}

Tensors get_gradient_tensors(const Gradients& gradients) {
    Tensors values;
    for (const auto& entry : gradients) values.push_back(entry.gradient);
    return values;
}

}  // namespace

void time_optimizers(const Session& session) {
    using namespace optim;
    using Step = std::function<Tensors(Gradients)>;
    const auto time_update = [&](const char* name, const std::function<Step(Parameters)>& make_step) {
        for (const CaseLabel& label : session.select_labels("optim", name, {"tiny", "large"})) {
            const Index input_size = label.size == "tiny" ? 8 : 784;
            const Index hidden_size = label.size == "tiny" ? 4 : 256;
            test::Sampler sampler;
            std::vector<Variable> parameters;
            Gradients gradients;
            for (const Shape& shape : {Shape{hidden_size, input_size}, Shape{hidden_size},
                                       Shape{input_size, hidden_size}, Shape{input_size}}) {
                const Tensor values = sampler.uniform(shape, label.dtype);
                gradients.set(parameters.emplace_back(values), values);
            }
            const Step step = make_step(parameters);
            session.time_pass(label, "call", get_gradient_tensors(gradients), [&] { return step(gradients); });
        }
    };
    // clang-format off
    const std::vector<std::pair<const char*, Update (*)(Parameters)>> updates{
        {"SGD", [](Parameters p) { return make_update(SGD(p)); }},
        {"SGD.momentum", [](Parameters p) { return make_update(SGD(p, {.momentum = 0.9, .weight_decay = 1e-4})); }},
        {"SGD.nesterov", [](Parameters p) { return make_update(SGD(p, {.momentum = 0.9, .nesterov = true})); }},
        {"Adam", [](Parameters p) { return make_update(Adam(p)); }},
        {"Adam.amsgrad", [](Parameters p) { return make_update(Adam(p, {.amsgrad = true})); }},
        {"AdamW", [](Parameters p) { return make_update(AdamW(p)); }},
        {"RMSprop", [](Parameters p) { return make_update(RMSprop(p)); }},
        {"RMSprop.centered", [](Parameters p) { return make_update(RMSprop(p, {.momentum = 0.9, .centered = true})); }},
        {"Adagrad", [](Parameters p) { return make_update(Adagrad(p)); }},
        {"LBFGS", make_lbfgs_update},
        {"apply_max_norm", [](Parameters p) -> Update { return [p](const Gradients&) { apply_max_norm(p, 1); }; }},
    };
    // clang-format on
    for (const auto& row : updates) {
        time_update(row.first, [&](Parameters p) {
            return [update = row.second(p)](const Gradients& gradients) {
                update(gradients);
                return Tensors();
            };
        });
    }
    time_update("clip_grad_norm", [](Parameters) {
        return [](Gradients gradients) {
            clip_grad_norm(gradients, 1);
            return get_gradient_tensors(gradients);
        };
    });
    time_update("clip_grad_value", [](Parameters) {
        return [](Gradients gradients) {
            clip_grad_value(gradients, 1);
            return get_gradient_tensors(gradients);
        };
    });
}

}  // namespace wide
