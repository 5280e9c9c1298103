#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/train/monitor.hpp>

#include <algorithm>

namespace xg::detail {
namespace {

constexpr std::string_view minimized_words[] = {"loss", "error", "distance", "mse", "rmse", "mae", "nll", "perplexity"};
constexpr std::string_view maximized_words[] = {"accuracy", "acc", "auc", "f1", "precision", "recall", "r2"};
constexpr std::string_view negating_words[] = {"neg", "negative", "negated", "minus", "inv", "inverse", "1"};

/// Splits `name` into lowercase runs of ASCII letters and digits.
std::vector<std::string> split_metric_name(const std::string& name) {
    std::vector<std::string> words(1);
    for (const char c : name) {
        const char lowercase = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
        if ((lowercase >= 'a' && lowercase <= 'z') || (c >= '0' && c <= '9')) {
            words.back() += lowercase;
        } else {
            if (c == '-' && words.back().empty()) words.back() = "minus";  // as in "-loss"
            words.emplace_back();
        }
    }
    return words;
}

std::optional<bool> infer_maximize(const std::string& name) {
    const std::vector<std::string> words = split_metric_name(name);
    if (std::ranges::find_first_of(words, negating_words) != words.end()) return {};
    if (std::ranges::contains(minimized_words, words.back())) return false;
    if (std::ranges::contains(maximized_words, words.back())) return true;
    return {};
}

}  // namespace

bool resolve_maximize(const std::string& monitor, const train::FitOptions& options) {
    const auto* const plateau = dynamic_cast<optim::ReduceLROnPlateau*>(options.schedule.scheduler);
    const std::optional<optim::Mode> mode = plateau != nullptr ? plateau->get_mode() : std::nullopt;
    const bool has_early_stopping = options.early_stopping.patience > 0;
    std::optional<bool> maximize = options.early_stopping.maximize;
    if (!maximize) maximize = mode ? std::optional(*mode == optim::Mode::max) : infer_maximize(monitor);

    if (!maximize && has_early_stopping) {
        fail("fit", "the monitored series '", monitor,
             "' has no known direction; set early_stopping.maximize to true if higher is better, or else to false");
    }
    if (plateau != nullptr && !maximize) {
        fail("fit", "the monitored series '", monitor,
             "' has no known direction; set the mode of ReduceLROnPlateau to Mode::min or Mode::max");
    }
    if (plateau != nullptr && (has_early_stopping || !mode) && maximize != (mode == optim::Mode::max)) {
        fail("fit", "the monitored series '", monitor, "' is ", maximize == true ? "maximized" : "minimized",
             ", so the mode of ReduceLROnPlateau must be ", maximize == true ? "Mode::max" : "Mode::min");
    }
    return (has_early_stopping ? maximize : options.early_stopping.maximize).value_or(false);
}

}  // namespace xg::detail
