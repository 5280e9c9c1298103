// An autoencoder of a table's rows, with its schema and threshold. The xgrad command trains and runs it.
#pragma once

#include <xgrad/tabular/loading/table.hpp>
#include <xgrad/tabular/model/recipe.hpp>
#include <xgrad/train/distributed/ranks.hpp>
#include <xgrad/train/history.hpp>

#include <cstdio>

namespace xg::train {

/// Runtime options of `TableModel::train`. None affects the model, except through the device's rounding.
struct TrainOptions {
    /// The checkpoint file, written every `checkpoint_seconds` and when training stops. Empty disables checkpoints.
    std::filesystem::path checkpoint{};
    double checkpoint_seconds = 5;
    /// Resumes from the checkpoint if it exists. The result equals that of an uninterrupted run.
    bool resume = false;
    /// Stops training on SIGINT, with `Stop::interrupted` in the history.
    bool stop_on_interrupt = false;
    /// The stream for progress messages. Null disables them.
    std::FILE* log = stderr;
    /// The training device. Inference runs on the CPU.
    Device device = cpu;
    /// The data-parallel process group, as in FitOptions. Every rank returns the model.
    Ranks ranks{};
};

/// Immutable and thread-safe. Copies share the weights.
class TableModel {
public:
    class Worker;

    /// Throws if training diverges.
    static TableModel train(const Table& table, const Recipe& recipe = {}, const TrainOptions& options = {});
    static TableModel load(const std::filesystem::path& path);
    /// Writes one safetensors file atomically.
    void save(const std::filesystem::path& path) const;

    const Schema& schema() const;
    const Recipe& recipe() const;
    /// The "loss" and "val_loss" of each epoch, and the reason that training stopped.
    const History& history() const;
    Index parameter_count() const;
    /// The row count of the training file.
    Index rows_seen() const;

    /// A row is an outlier if its score is above this.
    float threshold() const;
    /// Returns the score that the fraction `contamination` of the training file's rows exceeded.
    float threshold(double contamination) const;

    /// Creates a worker. Each thread needs its own.
    Worker worker() const;

    struct Impl;

private:
    explicit TableModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

    std::shared_ptr<const Impl> impl_;
};

/// Runs inference on the calling thread. `values` has shape (rows, columns), scaled by the Schema, and `latents` has
/// shape (rows, latent).
///
/// With `recipe.window == 1`, each row's results are independent of the other rows. Otherwise `values` is a series of
/// at least `window` rows, and a row's results depend on up to `window - 1` rows on either side. If `first_row` is set,
/// results start at that row, and the size of the output span determines their count.
class TableModel::Worker {
public:
    explicit Worker(std::shared_ptr<const Impl> model);
    Worker(Worker&& other) noexcept;
    Worker& operator=(Worker&& other) noexcept;
    ~Worker();

    /// Unless it is empty, `contributions` (rows, columns) receives each column's term of the score.
    void score(std::span<const float> values, std::span<float> scores, std::span<float> contributions = {},
               std::optional<Index> first_row = {});
    /// In a series, a row gets the latent vector of the window that ends at it, or of the first window if there is
    /// none.
    void encode(std::span<const float> values, std::span<float> latents, std::optional<Index> first_row = {});
    /// Throws if `recipe.window > 1`.
    void decode(std::span<const float> latents, std::span<float> values);
    /// Missing values are imputed.
    void reconstruct(std::span<const float> values, std::span<float> reconstructed,
                     std::optional<Index> first_row = {});

private:
    class BlockRunner;
    std::unique_ptr<BlockRunner> runner_;
};

/// Multithreaded inference on `values` (rows, columns). The results have shapes (rows), (rows, latent) and (rows,
/// columns).
Tensor scores(const TableModel& model, const Tensor& values);
Tensor codes(const TableModel& model, const Tensor& values);
Tensor reconstructions(const TableModel& model, const Tensor& values);
/// Returns the mean squared reconstruction error over the non-missing values, in scaled units. A wrong category counts
/// as 1.
double reconstruction_error(const TableModel& model, const Tensor& values);

}  // namespace xg::train
