// `fit` without the exception for unreported divergence, for callers that report it themselves.
#pragma once

#include <xgrad/train/fit.hpp>

namespace xg::detail {

struct FitResult {
    train::History history;
    /// Whether rank 0 has a log, which reports divergence.
    bool has_log = false;
    /// Whether the run diverged in a buffer while its loss and parameters were finite.
    bool has_diverged_buffer = false;
};

FitResult run_training_loop(nn::Module& model, optim::Optimizer& optimizer, const train::Dataset& data,
                            const train::Measure& loss, const train::FitOptions& options);

}  // namespace xg::detail
