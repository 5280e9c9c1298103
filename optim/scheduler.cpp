#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/scheduler.hpp>
#include <xgrad/optim/state_reader.hpp>

#include <cmath>

namespace xg::optim {

using detail::fail;

void LRScheduler::step() {
    const Curve& curve = find_curve(epoch_ + 1);
    set_epoch(epoch_ + 1, curve.start > epoch_ ? 0 : curve.factor(epoch_ - curve.start));
}

std::vector<double> LRScheduler::get_last_lr() const {
    std::vector<double> learning_rates;
    for (const ParamGroup& group : optimizer_->groups_) learning_rates.push_back(group.lr);
    return learning_rates;
}

State LRScheduler::state() const {
    State state{{"last_epoch", tensor(epoch_)}};
    for (std::size_t i = 0; i < optimizer_->groups_.size(); ++i) {
        state[make_state_key("param_groups", i, "lr")] = tensor(optimizer_->groups_[i].lr);
        state[make_state_key("param_groups", i, "initial_lr")] = tensor(optimizer_->groups_[i].initial_lr);
    }
    return state;
}

void LRScheduler::load_state(const State& state) {
    StateReader reader(name_, state);
    const Index epoch = reader.read_count("last_epoch");
    std::vector<ParamGroup> groups = optimizer_->groups_;
    for (std::size_t i = 0; i < groups.size(); ++i) {
        groups[i].lr = reader.read_number(make_state_key("param_groups", i, "lr"));
        groups[i].initial_lr = reader.read_number(make_state_key("param_groups", i, "initial_lr"));
        optimizer_->validate_group(groups[i]);
    }
    reader.check_all_read();
    optimizer_->groups_ = std::move(groups);
    epoch_ = epoch;
    update_momentum(epoch);
}

void LRScheduler::set_curve(Curve curve) {
    curves_ = {std::move(curve)};
    set_epoch(0, 1);
}

void LRScheduler::set_learning_rates(const std::vector<double>& learning_rates) {
    for (std::size_t i = 0; i < learning_rates.size(); ++i) optimizer_->groups_[i].lr = learning_rates[i];
}

void LRScheduler::check_argument(bool is_valid, std::string_view setting, std::string_view requirement,
                                 double value) const {
    if (!is_valid) fail(name_, setting, " must be ", requirement, ", not ", value);
}

void LRScheduler::check_non_negative(std::string_view setting, double value) const {
    check_argument(value >= 0 && std::isfinite(value), setting, "finite and at least 0", value);
}

const LRScheduler::Curve& LRScheduler::find_curve(Index epoch) const {
    return *std::find_if(curves_.rbegin(), curves_.rend(), [&](const Curve& curve) { return curve.start <= epoch; });
}

void LRScheduler::set_epoch(Index epoch, double previous_factor) {
    const Curve& curve = find_curve(epoch);
    const double factor = curve.factor(epoch - curve.start);
    check_non_negative("the learning rate factor", factor);
    update_momentum(epoch);
    epoch_ = epoch;
    if (factor == previous_factor && previous_factor != 0) return;
    for (ParamGroup& group : optimizer_->groups_) {
        const double amplitude =
            previous_factor == 0 ? group.initial_lr - curve.min_lr : (group.lr - curve.min_lr) / previous_factor;
        group.lr = std::max(curve.min_lr + amplitude * factor, 0.0);
    }
}

void LRScheduler::update_momentum(Index epoch) {
    const Curve& curve = find_curve(epoch);
    if (!curve.momentum) return;
    const double momentum = curve.momentum(epoch - curve.start);
    for (std::size_t i = 0; i < optimizer_->groups_.size(); ++i) optimizer_->set_param_group(i, {.momentum = momentum});
}

SequentialLR::Stage::Stage(const LRScheduler& scheduler)
    : optimizer_(scheduler.optimizer_), curves_(scheduler.curves_) {
    if (scheduler.needs_metric()) fail("SequentialLR", scheduler.name_, " requires a metric, so it cannot be a stage");
}

SequentialLR::SequentialLR(Optimizer& optimizer, const std::vector<Stage>& schedulers,
                           const std::vector<Index>& milestones)
    : LRScheduler("SequentialLR", optimizer) {
    if (schedulers.size() != milestones.size() + 1) {
        fail(name_, "schedulers must have one more entry than milestones, but their sizes are ", schedulers.size(),
             " and ", milestones.size());
    }
    Index start = 0;
    for (std::size_t i = 0; i < schedulers.size(); ++i) {
        if (schedulers[i].optimizer_ != &optimizer) fail(name_, "schedulers[", i, "] belongs to another optimizer");
        if (i > 0 && milestones[i - 1] < start)
            fail(name_, "milestones must be non-negative and in ascending order, but milestones[", i - 1, "] is ",
                 milestones[i - 1]);
        if (i > 0) start = milestones[i - 1];
        for (Curve curve : schedulers[i].curves_) {
            curve.start += start;
            curves_.push_back(std::move(curve));
        }
    }
    set_epoch(0, 0);
}

}  // namespace xg::optim
