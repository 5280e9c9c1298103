#include "optim/problem.hpp"
#include "support/reference.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/optim/adagrad.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/rmsprop.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

const std::map<std::string, OptimizerFactory>& get_optimizer_cases() {
    using namespace optim;
    const auto sgd = make_optimizer_factory<SGD, SGDOptions>;
    const auto adam = make_optimizer_factory<Adam, AdamOptions>;
    const auto adamw = make_optimizer_factory<AdamW, AdamWOptions>;
    const auto rmsprop = make_optimizer_factory<RMSprop, RMSpropOptions>;
    const auto adagrad = make_optimizer_factory<Adagrad, AdagradOptions>;
    static const std::map<std::string, OptimizerFactory> cases{
        {"sgd", sgd({.lr = 0.05})},
        {"sgd.dampening", sgd({.lr = 0.05, .momentum = 0.8, .dampening = 0.4, .weight_decay = 0.1})},
        {"sgd.nesterov", sgd({.lr = 0.02, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true})},
        {"adam", adam({})},
        {"adam.decay", adam({.lr = 0.05, .betas = {0.7, 0.9}, .eps = 0.01, .weight_decay = 0.1})},
        {"adam.amsgrad", adam({.lr = 0.05, .betas = {0.7, 0.9}, .weight_decay = 0.1, .amsgrad = true})},
        {"adam.decoupled", adam({.lr = 0.05, .weight_decay = 0.1, .decoupled_weight_decay = true})},
        {"adamw", adamw({})},
        {"adamw.amsgrad", adamw({.lr = 0.05, .betas = {0.7, 0.9}, .eps = 0.01, .weight_decay = 0.1, .amsgrad = true})},
        {"rmsprop", rmsprop({})},
        {"rmsprop.centered",
         rmsprop({.alpha = 0.9, .eps = 0.01, .weight_decay = 0.1, .momentum = 0.5, .centered = true})},
        {"adagrad", adagrad({})},
        {"adagrad.decay",
         adagrad({.lr = 0.2, .lr_decay = 0.05, .weight_decay = 0.1, .initial_accumulator_value = 0.5, .eps = 0.01})},
    };
    return cases;
}

TEST_CASE("each optimizer follows PyTorch's for 100 steps, eagerly and compiled") {
    for (const auto& entry : get_optimizer_cases()) {
        const std::string name = "path/" + entry.first;
        const OptimizerFactory& make = entry.second;
        for (const DType dtype : {f32, f64}) {
            INFO(text(name, " in ", dtype));
            const OptimizerProblem eager(make, dtype);
            const OptimizerProblem compiled(make, dtype);
            const auto compiled_step = compile([&](int step) { compiled.step(step); });
            Tensors trajectory;
            for (int step = 0; step < 100; ++step) {
                eager.step(step);
                compiled_step(step);
                if (step % 10 == 9) trajectory.push_back(eager.get_flat_weights());
            }
            CHECK(close(stack(trajectory), reference(name).at("path"), dtype == f32 ? 2e-5 : 1e-11));
            CHECK(is_bitwise_equal(compiled.get_flat_weights(), eager.get_flat_weights()));
            CHECK(is_same_state(compiled.optimizer->state(), eager.optimizer->state()));
            CHECK(compiled_step.stats().plans == 2);  // with v and without
        }
    }
}

TEST_CASE("an optimizer resumes from its state with bitwise identical results") {
    for (const auto& [name, make] : get_optimizer_cases()) {
        const OptimizerProblem uninterrupted(make, f32);
        const OptimizerProblem resumed(make, f32);
        for (int step = 0; step < 5; ++step) uninterrupted.step(step);
        uninterrupted.optimizer->set_param_group(1, {.lr = 0.07, .weight_decay = 0.05});
        const State saved = uninterrupted.optimizer->state();
        resumed.copy_weights_from(uninterrupted);
        for (int step = 5; step < 10; ++step) uninterrupted.step(step);
        resumed.optimizer->load_state(saved);
        for (int step = 5; step < 10; ++step) resumed.step(step);
        CHECK_MESSAGE(is_bitwise_equal(resumed.get_flat_weights(), uninterrupted.get_flat_weights()), text(name));
        CHECK_MESSAGE(is_same_state(resumed.optimizer->state(), uninterrupted.optimizer->state()), text(name));
    }
}

TEST_CASE("Optimizer::load_state changes nothing when it throws") {
    const OptimizerProblem source(get_optimizer_cases().at("adam.decay"));
    source.step(1);
    const State valid_state = source.optimizer->state();
    const OptimizerProblem target(get_optimizer_cases().at("adam"));
    const State before = target.optimizer->state();
    const auto load_throws = [&](const std::string& name, Arg value, std::string_view function_name,
                                 const std::string& reason) {
        return throws_error([&] { target.optimizer->load_state(with_entry(valid_state, name, value)); }, function_name,
                            {reason});
    };
    CHECK(load_throws("state.1.exp_avg_sq", {}, "load_state", "'state.1.exp_avg_sq', which is missing"));
    CHECK(load_throws("state.1.exp_avg", zeros({3}), "load_state", "has shape (3) but Adam requires (2)"));
    CHECK(load_throws("state.2.step", tensor(1), "load_state", "unexpected key 'state.2.step'"));
    CHECK(load_throws("state.1.step", tensor(-1), "load_state", "must be a non-negative integer"));
    CHECK(load_throws("param_groups.1.lr", tensor(nan), "Adam", "lr"));
    CHECK(load_throws("param_groups.1.momentum", tensor(1.0), "Adam", "beta"));
    CHECK(is_same_state(target.optimizer->state(), before));
}

TEST_CASE("a parameter that the loss does not use keeps its value and its state") {
    for (const auto& [name, make] : get_optimizer_cases()) {
        const OptimizerProblem problem(make);
        problem.step(1);
        const Tensor before = problem.v;
        const State state = problem.optimizer->state();
        problem.step(3);
        CHECK(is_bitwise_equal(problem.v, before));
        for (const auto& [key, value] : problem.optimizer->state()) {
            CHECK_MESSAGE(bool(is_bitwise_equal(value, state.at(key))) != key.starts_with("state.0."),
                          text(name, ' ', key));
        }
    }
}

TEST_CASE("optimizers flush subnormal weights and buffers to zero") {
    for (const auto& [name, make] : get_optimizer_cases()) {
        for (const DType dtype : {f32, f64}) {
            const double min_normal =
                dtype == f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
            // Values, and squares of values, on both sides of the subnormal threshold.
            const Tensor tiny = tensor(
                {min_normal, 1.05 * min_normal, 3 * min_normal, std::sqrt(min_normal) / 2, 11 * std::sqrt(min_normal)},
                dtype);
            const Variable weight(tiny);
            const auto optimizer = make(weight);
            int subnormal_count = 0;
            for (int step = 0; step < 40; ++step) {
                Gradients gradients;
                gradients.set(weight, step == 0 ? tiny : zeros_like(tiny));
                optimizer->step(gradients);
                for (const auto& [key, value] : with_entry(optimizer->state(), "weight", weight)) {
                    for (const double x : to_vector<double>(value))
                        subnormal_count += x != 0 && std::abs(x) < min_normal ? 1 : 0;
                }
            }
            CHECK_MESSAGE(subnormal_count == 0, text(name, " in ", dtype));
        }
    }
}

TEST_CASE("centered RMSprop stays finite when the variance rounds below zero") {
    const Variable weight(zeros({100}));
    optim::RMSprop rmsprop({weight}, {.alpha = 0.7, .centered = true});
    Gradients constant_gradients;
    constant_gradients.set(weight, linspace(0.1, 3, 100));
    for (int step = 0; step < 100; ++step) rmsprop.step(constant_gradients);
    CHECK(bool(all(isfinite(weight))));
}

TEST_CASE("a parameter group inherits the settings that it does not override") {
    const TwoWeights weights;
    optim::SGD sgd({weights.u}, {.lr = 0.5, .momentum = 0.9, .weight_decay = 0.1});
    CHECK(throws_error([&] { sgd.add_param_group({weights.v, weights.u}); }, "SGD", {"already in another group"}));
    CHECK(throws_error([&] { sgd.add_param_group({weights.v}, {.lr = -1}); }, "SGD", {"lr"}));
    CHECK(throws_error([&] { sgd.set_param_group(1, {.lr = 1}); }, "SGD", {"group index 1", "[0, 1)"}));
    sgd.add_param_group({weights.v}, {.weight_decay = 0});
    const optim::ParamGroup& added = sgd.param_groups().at(1);
    CHECK(Numbers{added.lr, added.momentum, added.weight_decay} == Numbers{0.5, 0.9, 0});
    CHECK(sgd.parameters().size() == 2);
    sgd.set_lr(0.25);
    CHECK(added.lr == 0.25);
}

TEST_CASE("RMSprop and Adagrad reject invalid options") {
    const std::vector weights{Variable(ones({2}))};
    CHECK(throws_error([&] { return optim::RMSprop(weights, {.alpha = 1}); }, "RMSprop", {"alpha"}));
    CHECK(throws_error([&] { return optim::Adagrad(weights, {.lr_decay = -1}); }, "Adagrad", {"lr_decay"}));
    CHECK(throws_error([&] { optim::Adagrad(weights).set_param_group(0, {.momentum = 0.5}); }, "Adagrad",
                       {"momentum is not supported"}));
}

}  // namespace
}  // namespace xg::test
