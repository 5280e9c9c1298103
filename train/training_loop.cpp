#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/io/file/atomic_file.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/train/finite_check.hpp>
#include <xgrad/train/fit_state.hpp>
#include <xgrad/train/fit_task.hpp>
#include <xgrad/train/interrupt.hpp>
#include <xgrad/train/progress_bar.hpp>
#include <xgrad/train/training_loop.hpp>

#include <chrono>
#include <cmath>
#include <optional>

namespace xg::train {
namespace {

using Clock = std::chrono::steady_clock;

/// A saved state forces the next update to copy the weights, so the fallback state is refreshed only at this interval.
constexpr Index steps_per_fallback = 100;
/// Each progress bar update reads the clock, so steps are reported in about this many groups per epoch.
constexpr Index progress_updates_per_epoch = 100;

/// The state and control flow of one `fit` call.
class TrainingLoop {
public:
    TrainingLoop(const detail::TrainingObjects& objects, const Dataset& data, const Measure& loss,
                 const FitOptions& options)
        : options_(options), objects_(objects), task_(objects, data, loss, options) {
        if (options.stop_on_interrupt) interrupt_.emplace();
    }

    detail::FitResult run() {
        if (is_parallel()) task_.check_ranks_agree();
        if (ranks_.rank() == 0) resume_or_start();
        if (is_parallel())
            state_ = detail::restore_fit(ranks_.broadcast(snapshot_fit(objects_, state_)), task_.series(), objects_);
        fallback_ = {objects_.state(), history_.steps};
        while (!is_stopped_ && history_.epochs() < options_.epochs) {
            if (should_stop_early()) {
                stop(Stop::early, format_text("{} has not improved for {} epochs", task_.monitor(),
                                              history_.epochs() - history_.best_epoch));
            } else {
                run_epoch();
            }
        }
        finalize();
        // The collective call is also a barrier: no rank returns before the checkpoint is written.
        return {history_, ranks_.any(log_ != nullptr ? 1 : 0) != 0, has_diverged_buffer_};
    }

private:
    /// Flags that any rank can raise for all ranks.
    enum Request : std::uint8_t { stop_requested = 1, interrupt_received = 2, save_due = 4 };

    bool is_parallel() const { return ranks_.size() > 1; }

    void resume_or_start() {
        const std::filesystem::path& path = options_.checkpoints.path;
        if (path.empty()) return;
        checkpoint_settings_ = task_.get_checkpoint_settings();
        if (options_.checkpoints.resume && std::filesystem::exists(path)) {
            state_ = detail::load_fit(path, checkpoint_settings_, task_.series(), objects_);
            saved_position_ = get_position();
            if (options_.progress)
                log_message(format_text("resuming from {} after step {}", path.string(), history_.steps));
        }
        // Fails before training if the checkpoint path is not writable.
        const io::AtomicFile writability_check(path, "fit");
    }

    void run_epoch() {
        detail::EpochAccumulator& epoch = state_.epoch;
        if (is_parallel()) {  // a callback may have advanced the generator on one rank only
            const State generator_state{{"generator", default_generator().get_state()}};
            default_generator().set_state(ranks_.broadcast(generator_state).at("generator"));
        }
        if (epoch.batch_count == 0 && options_.shuffle) epoch.shuffle = default_generator().next_draw();
        const Batches batches = task_.make_batches(epoch.shuffle);

        std::optional<ProgressBar> bar;
        if (options_.progress && log_ != nullptr) {
            const auto digit_count = std::to_string(options_.epochs).size();
            bar.emplace(format_text("epoch {:{}}/{}", history_.epochs() + 1, digit_count, options_.epochs),
                        batches.size(), log_);
            bar->advance(epoch.batch_count);
        }
        const Index steps_per_update = 1 + batches.size() / progress_updates_per_epoch;
        while (!is_stopped_ && epoch.batch_count < batches.size()) {
            const Index start = epoch.batch_count;
            while (!is_stopped_ && epoch.batch_count < std::min(start + steps_per_update, batches.size()))
                run_step(batches);
            if (!bar || epoch.row_count == 0) continue;
            bar->set_status(format_text("loss {:.4g}", epoch.get_mean_loss()));
            bar->advance(epoch.batch_count - start);
        }
        // Resynchronizes the weights, which drift if the ranks' instruction sets differ or a layer keeps per-rank
        // statistics.
        if (is_parallel()) objects_.model.load_state(ranks_.broadcast(objects_.model.state()));
        if (is_stopped_ || !record_epoch()) return;
        if (bar) bar->set_status(format_latest_metrics());
        bar.reset();
        finish_epoch();
    }

    void run_step(const Batches& batches) {
        detail::EpochAccumulator& epoch = state_.epoch;
        const Index row_count = batches.get_row_count(epoch.batch_count);
        const double lr = objects_.optimizer.lr();
        std::optional<Fallback> fallback;
        if (epoch.batch_count % steps_per_fallback == 0) {
            // A finite loss says nothing about the buffers. At the start of an epoch they have just been checked.
            if (epoch.batch_count > 0 && finite_check_.has_buffers() && !check_weights_finite()) return;
            fallback = Fallback{objects_.state(), history_.steps};
        }

        const double loss = task_.step(batches, epoch.batch_count);
        if (!std::isfinite(loss))
            return mark_diverged(format_text("the loss of step {} is {}", history_.steps + 1, loss));
        if (fallback) fallback_ = std::move(*fallback);

        ++history_.steps;
        ++epoch.batch_count;
        epoch.row_count += row_count;
        epoch.loss_sum += loss * static_cast<double>(row_count);
        epoch.lr = lr;
        if (objects_.scheduler != nullptr && options_.schedule.every == Every::step) objects_.scheduler->step();

        unsigned requests = invoke_callback(options_.on_step, history_.epochs() + 1, loss);
        if (interrupt_ && interrupt_->interrupted()) requests |= interrupt_received;
        const Index interval = options_.checkpoints.every_steps;
        if (interval > 0 && history_.steps % interval == 0) requests |= get_save_request();
        handle_requests(requests);
    }

    /// Combines the requests of all ranks, so that they stop at the same step.
    void handle_requests(unsigned local_requests) {
        const unsigned requests = ranks_.any(local_requests);
        if ((requests & stop_requested) != 0)
            stop(Stop::requested, format_text("a callback stopped it after step {}", history_.steps));
        if ((requests & interrupt_received) != 0)
            stop(Stop::interrupted, format_text("interrupted after step {}", history_.steps));
        if ((requests & save_due) != 0) save_checkpoint();
    }

    /// Runs validation, and appends the epoch to the history. Returns false if training has diverged.
    bool record_epoch() {
        if (!check_weights_finite()) return false;
        std::map<std::string, double> metrics = task_.validate();
        if (const auto loss = metrics.find("val_loss"); loss != metrics.end() && !std::isfinite(loss->second)) {
            mark_diverged(format_text("the validation loss after step {} is {}", history_.steps, loss->second));
            return false;
        }
        metrics["loss"] = state_.epoch.get_mean_loss();
        metrics["lr"] = state_.epoch.lr;
        for (const auto& [name, value] : metrics) history_.series[name].push_back(value);
        state_.epoch = {};
        return true;
    }

    void finish_epoch() {
        const double monitored = history_[task_.monitor()].back();
        if (options_.early_stopping.patience > 0 && is_new_best(monitored)) {
            history_.best_epoch = history_.epochs();
            if (options_.early_stopping.restore_best) state_.best = objects_.model.state();
        }
        if (auto* const plateau = dynamic_cast<optim::ReduceLROnPlateau*>(objects_.scheduler)) {
            plateau->step(monitored);
        } else if (objects_.scheduler != nullptr && options_.schedule.every == Every::epoch) {
            objects_.scheduler->step();
        }
        const unsigned requests = invoke_callback(options_.on_epoch, history_.epochs(), history_["loss"].back());
        handle_requests(requests | (options_.checkpoints.every_steps == 0 ? get_save_request() : 0U));
    }

    bool is_new_best(double value) const {
        if (history_.best_epoch == 0) return !std::isnan(value);
        const double best = history_[task_.monitor()][static_cast<std::size_t>(history_.best_epoch - 1)];
        return (task_.should_maximize() ? value - best : best - value) > options_.early_stopping.min_delta;
    }

    bool should_stop_early() const {
        const Index patience = options_.early_stopping.patience;
        return patience > 0 && history_.epochs() - history_.best_epoch >= patience;
    }

    void finalize() {
        // Saves before restoring the best weights, so that training resumes from the latest ones.
        save_checkpoint();
        if (history_.stop == Stop::diverged) {
            objects_.load_state(fallback_.state);
            if (state_.best.empty())
                history_.message += format_text("; back to the weights of step {}", fallback_.steps);
        }
        if (!state_.best.empty()) {
            objects_.model.load_state(state_.best);
            if (is_stopped_) history_.message += format_text("; back to the weights of epoch {}", history_.best_epoch);
        }
        if (is_stopped_ && (options_.progress || history_.stop == Stop::diverged)) log_message(history_.message);
    }

    bool writes_checkpoints() const { return ranks_.rank() == 0 && !options_.checkpoints.path.empty(); }

    unsigned get_save_request() const {
        if (!writes_checkpoints()) return 0;
        const std::chrono::duration<double> elapsed = Clock::now() - last_save_time_;
        return elapsed.count() >= options_.checkpoints.min_seconds ? unsigned{save_due} : 0;
    }

    /// Every rank checks the weights, so that all detect divergence at the same step.
    void save_checkpoint() {
        if (!check_weights_finite() || !writes_checkpoints() || saved_position_ == get_position()) return;
        detail::save_fit(options_.checkpoints.path, checkpoint_settings_, objects_, state_);
        saved_position_ = get_position();
        last_save_time_ = Clock::now();
    }

    /// Returns false, and marks the run as diverged, if a parameter or a buffer is not finite. A finite loss can have a
    /// non-finite gradient.
    bool check_weights_finite() {
        if (history_.stop == Stop::diverged) return false;
        std::optional<std::string> name = finite_check_.find_parameter();
        if (!name && finite_check_.has_buffers()) {
            name = finite_check_.find_buffer();
            has_diverged_buffer_ = ranks_.any(name ? 1 : 0) != 0;  // a layer may keep per-rank statistics
        }
        if (!name && !has_diverged_buffer_) return true;
        mark_diverged(format_text("{} is not finite after step {}",
                                  name ? '\'' + *name + '\'' : "another rank's buffer", history_.steps));
        return false;
    }

    unsigned invoke_callback(const std::function<void(Progress&)>& callback, Index epoch, double loss) const {
        Progress progress{epoch, loss, history_};
        if (callback) callback(progress);
        return progress.stop ? unsigned{stop_requested} : 0;
    }

    void mark_diverged(const std::string& cause) { stop(Stop::diverged, "training has diverged: " + cause); }

    void stop(Stop reason, std::string message) {
        is_stopped_ = true;
        history_.stop = reason;
        history_.message = std::move(message);
    }

    std::string format_latest_metrics() const {
        std::string text;
        for (const auto& [name, values] : history_.series)
            text += format_text("{}{} {:.4g}", text.empty() ? "" : "  ", name, values.back());
        return text;
    }

    void log_message(const std::string& text) const {
        if (log_ != nullptr) std::fputs(("fit: " + text + '\n').c_str(), log_);
    }

    std::pair<Index, Index> get_position() const { return {history_.epochs(), history_.steps}; }

    /// The latest saved state whose loss was finite.
    struct Fallback {
        State state;
        Index steps = 0;
    };

    const FitOptions& options_;
    const Ranks& ranks_ = options_.ranks;
    std::FILE* log_ = ranks_.rank() == 0 ? options_.log : nullptr;
    detail::TrainingObjects objects_;
    detail::FitTask task_;
    detail::FiniteCheck finite_check_{objects_.model};
    io::Metadata checkpoint_settings_;
    detail::FitState state_;
    History& history_ = state_.history;
    Fallback fallback_;
    std::optional<std::pair<Index, Index>> saved_position_;
    Clock::time_point last_save_time_ = Clock::now();
    std::optional<InterruptGuard> interrupt_;
    bool is_stopped_ = false;
    bool has_diverged_buffer_ = false;
};

}  // namespace
}  // namespace xg::train

xg::detail::FitResult xg::detail::run_training_loop(nn::Module& model, optim::Optimizer& optimizer,
                                                    const train::Dataset& data, const train::Measure& loss,
                                                    const train::FitOptions& options) {
    const Pause no_grad;
    std::optional<nn::AllowUnlisted> allow_unlisted;
    if (options.allow_unlisted) allow_unlisted.emplace();
    const nn::ModeScope mode_scope(model);
    // If the model is already in training mode, submodules that the caller put in eval mode stay in eval mode.
    if (!model.is_training()) model.train();
    try {
        options.ranks.any(0);  // detects a rank that has exited
        return train::TrainingLoop({model, optimizer, options.schedule.scheduler}, data, loss, options).run();
    } catch (const std::exception& error) {
        // Aborts the job, since the other ranks would otherwise block in their next collective call.
        if (options.ranks.size() > 1) options.ranks.abort(error.what());
        throw;
    }
}
