#pragma once

#include <xgrad/optim/scheduler.hpp>

namespace xg::optim {

/// Whether a lower metric is better, or a higher one.
enum class Mode : std::uint8_t { min, max };
/// Whether `threshold` is relative to the best metric, or absolute.
enum class ThresholdMode : std::uint8_t { rel, abs };

struct ReduceLROnPlateauOptions {
    /// The default is `Mode::min`, which `fit` assumes only for a metric that it knows to be a loss.
    std::optional<Mode> mode{};
    double factor = 0.1;
    /// The number of consecutive epochs without improvement to tolerate. One more reduces the learning rate.
    Index patience = 10;
    /// An improvement must be greater than this.
    double threshold = 1e-4;
    ThresholdMode threshold_mode = ThresholdMode::rel;
    /// The number of epochs after a reduction that don't count toward `patience`.
    Index cooldown = 0;
    double min_lr = 0;
    /// A reduction of at most this size is skipped.
    double eps = 1e-8;
};

/// Multiplies the learning rate by `factor` when a metric stops improving.
class ReduceLROnPlateau : public LRScheduler {
public:
    explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});

    /// Takes this epoch's metric, such as the validation loss. A NaN is no improvement.
    void step(double metric);
    /// Always throws, since this scheduler requires a metric.
    void step() override;
    bool needs_metric() const override { return true; }
    /// Empty if the options did not set it.
    std::optional<Mode> get_mode() const { return options_.mode; }

    State state() const override;
    void load_state(const State& state) override;

private:
    bool is_improvement(double metric) const;

    ReduceLROnPlateauOptions options_;
    double best_;
    Index bad_epoch_count_ = 0;
    Index cooldown_left_ = 0;
};

}  // namespace xg::optim
