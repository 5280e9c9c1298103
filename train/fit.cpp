#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/train/training_loop.hpp>

namespace xg::train {

History fit(nn::Module& model, optim::Optimizer& optimizer, const Dataset& data, const Measure& loss,
            const FitOptions& options) {
    detail::FitResult result = detail::run_training_loop(model, optimizer, data, loss, options);
    if (result.history.stop == Stop::diverged && !result.has_log) {
        if (!result.has_diverged_buffer) detail::fail("fit", result.history.message);
        if (options.ranks.rank() == 0) std::fputs(("fit: " + result.history.message + '\n').c_str(), stderr);
    }
    return std::move(result.history);
}

}  // namespace xg::train
