#pragma once

#include <xgrad/optim/optimizer.hpp>

#include <functional>

namespace xg::optim {

/// The base class of learning rate schedulers. The optimizer must outlive its scheduler. Each step scales the current
/// learning rate, so several schedulers on one optimizer multiply.
class LRScheduler {
public:
    LRScheduler(LRScheduler&&) = default;
    LRScheduler& operator=(LRScheduler&&) = default;
    virtual ~LRScheduler() = default;

    /// Advances by one epoch, which is the interval between two calls: a pass over the data, or one batch.
    virtual void step();
    /// Whether `step` requires a metric.
    virtual bool needs_metric() const { return false; }
    /// The number of steps so far.
    Index last_epoch() const { return epoch_; }
    /// The current learning rate of each group.
    std::vector<double> get_last_lr() const;

    /// The epoch, and each group's current and initial learning rate.
    virtual State state() const;
    /// Also sets the optimizer's learning rates. If it throws, nothing changes.
    virtual void load_state(const State& state);

protected:
    /// From epoch `start`, the learning rate is `min_lr + (initial_lr - min_lr) * factor(epoch - start)`.
    struct Curve {
        std::function<double(Index)> factor;
        double min_lr = 0;
        /// If empty, the momentum is not scheduled.
        std::function<double(Index)> momentum{};
        Index start = 0;
    };

    LRScheduler(std::string_view name, Optimizer& optimizer) : name_(name), optimizer_(&optimizer) {}

    /// Sets the schedule, and applies its factor for epoch 0.
    void set_curve(Curve curve);
    /// Sets each group's `lr` without changing its `initial_lr`.
    void set_learning_rates(const std::vector<double>& learning_rates);
    /// Unless `is_valid`, throws "`setting` must be `requirement`, not `value`".
    void check_argument(bool is_valid, std::string_view setting, std::string_view requirement, double value) const;
    void check_non_negative(std::string_view setting, double value) const;

private:
    friend class SequentialLR;

    const Curve& find_curve(Index epoch) const;
    /// Rescales the learning rates from `previous_factor` to the factor of `epoch`. If `previous_factor` is 0, they
    /// restart from `initial_lr`.
    void set_epoch(Index epoch, double previous_factor);
    void update_momentum(Index epoch);

    std::string_view name_;
    Optimizer* optimizer_;
    std::vector<Curve> curves_;
    Index epoch_ = 0;
};

/// Runs schedulers in sequence, such as a warm-up and then a decay. Each starts from the initial learning rates.
class SequentialLR : public LRScheduler {
public:
    /// Copies a scheduler's curves, so that the scheduler may be a temporary.
    class Stage {
    public:
        Stage(const LRScheduler& scheduler);

    private:
        friend class SequentialLR;

        const Optimizer* optimizer_;
        std::vector<Curve> curves_;
    };

    /// `milestones[i]` is the epoch at which `schedulers[i + 1]` starts.
    SequentialLR(Optimizer& optimizer, const std::vector<Stage>& schedulers, const std::vector<Index>& milestones);
};

}  // namespace xg::optim
