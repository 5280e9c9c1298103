// Builds a recipe's optimizer, learning rate schedule and checkpoint options, and calls `fit`.
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/optim/adagrad.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/clipping.hpp>
#include <xgrad/optim/rmsprop.hpp>
#include <xgrad/optim/schedules.hpp>
#include <xgrad/optim/sgd.hpp>
#include <xgrad/tabular/model/training.hpp>
#include <xgrad/tabular/model/windows.hpp>
#include <xgrad/train/progress_bar.hpp>
#include <xgrad/train/training_loop.hpp>

#include <zlib.h>

#include <numbers>

namespace xg::detail {
namespace {

using train::History;
using train::OptimizerKind;
using train::Progress;
using train::Recipe;
using train::ScheduleKind;
using train::Table;
using train::TrainOptions;

std::unique_ptr<optim::Optimizer> make_optimizer(const Recipe& recipe, const std::vector<Variable>& parameters) {
    const double lr = *recipe.lr;
    const double momentum = *recipe.momentum;
    const double decay = *recipe.weight_decay;
    // A low beta2 keeps a high learning rate stable.
    constexpr std::array betas{0.9, 0.98};
    using namespace optim;
    switch (recipe.optimizer) {
        case OptimizerKind::adamw:
            return std::make_unique<AdamW>(parameters, AdamWOptions{.lr = lr, .betas = betas, .weight_decay = decay});
        case OptimizerKind::adam:
            return std::make_unique<Adam>(parameters, AdamOptions{.lr = lr, .betas = betas, .weight_decay = decay});
        case OptimizerKind::sgd:
            return std::make_unique<SGD>(parameters, SGDOptions{.lr = lr, .momentum = momentum, .weight_decay = decay});
        case OptimizerKind::rmsprop:
            return std::make_unique<RMSprop>(parameters,
                                             RMSpropOptions{.lr = lr, .weight_decay = decay, .momentum = momentum});
        case OptimizerKind::adagrad:
            break;
    }
    return std::make_unique<Adagrad>(parameters, AdagradOptions{.lr = lr, .weight_decay = decay});
}

/// Returns the learning rate as a fraction of its peak. `progress` is the fraction of steps completed.
double get_lr_factor(ScheduleKind schedule, double progress) {
    constexpr double warmup_fraction = 0.1;
    if (schedule == ScheduleKind::triangle)
        return std::min(progress / warmup_fraction, (1 - progress) / (1 - warmup_fraction));
    return schedule == ScheduleKind::cosine ? (1 + std::cos(std::numbers::pi * progress)) / 2 : 1;
}

train::Checkpoints make_checkpoint_options(const Table& table, const Recipe& recipe, const TrainOptions& options) {
    if (options.checkpoint.empty()) return {};
    const Elements<float> values(table.values);
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(float));
    std::map<std::string, std::string> tags = make_checkpoint_tags(recipe);
    // This key is stored in checkpoints, and must not change.
    tags["the data's checksum"] = std::to_string(checksum);
    return {.path = options.checkpoint,
            .every_steps = 1,
            .resume = options.resume,
            .min_seconds = options.checkpoint_seconds,
            .tags = std::move(tags)};
}

std::string format_latest_losses(const History& history) {
    std::string text = format_text("loss {:.4g}", history["loss"].back());
    if (history.series.contains("val_loss")) text += format_text("  validation {:.4g}", history["val_loss"].back());
    return text;
}

/// Returns the dataset for `row_count` rows from `first_row`: the rows, or the start indices of their windows.
Tensor make_examples(const Table& table, Index first_row, Index row_count, Index window) {
    return window == 1 ? narrow(table.values, 0, first_row, row_count)
                       : arange(first_row, first_row + row_count - window + 1);
}

}  // namespace

History fit_network(TableNetwork& network, const Table& table, const Recipe& recipe, const TrainOptions& options) {
    const Index window = recipe.window;
    const Index validation_row_count = table.size() - table.training_rows;
    const Index step_count = *recipe.epochs * (1 + (table.get_file_training_row_count() - window) / *recipe.batch_size);
    const std::unique_ptr<optim::Optimizer> optimizer = make_optimizer(recipe, network.parameters());
    optim::LambdaLR schedule(*optimizer, [&](Index step) {
        const double midpoint = static_cast<double>(std::min(step, step_count - 1)) + 0.5;
        return get_lr_factor(recipe.schedule, midpoint / static_cast<double>(step_count));
    });

    train::FitOptions fit_options{.epochs = *recipe.epochs,
                                  .batch_size = *recipe.batch_size,
                                  .early_stopping = {.patience = recipe.patience},
                                  .schedule = {&schedule, train::Every::step},
                                  .checkpoints = make_checkpoint_options(table, recipe, options),
                                  .stop_on_interrupt = options.stop_on_interrupt,
                                  .log = nullptr,
                                  .ranks = options.ranks};
    if (validation_row_count >= window)
        fit_options.validation = make_examples(table, table.training_rows, validation_row_count, window);
    if (recipe.clip > 0)
        fit_options.before_update = [&](Gradients& gradients) { optim::clip_grad_norm(gradients, recipe.clip); };

    std::optional<train::ProgressBar> bar;
    Index reported_step_count = 0;
    if (options.log != nullptr) {
        fit_options.on_step = [&](const Progress& progress) {
            if (!bar && progress.history.steps > 1)
                std::fputs(format_text("resuming after step {}\n", progress.history.steps - 1).c_str(), options.log);
            if (!bar) bar.emplace("steps", step_count, options.log);
            bar->advance(progress.history.steps - std::exchange(reported_step_count, progress.history.steps));
        };
        fit_options.on_epoch = [&](const Progress& progress) {
            if (bar)
                bar->set_status(format_text("epoch {}  {}", progress.epoch, format_latest_losses(progress.history)));
        };
    }

    const FeatureMap feature_map(table.schema);
    const float outlier_cutoff = get_outlier_cutoff(table, recipe);
    const FeatureMap::ScanResult scan_result =
        feature_map.scan(table.mapped ? table.mapped->extremes : table.values, outlier_cutoff);
    const bool has_missing = !scan_result.is_identity || scan_result.has_extreme_values;
    const Tensor series = window == 1 ? Tensor() : copy_to_device_if_fits(table.values, options.device)[0];
    const auto loss = [&](const Tensor& batch) {
        const Tensor values = batch.dtype() == i64 ? gather_windows(series, batch, window)
                              : window > 1         ? reshape(batch, {-1, table.schema.size()})
                                                   : batch;
        Tensor inputs = scan_result.is_identity ? values : feature_map.expand(values);
        if (inputs.device() != options.device) inputs = inputs.to(options.device);
        if (scan_result.has_extreme_values) inputs = where(abs(inputs) > outlier_cutoff, NAN, inputs);
        return network.loss(window == 1 ? inputs : reshape(inputs, {batch.size(0), -1}), has_missing);
    };
    const train::Dataset examples =
        table.mapped ? table.mapped->examples : make_examples(table, 0, table.training_rows, window);
    return run_training_loop(network, *optimizer, examples, loss, fit_options).history;
}

}  // namespace xg::detail
