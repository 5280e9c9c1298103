#include "optim/problem.hpp"
#include "support/reference.hpp"

#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/optim/adagrad.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/optim/schedules.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

using Schedulers = std::vector<std::shared_ptr<optim::LRScheduler>>;

template <class... Types>
Schedulers make_schedulers(Types&&... schedulers) {
    return {std::make_shared<Types>(std::forward<Types>(schedulers))...};
}

/// Repeats `SCHEDULES` of tests/reference/optimizers.py.
Schedulers make_named_schedulers(std::string_view name, optim::Optimizer& opt) {
    using namespace optim;
    const auto sawtooth = [](Index epoch) { return static_cast<double>(epoch % 40) / static_cast<double>(10 + epoch); };
    if (name == "lambda") return make_schedulers(LambdaLR(opt, sawtooth));
    if (name == "step") return make_schedulers(StepLR(opt, 30));
    if (name == "multi_step") return make_schedulers(MultiStepLR(opt, {10, 45, 45, 80}, {.gamma = 0.5}));
    if (name == "exponential") return make_schedulers(ExponentialLR(opt, 0.97));
    if (name == "linear") return make_schedulers(LinearLR(opt));
    if (name == "cosine") return make_schedulers(CosineAnnealingLR(opt, 30, {.eta_min = 0.001}));
    if (name == "one_cycle" || name == "one_cycle.adam") return make_schedulers(OneCycleLR(opt, 0.2, 100));
    if (name == "one_cycle.three_phase") {
        return make_schedulers(
            OneCycleLR(opt, {0.2, 0.1}, 100, {0.255, Anneal::linear, true, 0.5, 0.7, 10, 100, true}));
    }
    if (name == "sequential") {
        return make_schedulers(
            SequentialLR(opt, {LinearLR(opt, {0.1, 1, 10}), CosineAnnealingLR(opt, 90, {0.001})}, {10}));
    }
    if (name == "chained") return make_schedulers(LinearLR(opt, {0.1, 0.9, 20}), CosineAnnealingLR(opt, 100, {0.001}));
    if (name == "plateau") return make_schedulers(ReduceLROnPlateau(opt));
    return make_schedulers(ReduceLROnPlateau(opt, {Mode::max, 0.5, 2, 0.05, ThresholdMode::abs, 3, 0.001, 0.0005}));
}

struct ScheduledProblem : OptimizerProblem {
    explicit ScheduledProblem(const std::string& name)
        : OptimizerProblem(name.ends_with(".adam") ? make_optimizer_factory<optim::AdamW>(optim::AdamWOptions{})
                                                   : make_optimizer_factory<optim::SGD>(optim::SGDOptions{.lr = 0.1})),
          schedulers(make_named_schedulers(name.substr(name.find('/') + 1), *optimizer)) {}

    void advance(int step_index) const {
        step(step_index);
        for (const auto& scheduler : schedulers) {
            if (auto* plateau = dynamic_cast<optim::ReduceLROnPlateau*>(scheduler.get())) {
                plateau->step(2 + std::sin(step_index / 4.0) * step_index / 100);
            } else {
                scheduler->step();
            }
        }
    }

    Schedulers schedulers;
};

TEST_CASE("each scheduler follows PyTorch's for 100 steps, eagerly and compiled") {
    const std::vector<std::string> names = get_reference_names("schedule/");
    CHECK(names.size() == 13);
    for (const std::string& name : names) {
        INFO(name);
        const ScheduledProblem eager(name);
        const ScheduledProblem compiled(name);
        const auto compiled_step = compile([&](int step) { compiled.advance(step); });
        Tensors trajectory;
        Numbers learning_rates;
        for (int step = 0; step < 100; ++step) {
            learning_rates.push_back(eager.optimizer->lr());
            eager.advance(step);
            compiled_step(step);
            if (step % 10 == 9) trajectory.push_back(eager.get_flat_weights());
        }
        CHECK(close(tensor(learning_rates), reference(name).at("lr"), 1e-12));
        CHECK(close(stack(trajectory), reference(name).at("path"), 1e-11));
        CHECK(is_bitwise_equal(compiled.get_flat_weights(), eager.get_flat_weights()));
        CHECK(compiled_step.stats().plans == 2);  // with v and without
    }
}

TEST_CASE("a scheduler resumes from its state with bitwise identical results") {
    for (const std::string& name : get_reference_names("schedule/")) {
        INFO(name);
        const ScheduledProblem uninterrupted(name);
        const ScheduledProblem resumed(name);
        for (int step = 0; step < 27; ++step) uninterrupted.advance(step);
        resumed.copy_weights_from(uninterrupted);
        resumed.optimizer->load_state(uninterrupted.optimizer->state());
        resumed.optimizer->set_lr(5);  // the scheduler's state restores the learning rate
        for (std::size_t i = 0; i < uninterrupted.schedulers.size(); ++i) {
            resumed.schedulers[i]->load_state(uninterrupted.schedulers[i]->state());
        }
        for (int step = 27; step < 50; ++step) {
            uninterrupted.advance(step);
            resumed.advance(step);
        }
        CHECK(is_bitwise_equal(resumed.get_flat_weights(), uninterrupted.get_flat_weights()));
        CHECK(is_same_state(resumed.schedulers[0]->state(), uninterrupted.schedulers[0]->state()));
    }
}

TEST_CASE("LRScheduler::load_state changes nothing when it throws") {
    const ScheduledProblem source("plateau");
    for (int step = 0; step < 20; ++step) source.advance(step);
    const State valid_state = source.schedulers[0]->state();
    const ScheduledProblem target("plateau");
    optim::LRScheduler& plateau = *target.schedulers[0];
    const State before = plateau.state();
    CHECK(throws_error([&] { plateau.load_state(with_entry(valid_state, "best", {})); }, "load_state", {"'best'"}));
    CHECK(throws_error([&] { plateau.load_state(with_entry(valid_state, "param_groups.1.lr", tensor(-1))); }, "SGD",
                       {"lr"}));
    CHECK(throws_error([&] { optim::StepLR(*target.optimizer, 3).load_state(valid_state); }, "load_state",
                       {"unexpected key", "StepLR"}));
    CHECK(is_same_state(plateau.state(), before));
}

TEST_CASE("LinearLR can start from zero, and OneCycleLR holds its final learning rate") {
    optim::SGD sgd({TwoWeights().u}, {.lr = 1});
    const auto collect_learning_rates = [&](optim::LRScheduler&& scheduler) {
        Numbers learning_rates;
        for (int epoch = 0; epoch < 6; ++epoch, scheduler.step()) learning_rates.push_back(sgd.lr());
        return tensor(learning_rates);
    };
    CHECK(has_values(collect_learning_rates(optim::LinearLR(sgd, {.start_factor = 0, .total_iters = 4})),
                     {0, 0.25, 0.5, 0.75, 1, 1}));
    optim::OneCycleLROptions cycle{.pct_start = 0.5, .div_factor = 4, .final_div_factor = 5};
    CHECK(has_values(collect_learning_rates(optim::OneCycleLR(sgd, 1, 4, cycle)), {0.25, 1, 0.525, 0.05, 0.05, 0.05}));
    cycle.pct_start = 0.25;  // the increasing phase has zero length
    CHECK(
        has_values(collect_learning_rates(optim::OneCycleLR(sgd, 1, 4, cycle)), {1, 0.7625, 0.2875, 0.05, 0.05, 0.05}));
}

TEST_CASE("ReduceLROnPlateau counts a NaN or a negligible change in a negative metric as no improvement") {
    optim::SGD sgd({TwoWeights().u}, {.lr = 1});
    optim::ReduceLROnPlateau plateau(sgd, {.factor = 0.5, .patience = 0});
    for (const double metric : {nan, -10.0, -10.0, -10.0001, -11.0}) plateau.step(metric);
    CHECK(sgd.lr() == 0.125);
    CHECK(plateau.last_epoch() == 5);
}

TEST_CASE("schedulers reject invalid options") {
    using namespace optim;
    Adagrad opt({TwoWeights().u}, {.lr = 1});
    Adagrad other({TwoWeights().u});
    CHECK(throws_error([&] { return StepLR(opt, 0); }, "StepLR", {"step_size"}));
    CHECK(throws_error([&] { return ExponentialLR(opt, nan); }, "ExponentialLR", {"gamma"}));
    CHECK(throws_error([&] { return LinearLR(opt, {.start_factor = 2}); }, "LinearLR", {"start_factor"}));
    CHECK(throws_error([&] { return CosineAnnealingLR(opt, 0); }, "CosineAnnealingLR", {"t_max"}));
    CHECK(
        throws_error([&] { return LambdaLR(opt, [](Index /*epoch*/) { return -1; }); }, "LambdaLR", {"factor", "-1"}));
    CHECK(throws_error([&] { return OneCycleLR(opt, {0.1, 0.2}, 10); }, "OneCycleLR",
                       {"2 entries for 1 parameter groups"}));
    CHECK(throws_error([&] { return OneCycleLR(opt, 0.1, 10); }, "Adagrad", {"momentum is not supported"}));
    CHECK(throws_error([&] { return SequentialLR(opt, {StepLR(opt, 1)}, {5}); }, "SequentialLR", {"one more entry"}));
    CHECK(
        throws_error([&] { return SequentialLR(opt, {StepLR(other, 1)}, {}); }, "SequentialLR", {"another optimizer"}));
    CHECK(throws_error([&] { return SequentialLR(opt, {ReduceLROnPlateau(opt)}, {}); }, "SequentialLR", {"metric"}));
    CHECK(throws_error([&] { ReduceLROnPlateau(opt).step(); }, "ReduceLROnPlateau", {"metric"}));
    CHECK(opt.lr() == 1);
}

}  // namespace
}  // namespace xg::test
