#pragma once

#include <xgrad/train/distributed/data_parallel.hpp>
#include <xgrad/train/fit_state.hpp>

namespace xg::detail {

/// Validates the arguments of `fit`, and runs its training steps and validation. The training loop is in fit.cpp.
class FitTask {
public:
    FitTask(const TrainingObjects& objects, const train::Dataset& data, const train::Measure& loss,
            const train::FitOptions& options);
    FitTask(const FitTask&) = delete;
    FitTask& operator=(const FitTask&) = delete;

    /// An epoch's batches, shuffled by a generator whose state is `shuffle`.
    train::Batches make_batches(const Tensor& shuffle) const;
    /// Runs one training step on batch `index`, and returns the global batch's loss before the update.
    double step(const train::Batches& batches, Index index);
    /// The validation loss and the metrics, by their names in the history.
    std::map<std::string, double> validate() const;

    /// The names of the history's series.
    const std::set<std::string>& series() const { return series_; }
    const std::string& monitor() const { return monitor_; }
    bool should_maximize() const { return should_maximize_; }
    /// The settings that a run must match to resume from this run's checkpoint. Keys and values are part of the file
    /// format. It reads the data, for its checksum.
    io::Metadata get_checkpoint_settings() const;
    /// Throws unless this rank has rank 0's data and options.
    void check_ranks_agree() const;

private:
    using BatchFunction = std::function<Tensor(const RankBatch&)>;

    bool has_validation() const { return options_.validation.tensor_count() > 0; }
    /// The checkpoint settings of version 1.
    io::Metadata get_settings() const;
    void check_options() const;
    void register_metrics();
    BatchFunction compile_if_enabled(BatchFunction function) const;
    Tensor update(const RankBatch& batch);
    std::pair<Tensor, Gradients> compute_loss_and_gradients(const RankBatch& batch);
    Tensor compute_loss_checking_reads(const train::Batch& batch);
    Tensor compute_metrics(const RankBatch& batch) const;

    TrainingObjects objects_;
    Device device_;
    train::Dataset data_;
    train::Dataset validation_;
    const train::Measure& loss_;
    const train::FitOptions& options_;
    std::vector<train::Metric> metrics_;
    std::set<std::string> series_{"loss", "lr"};
    std::string monitor_;
    bool should_maximize_ = false;
    bool has_batch_norm_ = false;
    bool must_check_reads_;
    BatchFunction update_;
    BatchFunction compute_metrics_;
};

}  // namespace xg::detail
