#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/optim/schedules.hpp>

#include "support/temporary_directory.hpp"
#include "train/problems.hpp"

namespace xg::test {
namespace {

/// Twelve steps in three epochs, with every kind of state that a checkpoint stores.
struct ResumableRun : SignClassifier {
    using SignClassifier::SignClassifier;

    /// Runs `fit` with `checkpoints`, and calls `on_step` after each step.
    train::History run_fit(const train::Checkpoints& checkpoints,
                           const std::function<void(train::Progress&)>& on_step = {}, Index batch_size = 8) {
        return train::fit(model, adam, make_examples(30), make_loss(),
                          {.epochs = 3,
                           .batch_size = batch_size,
                           .augment = [](Arg x) { return train::add_noise(x, 0.1); },
                           .validation = make_examples(10, 2),
                           .metrics = {{"accuracy", make_accuracy()}},
                           .early_stopping = {.patience = 5, .min_delta = 100},
                           .schedule = {&schedule, train::Every::step},
                           .checkpoints = checkpoints,
                           .on_step = on_step,
                           .log = nullptr});
    }

    optim::OneCycleLR schedule{adam, 0.05, 12};
};

auto make_stop_callback(Index step) {
    return [step](train::Progress& progress) { progress.stop = progress.history.steps == step; };
}

TEST_CASE_FIXTURE(TemporaryDirectory, "a stopped run resumes with bitwise identical results") {
    ResumableRun uninterrupted;
    const train::History expected = uninterrupted.run_fit({directory / "uninterrupted"});
    for (const Index step : {1, 4, 5, 12}) {
        INFO("stopped after step ", step);
        const std::filesystem::path file = directory / text(step);
        CHECK(ResumableRun().run_fit({file}, make_stop_callback(step)).steps == step);

        ResumableRun resumed(99);
        Index step_count = 0;
        const train::History history = resumed.run_fit({file}, [&](train::Progress&) { ++step_count; });
        CHECK(step_count == 12 - step);
        CHECK(history.series == expected.series);
        CHECK(is_same_state(resumed.model.state(), uninterrupted.model.state()));
        CHECK(is_same_state(io::load(file), io::load(directory / "uninterrupted")));
    }
}

TEST_CASE_FIXTURE(TemporaryDirectory, "a crashed run resumes from its last periodic checkpoint") {
    ResumableRun().run_fit({directory / "uninterrupted"});
    for (const auto& [interval, saved_step] : {std::pair{0, 4}, std::pair{3, 6}}) {
        const train::Checkpoints checkpoints{directory / text(interval), interval};
        const auto crash = [](train::Progress& progress) {
            if (progress.history.steps == 8) detail::fail("on_step", "simulated crash");
        };
        CHECK(throws_error([&] { ResumableRun().run_fit(checkpoints, crash); }, "on_step"));
        CHECK(io::load(checkpoints.path).at("fit.steps").item<int>() == saved_step);
        ResumableRun(99).run_fit(checkpoints);
        CHECK(is_same_state(io::load(checkpoints.path), io::load(directory / "uninterrupted")));
    }
}

TEST_CASE_FIXTURE(TemporaryDirectory, "a new process resumes mid-epoch with bitwise identical results") {
    // The child process runs this same test case, with the checkpoint's path in its environment.
    if (const char* const file = std::getenv("XGRAD_TEST_RESUME")) {
        CHECK(ResumableRun(99).run_fit({file}).steps == 12);
        return;
    }
    ResumableRun().run_fit({directory / "uninterrupted"});
    ResumableRun().run_fit({directory / "resumed"}, make_stop_callback(5));
    const std::string command =
        text("XGRAD_TEST_RESUME=", directory / "resumed", ' ', std::filesystem::read_symlink("/proc/self/exe"),
             " -tc='a new process resumes*' >", directory / "output");
    REQUIRE(std::system(command.c_str()) == 0);
    CHECK(is_same_state(io::load(directory / "resumed"), io::load(directory / "uninterrupted")));
}

TEST_CASE_FIXTURE(TemporaryDirectory, "a finished run resumes for more epochs, or restarts with resume = false") {
    const auto train_weight = [&](Index epochs, bool resume) {
        ScalarModel scalar;
        const train::History history = train::fit(
            scalar, scalar.sgd, ones({1}), scalar.make_loss(),
            {.epochs = epochs, .checkpoints = {.path = directory / "run", .resume = resume}, .log = nullptr});
        CHECK(history.stop == train::Stop::finished);
        return scalar.get_weight();
    };
    CHECK(train_weight(3, true) == -3);
    CHECK(train_weight(2, true) == -3);
    CHECK(train_weight(5, true) == -5);
    CHECK(train_weight(2, false) == -2);
}

TEST_CASE_FIXTURE(TemporaryDirectory, "fit rejects a checkpoint of other data") {
    const auto run_fit = [&](const train::Dataset& data, const train::Dataset& validation) {
        ScalarModel scalar;
        train::fit(scalar, scalar.sgd, data, scalar.make_loss(),
                   {.epochs = 1,
                    .batch_size = 1 << 20,
                    .validation = validation,
                    .checkpoints = {directory / "run"},
                    .log = nullptr});
        return scalar.get_weight();
    };
    const Tensor x = ones({100'000});
    const Tensor validation = ones({2});
    const double expected = run_fit(x, validation);
    CHECK(run_fit(broadcast_to(ones({1}), {100'000}), validation) == expected);
    for (const Index row : {0, 70'001, 99'999}) {
        const Tensor changed = x + (arange(100'000) == row).to(f32);
        CHECK(throws_error([&] { run_fit(changed, validation); }, "fit", {"cannot resume", "data: it was"}));
    }
    CHECK(throws_error([&] { run_fit(reshape(x, {-1, 1}), validation); }, "fit", {"data: it was"}));
    CHECK(throws_error([&] { run_fit(x, validation * 2); }, "fit", {"validation: it was"}));

    io::write_npy(directory / "same.npy", x);
    io::write_npy(directory / "other.npy", x * 2);
    CHECK(run_fit(io::MappedArray(directory / "same.npy"), validation) == expected);
    CHECK(
        throws_error([&] { run_fit(io::MappedArray(directory / "other.npy"), validation); }, "fit", {"data: it was"}));
}

TEST_CASE_FIXTURE(TemporaryDirectory, "fit rejects a checkpoint of other optimizer settings") {
    ScalarModel scalar;
    const auto run_fit = [&](optim::SGD optimizer, Index epochs) {
        train::fit(scalar, optimizer, ones({1}), scalar.make_loss(),
                   {.epochs = epochs,
                    .checkpoints = {directory / "run"},
                    .on_epoch = [&](train::Progress&) { optimizer.set_lr(optimizer.lr() / 2); },
                    .log = nullptr});
    };
    run_fit(optim::SGD({scalar.w}, {.lr = 1}), 1);
    const auto resume_throws = [&](const optim::SGDOptions& options, const std::string& fragment) {
        return throws_error([&] { run_fit(optim::SGD({scalar.w}, options), 5); }, "fit", {fragment});
    };
    CHECK(resume_throws({.lr = 3}, "initial_lr=3"));
    CHECK(resume_throws({.lr = 1, .weight_decay = 0.5}, "weight_decay=0.5"));
    CHECK(resume_throws({.lr = 1, .dampening = 0.5}, "dampening=0.5"));

    // Both the run's latest learning rate and its initial one resume it.
    run_fit(optim::SGD({scalar.w}, {.lr = 0.5}), 2);
    run_fit(optim::SGD({scalar.w}, {.lr = 1}), 3);
    CHECK(scalar.get_weight() == -1.75);
}

TEST_CASE_FIXTURE(TemporaryDirectory, "diverged weights never replace a checkpoint") {
    ScalarModel scalar;
    const auto loss_with_nan_gradient = [&](Arg x) { return mean(scalar.w * x) + 0 * sqrt(scalar.w + 2); };
    train::fit(scalar, scalar.sgd, ones({9}), loss_with_nan_gradient,
               {.batch_size = 1, .checkpoints = {directory / "run", 1}, .log = TemporaryLog().get()});
    CHECK(io::load(directory / "run").at("model.w").item() == -2);
}

TEST_CASE_FIXTURE(TemporaryDirectory, "fit rejects an incompatible checkpoint and changes nothing") {
    const std::filesystem::path file = directory / "run";
    ResumableRun().run_fit({file}, make_stop_callback(5));
    State state = io::load(file);
    io::Metadata metadata = io::load_metadata(file);

    ResumableRun resumable(99);
    const State weights = resumable.model.state();
    const State moments = resumable.adam.state();
    const auto resume_throws = [&](const std::string& fragment, Index batch_size = 8) {
        const std::string bytes = read_file(file);
        CheckResult result =
            throws_error([&] { resumable.run_fit({file}, {}, batch_size); }, "fit", {file.string(), fragment});
        CHECK(read_file(file) == bytes);
        CHECK(is_same_state(resumable.model.state(), weights));
        CHECK(is_same_state(resumable.adam.state(), moments));
        return result;
    };
    CHECK(resume_throws("batch_size: it was '8' and is now '6'", 6));
    state.erase("fit.generator");
    io::save(file, state, metadata);
    CHECK(resume_throws("fit.generator"));
    metadata["setting fold"] = "2";
    io::save(file, state, metadata);
    CHECK(resume_throws("fold: it was '2' and is now unset"));
    io::save(file, weights);
    CHECK(resume_throws("not a checkpoint"));
    std::filesystem::resize_file(file, 20);
    CHECK(resume_throws("cannot resume"));

    CHECK(throws_error([&] { resumable.run_fit({directory / "missing" / "run"}); }, "fit", {"missing"}));
    CHECK(is_same_state(resumable.model.state(), weights));
}

}  // namespace
}  // namespace xg::test
