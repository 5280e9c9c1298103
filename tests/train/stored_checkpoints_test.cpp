// Checkpoints from earlier format versions resume to the results of an uninterrupted run.
#include <xgrad/optim/schedules.hpp>

#include "train/problems.hpp"
#include "train/stored_files.hpp"

#include <csignal>

namespace xg::test {
namespace {

using detail::checkpoint_format;

/// Twelve steps in three epochs. The stored files come from this run, so it must never change.
struct StoredFit {
    /// Resumes from `checkpoint`, trains to the end or to `last_step`, and returns the weights and the history.
    State run_fit(const std::filesystem::path& checkpoint, Index last_step = 0) {
        const auto make_examples = [](Index row_count, double phase) {
            // The checkpoint has the data's checksum, so the data may not depend on the instruction set.
            std::vector<float> values;
            for (Index i = 0; i < 3 * row_count; ++i)
                values.push_back(static_cast<float>(std::sin(static_cast<double>(i * i) + phase)));
            const Tensor x = reshape(tensor(values), {row_count, 3});
            return train::Dataset{x, (sum(x, 1) > 0).to(i64)};
        };
        const train::History history = train::fit(
            model, adam, make_examples(30, 0), [&](Arg x, Arg y) { return nn::cross_entropy(model(x), y); },
            {.epochs = 3,
             .batch_size = 8,
             .validation = make_examples(10, 1),
             .early_stopping = {.patience = 5},
             .schedule = {&schedule, train::Every::step},
             .checkpoints = {.path = checkpoint, .tags = {{"data", "sines"}}},
             .on_step = [&](train::Progress& progress) { progress.stop = progress.history.steps == last_step; },
             .log = nullptr});
        State results = model.state();
        for (const auto& [name, values] : history.series) results[name] = tensor(values);
        return results;
    }

    // The gradient of a bias before batch norm is pure rounding error, which Adam would amplify.
    nn::Sequential model{nn::Linear(3, 4, {.bias = false}), nn::BatchNorm1d(4), nn::Tanh(), nn::Dropout(0.2),
                         nn::Linear(4, 2)};
    optim::Adam adam{model.parameters(), {.lr = 0.02}};
    optim::OneCycleLR schedule{adam, 0.05, 12};
};

/// Trains as the command does with the flags in tests/cli/stored_test.cpp. Every setting is explicit.
State run_command_training(const std::filesystem::path& stored, const std::filesystem::path& checkpoint) {
    const train::Table table = train::load_table(
        stored / "readings.csv", {.file = {.missing = {"-999"}}, .id = "id", .validation = 0.2, .seed = 3});
    const train::Recipe recipe{.task = train::Task::anomaly,
                               .seed = 3,
                               .latent = 2,
                               .hidden = {{3}},
                               .activation = train::Activation::tanh,
                               .members = 1,
                               .loss = train::LossKind::squared,
                               .noise = 0.5,
                               .masking = 0,
                               .trim = 0.25,
                               .optimizer = train::OptimizerKind::adamw,
                               .schedule = train::ScheduleKind::triangle,
                               .epochs = 3,
                               .batch_size = 6,
                               .lr = 0.05,
                               .weight_decay = 0.01,
                               .contamination = 0.1};
    const auto model = train::TableModel::train(
        table, recipe, {.checkpoint = checkpoint, .resume = true, .stop_on_interrupt = true, .log = nullptr});
    return {{"scores", train::scores(model, table.values)}, {"threshold", tensor(model.threshold())}};
}

std::vector<std::string> list_file_entries(const std::filesystem::path& path) {
    std::vector<std::string> names;
    for (const auto& [name, value] : io::load(path)) names.push_back(text(name, ' ', value.dtype(), value.shape()));
    for (const auto& [name, value] : io::load_metadata(path)) names.push_back(name);
    return names;
}

TEST_CASE_FIXTURE(StoredFiles, "the stored checkpoints of every version resume to their recorded results") {
    for (const std::filesystem::path& stored : get_version_directories(checkpoint_format)) {
        manual_seed(99);
        const auto copy_stored_file = [&](const char* name) { return write_file(read_file(stored / name)); };
        check_recorded_results(stored / "fit_results.safetensors",
                               StoredFit().run_fit(copy_stored_file("fit.checkpoint")));
        check_recorded_results(stored / "command_results.safetensors",
                               run_command_training(stored, copy_stored_file("command.checkpoint")));
    }
}

TEST_CASE_FIXTURE(StoredFiles, "a checkpoint's entries do not change within a format version") {
    StoredFit().run_fit(directory / "fresh", 6);
    CHECK(list_file_entries(directory / "fresh") ==
          list_file_entries(get_version_directories(checkpoint_format).back() / "fit.checkpoint"));
}

TEST_CASE_FIXTURE(StoredFiles, "fit rejects a checkpoint with a newer format version") {
    CHECK(throws_error([&] { StoredFit().run_fit(write_newer_file(checkpoint_format)); }, "fit",
                       get_newer_version_fragments(checkpoint_format)));
}

TEST_CASE_FIXTURE(StoredFiles, "record the stored checkpoints" * doctest::skip()) {
    const std::optional<std::filesystem::path> stored = create_version_directory(checkpoint_format);
    if (!stored) return;
    constexpr Index mid_epoch = 6;
    manual_seed(1);
    io::save(*stored / "fit_results.safetensors", StoredFit().run_fit({}));
    manual_seed(1);
    StoredFit().run_fit(*stored / "fit.checkpoint", mid_epoch);

    std::ofstream(*stored / "readings.csv") << make_readings_csv();
    io::save(*stored / "command_results.safetensors", run_command_training(*stored, {}));
    // Once SIGINT has arrived, each run takes exactly one step.
    const train::InterruptGuard guard;
    std::raise(SIGINT);
    for (Index step = 0; step < mid_epoch; ++step) run_command_training(*stored, *stored / "command.checkpoint");
}

}  // namespace
}  // namespace xg::test
