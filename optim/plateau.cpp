#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/optim/state_reader.hpp>

#include <cmath>

namespace xg::optim {

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : LRScheduler("ReduceLROnPlateau", optimizer),
      options_(options),
      best_(options.mode == Mode::max ? -HUGE_VAL : HUGE_VAL) {
    check_argument(options.factor >= 0 && options.factor < 1, "factor", "in [0, 1)", options.factor);
    check_non_negative("patience", static_cast<double>(options.patience));
    check_non_negative("threshold", options.threshold);
    check_non_negative("cooldown", static_cast<double>(options.cooldown));
    check_non_negative("min_lr", options.min_lr);
    check_non_negative("eps", options.eps);
    set_curve({[](Index /*epoch*/) { return 1.0; }});
}

void ReduceLROnPlateau::step(double metric) {
    LRScheduler::step();
    if (is_improvement(metric)) {
        best_ = metric;
        bad_epoch_count_ = 0;
    } else {
        ++bad_epoch_count_;
    }
    if (cooldown_left_ > 0) {
        --cooldown_left_;
        bad_epoch_count_ = 0;
    }
    if (bad_epoch_count_ <= options_.patience) return;

    std::vector<double> learning_rates = get_last_lr();
    for (double& lr : learning_rates) {
        const double reduced_lr = std::max(lr * options_.factor, options_.min_lr);
        if (lr - reduced_lr > options_.eps) lr = reduced_lr;
    }
    set_learning_rates(learning_rates);
    cooldown_left_ = options_.cooldown;
    bad_epoch_count_ = 0;
}

void ReduceLROnPlateau::step() {
    detail::fail("ReduceLROnPlateau", "step requires a metric, such as the validation loss");
}

bool ReduceLROnPlateau::is_improvement(double metric) const {
    const double improvement = options_.mode == Mode::max ? metric - best_ : best_ - metric;
    const bool is_relative = options_.threshold_mode == ThresholdMode::rel && std::isfinite(best_);
    return improvement > options_.threshold * (is_relative ? std::abs(best_) : 1);
}

State ReduceLROnPlateau::state() const {
    State state = LRScheduler::state();
    state["best"] = tensor(best_);
    state["num_bad_epochs"] = tensor(bad_epoch_count_);
    state["cooldown_counter"] = tensor(cooldown_left_);
    return state;
}

void ReduceLROnPlateau::load_state(const State& state) {
    StateReader reader("ReduceLROnPlateau", state);
    const double best = reader.read_number("best");
    if (std::isnan(best)) detail::fail("load_state", "'best' is NaN");
    const Index bad_epoch_count = reader.read_count("num_bad_epochs");
    const Index cooldown_left = reader.read_count("cooldown_counter");
    LRScheduler::load_state(reader.get_unread_entries());
    best_ = best;
    bad_epoch_count_ = bad_epoch_count;
    cooldown_left_ = cooldown_left;
}

}  // namespace xg::optim
