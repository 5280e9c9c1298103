#pragma once

#include <xgrad/autodiff/runtime/precision.hpp>
#include <xgrad/nn/module.hpp>
#include <xgrad/optim/optimizer.hpp>
#include <xgrad/train/distributed/ranks.hpp>
#include <xgrad/train/history.hpp>
#include <xgrad/train/measure.hpp>

#include <cstdio>
#include <optional>

namespace xg::optim {
class LRScheduler;
}  // namespace xg::optim

namespace xg::train {

/// A metric function, and the name of its series in the history.
struct Metric {
    std::string name;
    Measure measure;
};

/// The interval at which a scheduler is stepped.
enum class Every : std::uint8_t { epoch, step };

/// The learning rate scheduler of a run.
struct Schedule {
    optim::LRScheduler* scheduler = nullptr;
    /// When `scheduler` is stepped. ReduceLROnPlateau requires `epoch`, and receives the monitored value.
    Every every = Every::epoch;
};

/// Stops training when the monitored value no longer improves.
struct EarlyStopping {
    /// Stops after this many consecutive epochs without improvement. Zero disables early stopping.
    Index patience = 0;
    /// The monitored value must improve on the best one by more than this.
    double min_delta = 0;
    /// Whether higher values are better, as for accuracy. The default follows from the monitored series' name, such as
    /// "val_loss" or "val_accuracy"; `fit` throws if it does not know the name.
    std::optional<bool> maximize{};
    /// Restores the best epoch's weights at the end, even if training did not stop early.
    bool restore_best = true;
};

/// Where and how often a run saves the state that resuming requires.
struct Checkpoints {
    /// A safetensors file, which each save replaces atomically. An empty path disables checkpoints.
    std::filesystem::path path{};
    /// The number of steps between saves. Zero saves after each epoch. A run also saves when it stops.
    Index every_steps = 0;
    /// Resumes from the file if it exists, with results bitwise identical to an uninterrupted run. If false, training
    /// starts from scratch and replaces the file. `fit` throws if the file is from a run with other data or settings.
    bool resume = true;
    /// The minimum time since the previous save or the start of the run. The final save ignores it.
    double min_seconds = 0;
    /// Additional key-value pairs that must match for a run to resume from the file, such as the name of the loss.
    std::map<std::string, std::string> tags{};
};

/// The argument of the `on_step` and `on_epoch` callbacks.
struct Progress {
    /// The current or just finished epoch, counting from 1.
    Index epoch;
    /// The loss of that step or epoch.
    double loss;
    const History& history;
    /// Set it to true to stop training.
    bool stop = false;
};

/// Options of `fit`.
struct FitOptions {
    Index epochs = 10;
    Index batch_size = 32;
    bool shuffle = true;
    /// Drops the last batch if it is incomplete.
    bool drop_last = false;
    /// Transforms the first tensor of each training batch.
    std::function<Tensor(const Tensor&)> augment{};

    /// The data on which the loss and the metrics are evaluated after each epoch, in eval mode.
    Dataset validation{};
    /// Without validation data, metrics are evaluated on the training data.
    std::vector<Metric> metrics{};
    /// The series that early stopping and ReduceLROnPlateau monitor. The default is "val_loss" with validation data,
    /// and otherwise "loss".
    std::string monitor{};
    EarlyStopping early_stopping{};
    Schedule schedule{};
    Checkpoints checkpoints{};

    /// Hooks inside the compiled step, before and after the optimizer's update, for clipping gradients and constraining
    /// weights.
    std::function<void(Gradients&)> before_update{};
    std::function<void()> after_update{};
    /// Called after each step, and after each epoch's validation.
    std::function<void(Progress&)> on_step{};
    std::function<void(Progress&)> on_epoch{};

    /// Makes SIGINT (Ctrl-C) stop training after the current step.
    bool stop_on_interrupt = false;
    /// Lets the loss use trainable Variables and dropout layers that are not the model's, like `nn::AllowUnlisted`.
    bool allow_unlisted = false;
    bool compile = true;
    /// The matmul precision of the training steps. The default is the calling thread's.
    std::optional<Precision> precision{};
    /// Shows a progress bar per epoch, and logs the reason for stopping. Divergence is logged even if this is false.
    bool progress = true;
    /// The stream for progress and log messages. Null disables them, and makes a non-finite loss or parameter throw.
    std::FILE* log = stderr;
    /// The process group that shards each batch, such as `mpi_world()`. Every rank must have the same data and options.
    /// Rank 0 provides the initial weights, and is the only rank that logs and writes files. An exception on any rank
    /// aborts the job.
    Ranks ranks{};
};

/// Trains `model` with `optimizer` to minimize `loss` on batches of `data`. If the model is on the GPU, the data is
/// copied there: all at once if it fits, and otherwise per batch.
///
///     fit(model, adam, {x, y}, [&](const Tensor& x, const Tensor& y) { return nn::mse_loss(model(x), y); });
///
/// A non-finite loss, parameter or buffer stops training with `Stop::diverged`, and restores the model and the
/// optimizer to a recent finite state. If `options.log` is null, a non-finite loss or parameter then throws. The
/// model's training or eval mode is restored on return.
History fit(nn::Module& model, optim::Optimizer& optimizer, const Dataset& data, const Measure& loss,
            const FitOptions& options = {});

}  // namespace xg::train
