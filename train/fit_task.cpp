#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/nn/member_check.hpp>
#include <xgrad/nn/normalization.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/train/data/checksum.hpp>
#include <xgrad/train/fit_task.hpp>
#include <xgrad/train/monitor.hpp>

#include <unordered_set>

namespace xg::detail {

using train::Batch;

FitTask::FitTask(const TrainingObjects& objects, const train::Dataset& data, const train::Measure& loss,
                 const train::FitOptions& options)
    : objects_(objects),
      device_(objects.model.device()),
      data_(copy_to_device_if_fits(data, device_)),
      validation_(copy_to_device_if_fits(options.validation, device_)),
      loss_(loss),
      options_(options),
      must_check_reads_(!options.allow_unlisted),
      update_(compile_if_enabled([this](const RankBatch& batch) { return update(batch); })),
      compute_metrics_(compile_if_enabled([this](const RankBatch& batch) { return compute_metrics(batch); })) {
    check_options();
    register_metrics();
    should_maximize_ = resolve_maximize(monitor_, options);
    std::unordered_set<TensorId> model_parameter_ids;
    for (const Variable& parameter : objects.model.parameters()) model_parameter_ids.insert(parameter.id());
    for (const Variable& parameter : objects.optimizer.parameters()) {
        if (model_parameter_ids.contains(parameter.id())) continue;
        fail("fit", "the optimizer has a parameter of shape ", parameter.shape(),
             " that the model's members() does not list; was it made for another model?");
    }
    has_batch_norm_ = std::ranges::any_of(
        objects.model.modules(), [](nn::Module* module) { return dynamic_cast<nn::BatchNorm*>(module) != nullptr; });
}

void FitTask::check_options() const {
    const auto check_at_least = [](double minimum, std::string_view name, auto value) {
        if (!(static_cast<double>(value) >= minimum)) fail("fit", name, " must be at least ", minimum, ", not ", value);
    };
    check_at_least(0, "epochs", options_.epochs);
    check_at_least(1, "batch_size", options_.batch_size);
    check_at_least(0, "patience", options_.early_stopping.patience);
    check_at_least(0, "min_delta", options_.early_stopping.min_delta);
    check_at_least(0, "every_steps", options_.checkpoints.every_steps);

    if (data_.size() == 0) fail("fit", "data has no rows");
    if (options_.drop_last && data_.size() < options_.batch_size)
        fail("fit", "drop_last leaves no batches, since batch_size is ", options_.batch_size, " and data has ",
             data_.size(), " rows");
    if (has_validation() && options_.validation.size() == 0) fail("fit", "options.validation has no rows");
    if (has_validation() && options_.validation.tensor_count() != data_.tensor_count()) {
        fail("fit", "the tensor counts differ: data has ", data_.tensor_count(), ", but options.validation has ",
             options_.validation.tensor_count());
    }
    if (options_.checkpoints.every_steps > 0 && options_.checkpoints.path.empty())
        fail("fit", "checkpoints.every_steps is ", options_.checkpoints.every_steps, ", but checkpoints.path is empty");
    if (options_.schedule.every == train::Every::step &&
        dynamic_cast<optim::ReduceLROnPlateau*>(objects_.scheduler) != nullptr) {
        fail("fit", "schedule.every must be Every::epoch for ReduceLROnPlateau, which monitors one value per epoch");
    }
}

void FitTask::register_metrics() {
    if (has_validation()) metrics_.push_back({"val_loss", loss_});
    for (const auto& [name, measure] : options_.metrics)
        metrics_.push_back({(has_validation() ? "val_" : "") + name, measure});

    std::string series_names = "loss, lr";
    for (const auto& [name, measure] : metrics_) {
        if (!series_.insert(name).second) fail("fit", "two series are named '", name, '\'');
        series_names += ", " + name;
    }
    monitor_ = options_.monitor.empty() ? (has_validation() ? "val_loss" : "loss") : options_.monitor;
    if (!series_.contains(monitor_)) fail("fit", "cannot monitor '", monitor_, "'; the series are ", series_names);
}

FitTask::BatchFunction FitTask::compile_if_enabled(BatchFunction function) const {
    return options_.compile ? compile(std::move(function)) : function;
}

train::Batches FitTask::make_batches(const Tensor& shuffle) const {
    const Generator generator;
    if (options_.shuffle) generator.set_state(shuffle);
    return train::Batches(data_, {options_.batch_size, options_.shuffle, options_.drop_last, has_batch_norm_},
                          generator);
}

double FitTask::step(const train::Batches& batches, Index index) {
    const DeviceScope device_scope(device_);
    RankBatch batch(batches, index, options_.ranks, device_);
    if (options_.augment) {  // runs outside the compiled step, whose plan an index check would split
        const BatchShardScope scope = batch.open_scope();
        batch.rows[0] = options_.augment(batch.rows[0]);
    }
    return update_(batch).item();
}

/// With several ranks, returns this rank's contribution: its local mean, weighted by its fraction of the batch's rows.
std::pair<Tensor, Gradients> FitTask::compute_loss_and_gradients(const RankBatch& batch) {
    const BatchShardScope scope = batch.open_scope();
    Tape tape;
    Tensor loss =
        must_check_reads_ ? compute_loss_checking_reads(batch.rows) : loss_.evaluate(batch.rows, "fit", "loss");
    if (options_.ranks.size() > 1) loss *= batch.shard.weight();
    return {loss, tape.gradient(loss, objects_.optimizer.parameters())};
}

Tensor FitTask::update(const RankBatch& batch) {
    const PrecisionScope precision(options_.precision.value_or(product_precision(device_)));
    auto [loss, gradients] = compute_loss_and_gradients(batch);
    if (options_.ranks.size() > 1) sum_over_ranks(options_.ranks, objects_.optimizer.parameters(), loss, gradients);
    if (options_.before_update) options_.before_update(gradients);
    objects_.optimizer.step(gradients);
    if (options_.after_update) options_.after_update();
    return loss;
}

/// Computes the first step's loss, and throws if it uses a Variable or a dropout layer that the model does not list.
Tensor FitTask::compute_loss_checking_reads(const Batch& batch) {
    ModuleCall call(objects_.model, "fit", "allow_unlisted");
    call.track_reads();
    Tensor loss = loss_.evaluate(batch, "fit", "loss");
    call.check_reads(loss);
    must_check_reads_ = false;
    return loss;
}

/// The metrics are compiled together, so common subexpression elimination gives them one shared forward pass.
Tensor FitTask::compute_metrics(const RankBatch& batch) const {
    const BatchShardScope scope = batch.open_scope();
    std::vector<Tensor> values;
    for (const auto& [name, measure] : metrics_)
        values.push_back(reshape(measure.evaluate(batch.rows, "fit", name), {}).to(f64));
    return stack(values);
}

std::map<std::string, double> FitTask::validate() const {
    std::map<std::string, double> results;
    if (metrics_.empty()) return results;
    const train::Dataset& data = has_validation() ? validation_ : data_;
    const train::Batches batches(data, {.batch_size = options_.batch_size, .shuffle = false});
    const nn::ModeScope eval_mode(objects_.model, false);
    const DeviceScope device_scope(device_);
    Tensor totals = zeros({}, f64);
    for (Index index = 0; index < batches.size(); ++index) {
        const RankBatch batch(batches, index, options_.ranks, device_);
        totals += compute_metrics_(batch) * batch.shard.count;
    }
    const auto means = to_vector<double>(options_.ranks.sum(totals) / data.size());
    for (std::size_t i = 0; i < means.size(); ++i) results[metrics_[i].name] = means[i];
    return results;
}

io::Metadata FitTask::get_settings() const {
    const auto format_bool = [](bool value) { return value ? "true" : "false"; };
    const char* const interval = options_.schedule.every == train::Every::step ? "every step" : "every epoch";
    std::string names;
    for (const train::Metric& metric : metrics_) names += (names.empty() ? "" : ", ") + metric.name;
    io::Metadata settings{
        {"rows", std::to_string(data_.size())},
        {"batch_size", std::to_string(options_.batch_size)},
        {"shuffle", format_bool(options_.shuffle)},
        {"drop_last", format_bool(options_.drop_last)},
        {"metrics", names},
        {"monitor", monitor_},
        {"early_stopping", format_bool(options_.early_stopping.patience > 0)},
        {"maximize", format_bool(should_maximize_)},
        {"restore_best", format_bool(options_.early_stopping.restore_best)},
        {"schedule", objects_.scheduler != nullptr ? interval : "none"},
    };
    for (const auto& [name, value] : options_.checkpoints.tags) settings["setting " + name] = value;
    return settings;
}

io::Metadata FitTask::get_checkpoint_settings() const {
    io::Metadata settings = get_settings();
    settings["data"] = compute_data_checksum(data_);
    settings["validation"] = compute_data_checksum(options_.validation);
    settings["augment"] = options_.augment ? "true" : "false";
    settings["min_delta"] = format_shortest(options_.early_stopping.min_delta);
    settings["precision"] = options_.precision == Precision::bf16 ? "bf16" : "default";
    settings["optimizer"] = objects_.optimizer.get_description();
    settings[param_groups_key] = format_param_groups(objects_.optimizer.state());
    return settings;
}

void FitTask::check_ranks_agree() const {
    io::Metadata settings = get_settings();
    settings["epochs"] = std::to_string(options_.epochs);
    settings["patience"] = std::to_string(options_.early_stopping.patience);
    settings["min_delta"] = std::to_string(options_.early_stopping.min_delta);
    settings["sampled row checksum"] = compute_sample_checksum(data_);
    if (has_validation()) {
        settings["validation rows"] = std::to_string(options_.validation.size());
        settings["sampled validation row checksum"] = compute_sample_checksum(options_.validation);
    }
    for (const Variable& parameter : objects_.optimizer.parameters())
        settings["trainable parameter mask"] += parameter.trainable() ? '1' : '0';
    check_same_as_rank_0(options_.ranks, settings);
}

}  // namespace xg::detail
