// The resumable state of `fit`, and its checkpoint format.
#pragma once

#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/train/fit.hpp>

#include <set>

namespace xg::detail {

/// The caller's objects that training modifies.
struct TrainingObjects {
    State state() const;
    void load_state(const State& state) const;

    nn::Module& model;
    optim::Optimizer& optimizer;
    optim::LRScheduler* scheduler;
};

/// The progress and running totals of the current epoch.
struct EpochAccumulator {
    double get_mean_loss() const { return loss_sum / static_cast<double>(row_count); }

    /// The generator state that determines the epoch's shuffle.
    Tensor shuffle{};
    Index batch_count = 0;
    Index row_count = 0;
    /// The sum of the batch losses, each weighted by its row count.
    double loss_sum = 0;
    /// The learning rate of the latest step.
    double lr = 0;
};

struct FitState {
    train::History history{};
    EpochAccumulator epoch{};
    /// The model's state after `history.best_epoch`.
    State best{};
};

/// Serializes `objects`, `fit` and this thread's default generator as named tensors.
State snapshot_fit(const TrainingObjects& objects, const FitState& fit);
/// The inverse of `snapshot_fit`. `series` are the expected names in the history.
FitState restore_fit(const State& saved, const std::set<std::string>& series, const TrainingObjects& objects);

/// The metadata key of the optimizer's group settings at the start of a run.
inline constexpr const char* param_groups_key = "param_groups";
/// Formats the group settings in an optimizer's state. Of the learning rates, it has only the initial ones.
std::string format_param_groups(const State& optimizer_state);

/// Writes a checkpoint. A run must have the same `settings` to resume from it.
void save_fit(const std::filesystem::path& path, const io::Metadata& settings, const TrainingObjects& objects,
              const FitState& fit);
/// Reads a checkpoint, and restores `objects` and this thread's default generator. If it throws, neither changes.
/// `settings` receives the hyperparameters with which the saved run started.
FitState load_fit(const std::filesystem::path& path, io::Metadata& settings, const std::set<std::string>& series,
                  const TrainingObjects& objects);

}  // namespace xg::detail
