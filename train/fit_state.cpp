#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/io/text/utf8.hpp>
#include <xgrad/optim/scheduler.hpp>
#include <xgrad/train/file_format.hpp>
#include <xgrad/train/fit_state.hpp>

namespace xg::detail {
namespace {

void insert_with_prefix(State& state, const std::string& prefix, const State& section) {
    for (const auto& [name, value] : section) state[prefix + name] = value;
}

State extract_prefix(const State& state, std::string_view prefix) {
    State section;
    for (const auto& [name, value] : state) {
        if (name.starts_with(prefix)) section[name.substr(prefix.size())] = value;
    }
    return section;
}

const Tensor& get_entry(const State& state, const std::string& name) {
    if (!state.contains(name)) fail(name, "this entry is missing");
    return state.at(name);
}

/// Calls `visit(name, value)` for each scalar field of a FitState.
void for_each_counter(auto& fit, const auto& visit) {
    visit("fit.steps", fit.history.steps);
    visit("fit.best_epoch", fit.history.best_epoch);
    visit("epoch.batches", fit.epoch.batch_count);
    visit("epoch.rows", fit.epoch.row_count);
    visit("epoch.loss_sum", fit.epoch.loss_sum);
    visit("epoch.lr", fit.epoch.lr);
}

/// The settings that version 1 lacks.
constexpr std::string_view version_2_settings[] = {"data",      "validation", "augment",       "min_delta",
                                                   "precision", "optimizer",  param_groups_key};

std::string format_setting(const io::Metadata& metadata, const std::string& name) {
    return metadata.contains(name) ? '\'' + metadata.at(name) + '\'' : "unset";
}

void check_same_setting(const io::Metadata& saved, const io::Metadata& settings, const std::string& name) {
    if (format_setting(saved, name) == format_setting(settings, name)) return;
    fail(name, "it was ", format_setting(saved, name), " and is now ", format_setting(settings, name));
}

/// A setting that only one side has is a mismatch, so a new setting must be unset when it has its older files' meaning.
void check_version_1_settings(const io::Metadata& saved, const io::Metadata& settings) {
    for (const io::Metadata* metadata : {&settings, &saved}) {
        for (const auto& [name, value] : *metadata) {
            if (name != checkpoint_format.key && !std::ranges::contains(version_2_settings, name))
                check_same_setting(saved, settings, name);
        }
    }
}

/// Schedulers and callbacks change the group settings. So a program that calls `fit` again with the same optimizer has
/// the saved run's latest ones, where a restarted program has its initial ones.
void check_version_2_settings(const io::Metadata& saved, const State& saved_state, io::Metadata& settings) {
    if (saved.contains(param_groups_key) &&
        settings[param_groups_key] == format_param_groups(extract_prefix(saved_state, "optimizer.")))
        settings[param_groups_key] = saved.at(param_groups_key);
    for (const std::string_view name : version_2_settings) check_same_setting(saved, settings, std::string(name));
}

FitState parse_fit_state(const State& saved, const std::set<std::string>& series) {
    constexpr double max_count = 0x1p53;
    FitState fit{.best = extract_prefix(saved, "best.")};
    for_each_counter(fit, [&]<class T>(const char* name, T& value) {
        value = get_entry(saved, name).item<T>();
        if (std::is_integral_v<T> && (value < 0 || static_cast<double>(value) > max_count))
            fail(name, "it must be in [0, 2^53], not ", value);
    });
    fit.epoch.shuffle = get_entry(saved, "epoch.shuffle");
    Generator().set_state(fit.epoch.shuffle);  // throws unless it is a valid generator state
    for (const auto& [name, values] : extract_prefix(saved, "history.")) {
        fit.history.series[name] = to_vector<double>(values);
        if (values.numel() != fit.history.epochs()) fail("history", "its series differ in length");
    }
    const auto get_name = [](const auto& entry) -> const std::string& { return entry.first; };
    if (!fit.history.series.empty() && !std::ranges::equal(fit.history.series, series, {}, get_name))
        fail("history", "its series differ from this run's");
    if (fit.history.best_epoch > fit.history.epochs())
        fail("history", "best_epoch is ", fit.history.best_epoch, ", but it has only ", fit.history.epochs(),
             " epochs");
    return fit;
}

}  // namespace

State TrainingObjects::state() const {
    State state;
    insert_with_prefix(state, "model.", model.state());
    insert_with_prefix(state, "optimizer.", optimizer.state());
    if (scheduler != nullptr) insert_with_prefix(state, "scheduler.", scheduler->state());
    return state;
}

void TrainingObjects::load_state(const State& state) const {
    model.load_state(extract_prefix(state, "model."));
    if (scheduler != nullptr) scheduler->load_state(extract_prefix(state, "scheduler."));
    optimizer.load_state(extract_prefix(state, "optimizer."));
}

State snapshot_fit(const TrainingObjects& objects, const FitState& fit) {
    State state = objects.state();
    insert_with_prefix(state, "best.", fit.best);
    for (const auto& [name, values] : fit.history.series) state["history." + name] = tensor(values);
    for_each_counter(fit, [&](const char* name, auto value) { state[name] = tensor(value); });
    state["fit.generator"] = default_generator().get_state();
    state["epoch.shuffle"] = fit.epoch.batch_count > 0 ? fit.epoch.shuffle : state["fit.generator"];
    return state;
}

FitState restore_fit(const State& saved, const std::set<std::string>& series, const TrainingObjects& objects) {
    FitState fit = parse_fit_state(saved, series);
    if (!fit.best.empty()) objects.model.load_state(fit.best);  // detects a mismatch now instead of after training
    objects.load_state(saved);
    default_generator().set_state(get_entry(saved, "fit.generator"));
    return fit;
}

std::string format_param_groups(const State& optimizer_state) {
    std::string text;
    for (const auto& [name, value] : extract_prefix(optimizer_state, "param_groups.")) {
        if (!name.ends_with(".lr")) text += (text.empty() ? "" : " ") + name + '=' + format_shortest(value.item());
    }
    return text;
}

void save_fit(const std::filesystem::path& path, const io::Metadata& settings, const TrainingObjects& objects,
              const FitState& fit) {
    io::save(path, snapshot_fit(objects, fit), checkpoint_format.add_version(settings));
}

FitState load_fit(const std::filesystem::path& path, io::Metadata& settings, const std::set<std::string>& series,
                  const TrainingObjects& objects) {
    const State initial_state = objects.state();
    try {
        const io::Metadata saved = io::load_metadata(path);
        if (const auto error = checkpoint_format.get_validation_error(saved)) fail("format", "it ", *error);
        check_version_1_settings(saved, settings);
        const State saved_state = io::load(path);
        if (saved.at(checkpoint_format.key) != "1") check_version_2_settings(saved, saved_state, settings);
        return restore_fit(saved_state, series, objects);
    } catch (const Error& error) {
        objects.load_state(initial_state);
        fail("fit", "cannot resume from ", path, ": ", sanitize_name(error.what(), 400));
    }
}

}  // namespace xg::detail
