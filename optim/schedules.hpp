// Schedulers that depend only on the epoch. Each constructor sets the learning rates of epoch 0.
#pragma once

#include <xgrad/optim/scheduler.hpp>

namespace xg::optim {

/// Multiplies the initial learning rate by `lr_lambda(epoch)`, which must be a pure function.
class LambdaLR : public LRScheduler {
public:
    LambdaLR(Optimizer& optimizer, std::function<double(Index)> lr_lambda);
};

struct StepLROptions {
    double gamma = 0.1;
};

/// Multiplies the learning rate by `gamma` every `step_size` epochs.
class StepLR : public LRScheduler {
public:
    StepLR(Optimizer& optimizer, Index step_size, const StepLROptions& options = {});
};

/// Multiplies the learning rate by `gamma` at each epoch in `milestones`.
class MultiStepLR : public LRScheduler {
public:
    MultiStepLR(Optimizer& optimizer, const std::vector<Index>& milestones, const StepLROptions& options = {});
};

/// Multiplies the learning rate by `gamma` every epoch.
class ExponentialLR : public LRScheduler {
public:
    ExponentialLR(Optimizer& optimizer, double gamma);
};

struct LinearLROptions {
    double start_factor = 1.0 / 3;
    double end_factor = 1;
    Index total_iters = 5;
};

/// Linear warm-up: the learning rate factor goes from `start_factor` to `end_factor` in `total_iters` epochs, and then
/// stays constant.
class LinearLR : public LRScheduler {
public:
    explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

struct CosineAnnealingLROptions {
    double eta_min = 0;
};

/// Cosine annealing from the initial learning rate to `eta_min` at epoch `t_max`, after which the rate rises again.
class CosineAnnealingLR : public LRScheduler {
public:
    CosineAnnealingLR(Optimizer& optimizer, Index t_max, const CosineAnnealingLROptions& options = {});
};

/// The interpolation between two values: half a cosine period, or linear.
enum class Anneal : std::uint8_t { cos, linear };

struct OneCycleLROptions {
    /// The fraction of the steps during which the learning rate increases.
    double pct_start = 0.3;
    Anneal anneal_strategy = Anneal::cos;
    /// Cycles the momentum between `max_momentum` and `base_momentum`, inversely to the learning rate.
    bool cycle_momentum = true;
    double base_momentum = 0.85;
    double max_momentum = 0.95;
    /// The initial learning rate is `max_lr / div_factor`, and the final one is the initial one / `final_div_factor`.
    double div_factor = 25;
    double final_div_factor = 1e4;
    /// Returns to the initial learning rate symmetrically, and then anneals to the final one.
    bool three_phase = false;
};

/// Increases the learning rate to `max_lr` and then anneals it far below its initial value, over `total_steps` batches.
/// It then stays constant.
class OneCycleLR : public LRScheduler {
public:
    OneCycleLR(Optimizer& optimizer, double max_lr, Index total_steps, const OneCycleLROptions& options = {})
        : OneCycleLR(optimizer, std::vector(optimizer.param_groups().size(), max_lr), total_steps, options) {}
    /// Takes one `max_lr` per parameter group.
    OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lr, Index total_steps,
               const OneCycleLROptions& options = {});
};

}  // namespace xg::optim
