#pragma once

#include <xgrad/autodiff/ir/dtype.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace xg::train {

/// The reason that `fit` returned.
enum class Stop : std::uint8_t { finished, early, requested, interrupted, diverged };

/// The per-epoch metrics and the outcome of `fit`.
struct History {
    /// The number of epochs that were finished.
    Index epochs() const { return series.empty() ? 0 : std::ssize(series.begin()->second); }
    /// Returns the series `name`, or throws an error that lists the available names.
    const std::vector<double>& operator[](const std::string& name) const;
    /// Plots the series `names` against the epoch in an SVG file. The default is the training and validation losses.
    void plot(const std::filesystem::path& path, std::vector<std::string> names = {}) const;

    /// One value per epoch for "loss", "lr" and each metric. Series from validation data have the prefix "val_".
    std::map<std::string, std::vector<double>> series{};
    Index steps = 0;
    /// Under early stopping, the best epoch, counting from 1. Otherwise 0.
    Index best_epoch = 0;
    Stop stop = Stop::finished;
    /// A description of `stop`. It is empty for `Stop::finished`.
    std::string message{};
};

}  // namespace xg::train
