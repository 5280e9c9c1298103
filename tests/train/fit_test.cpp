#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/optim/plateau.hpp>
#include <xgrad/optim/schedules.hpp>

#include <csignal>
#include <future>

#include "support/temporary_directory.hpp"
#include "train/problems.hpp"

namespace xg::test {
namespace {

using train::fit;
using train::Progress;
using train::Stop;

TEST_CASE("fit is bitwise identical to a manual training loop, eagerly and compiled") {
    const train::Dataset data = SignClassifier::make_examples(50);
    SignClassifier manual;
    for (int epoch = 0; epoch < 3; ++epoch) {
        for (const train::Batch& batch : train::Batches(data, {.batch_size = 8})) {
            Tape tape;
            const Tensor loss = nn::cross_entropy(manual.model(train::add_noise(batch[0], 0.1)), batch[1]);
            manual.adam.step(tape.gradient(loss, manual.adam.parameters()));
        }
    }
    for (const bool compiled : {false, true}) {
        SignClassifier net;
        const train::History history = fit(net.model, net.adam, data, net.make_loss(),
                                           {.epochs = 3,
                                            .batch_size = 8,
                                            .augment = [](Arg x) { return train::add_noise(x, 0.1); },
                                            .validation = SignClassifier::make_examples(9, 2),
                                            .compile = compiled,
                                            .progress = false});
        CHECK(is_same_state(net.model.state(), manual.model.state()));
        CHECK(history.steps == 21);
        CHECK(history.epochs() == 3);
        CHECK(history.stop == Stop::finished);
    }
}

TEST_CASE("an epoch's loss weights each batch by its row count") {
    ScalarModel scalar;
    scalar.sgd.set_lr(0);
    const auto loss = [&](const train::Batch& batch) { return mean(batch[0] + scalar.w); };
    const Tensor rows = tensor({10.0, 10.0, 9.0});
    const train::History history =
        fit(scalar, scalar.sgd, rows, loss,
            {.epochs = 1, .batch_size = 2, .shuffle = false, .validation = rows, .progress = false});
    CHECK(history.steps == 2);
    CHECK(history["loss"][0] == doctest::Approx(29.0 / 3));
    CHECK(history["val_loss"][0] == doctest::Approx(29.0 / 3));
    CHECK(train::evaluate(scalar, rows, loss, {.batch_size = 2}) == doctest::Approx(29.0 / 3));
}

TEST_CASE("fit with batch norm trains on all of 101 rows in batches of 10") {
    SignClassifier net;
    const train::Dataset validation = SignClassifier::make_examples(101, 2);
    Index row_count = 0;
    const train::History history = fit(net.model, net.adam, SignClassifier::make_examples(101), net.make_loss(),
                                       {.batch_size = 10,
                                        .augment = [&](Arg x) { return row_count += x.size(0), x; },
                                        .validation = validation,
                                        .metrics = {{"accuracy", net.make_accuracy()}},
                                        .progress = false});
    CHECK(row_count == 1010);
    CHECK(history["val_accuracy"].back() > 0.85);
    CHECK(net.model.is_training());

    net.model.eval();
    CHECK(history["val_loss"].back() ==
          doctest::Approx(nn::cross_entropy(net.model(validation[0]), validation[1]).item()));
}

TEST_CASE("fit and predict restore each module's mode") {
    SignClassifier net;
    const train::Dataset data = SignClassifier::make_examples(20);
    const auto get_tracked_batch_count = [&] { return net.model.state().at("1.num_batches_tracked").item(); };
    net.model[1].eval();
    fit(net.model, net.adam, data, net.make_loss(), {.epochs = 2, .validation = data, .progress = false});
    CHECK_THROWS_AS(train::predict(net.model, zeros({2, 5})), Error);
    CHECK(get_tracked_batch_count() == 0);
    CHECK(net.model[3].is_training());
    CHECK(!net.model[1].is_training());

    net.model.eval();
    fit(net.model, net.adam, data, net.make_loss(), {.epochs = 2, .progress = false});
    CHECK(get_tracked_batch_count() == 2);
    CHECK(!net.model[3].is_training());
}

TEST_CASE("fit and predict on concurrent threads match serial calls") {
    const auto train_weights = [](std::uint64_t seed) {
        SignClassifier net(seed);
        fit(net.model, net.adam, SignClassifier::make_examples(40), net.make_loss(),
            {.batch_size = 8, .progress = false});
        return net.model.state().at("0.weight");
    };
    SignClassifier shared;
    shared.model.eval();
    const Tensor x = SignClassifier::make_examples(200)[0];
    const auto job = [&](std::uint64_t i) {
        return i < 2 ? train_weights(i) : train::predict(shared.model, x, {.batch_size = 4});
    };
    std::vector<std::future<Tensor>> results;
    for (std::uint64_t i = 0; i < 6; ++i) results.push_back(std::async(std::launch::async, job, i));
    for (std::uint64_t i = 0; i < 6; ++i) CHECK(is_bitwise_equal(results[i].get(), job(i)));
}

TEST_CASE("early stopping stops after patience epochs and restores the best weights") {
    // The weight is -1, -2, ... after each epoch, so its distance from -3 is 2, 1, 0, 1, 2, ...
    const auto run = [](Index epochs, const std::string& monitor, train::EarlyStopping early_stopping) {
        ScalarModel scalar;
        const train::History history = fit(scalar, scalar.sgd, ones({1}), scalar.make_loss(),
                                           {.epochs = epochs,
                                            .metrics = {{"distance", [&](Arg) { return abs(scalar.w + 3); }},
                                                        {"score", [&](Arg) { return -abs(scalar.w + 3); }}},
                                            .monitor = monitor,
                                            .early_stopping = early_stopping,
                                            .progress = false});
        return text(history.stop == Stop::early ? "early " : "full ", history.epochs(), ' ', history.best_epoch, ' ',
                    scalar.get_weight());
    };
    CHECK(run(20, "distance", {.patience = 2}) == "early 5 3 -3");
    CHECK(run(20, "score", {.patience = 2, .maximize = true}) == "early 5 3 -3");
    CHECK(run(20, "distance", {.patience = 2, .restore_best = false}) == "early 5 3 -5");
    CHECK(run(20, "distance", {.patience = 1, .min_delta = 1.5}) == "early 2 1 -1");
    CHECK(run(4, "distance", {.patience = 9}) == "full 4 3 -3");
    CHECK(run(4, "distance", {}) == "full 4 0 -4");
}

TEST_CASE("fit steps a scheduler per epoch, per step or with the monitored value") {
    const auto get_learning_rates = [](ScalarModel& scalar, train::Schedule schedule) {
        return fit(scalar, scalar.sgd, zeros({2}), scalar.make_loss(),
                   {.epochs = 4, .batch_size = 1, .schedule = schedule, .progress = false})["lr"];
    };
    ScalarModel a, b, c;
    optim::StepLR by_epoch(a.sgd, 1, {.gamma = 0.5});
    optim::StepLR by_step(b.sgd, 1, {.gamma = 0.5});
    optim::ReduceLROnPlateau plateau(c.sgd, {.factor = 0.5, .patience = 0});
    CHECK(get_learning_rates(a, {&by_epoch}) == Numbers{1, 0.5, 0.25, 0.125});
    CHECK(get_learning_rates(b, {&by_step, train::Every::step}) == Numbers{0.5, 0.125, 1. / 32, 1. / 128});
    CHECK(get_learning_rates(c, {&plateau}) == Numbers{1, 1, 0.5, 0.25});
    CHECK(throws_error([&] { get_learning_rates(c, {&plateau, train::Every::step}); }, "fit", {"ReduceLROnPlateau"}));
}

TEST_CASE("callbacks run after each step and epoch, can modify the update, and can stop training") {
    ScalarModel scalar;
    std::string call_log;
    const auto record_call = [&](Progress& progress) {
        call_log += text(progress.epoch, ':', progress.history.steps, ':', progress.loss, ' ');
        progress.stop = progress.history.epochs() == 2;
    };
    const train::History history = fit(scalar, scalar.sgd, ones({2}), scalar.make_loss(),
                                       {.batch_size = 1,
                                        .before_update = [](Gradients& gradients) { gradients *= 2; },
                                        .after_update = [&] { scalar.w.assign(clamp_min(scalar.w, -5)); },
                                        .on_step = record_call,
                                        .on_epoch = record_call,
                                        .progress = false});
    CHECK(call_log == "1:1:0 1:2:-2 1:2:-1 2:3:-4 2:4:-5 2:4:-4.5 ");
    CHECK(history.stop == Stop::requested);
}

TEST_CASE("SIGINT stops fit after the current step, and fit restores the previous handler") {
    const auto original = std::signal(SIGINT, SIG_IGN);
    for (const bool stop_on_interrupt : {true, false}) {
        ScalarModel scalar;
        const auto raise_interrupt = [](Progress& progress) {
            if (progress.history.steps == 3) std::raise(SIGINT);
        };
        const train::History history = fit(
            scalar, scalar.sgd, ones({2}), scalar.make_loss(),
            {.batch_size = 1, .on_step = raise_interrupt, .stop_on_interrupt = stop_on_interrupt, .progress = false});
        CHECK(history.stop == (stop_on_interrupt ? Stop::interrupted : Stop::finished));
        CHECK(scalar.get_weight() == (stop_on_interrupt ? -3 : -20));
    }
    CHECK((std::signal(SIGINT, original) == SIG_IGN));
}

TEST_CASE("a NaN stops fit and restores recent weights whose loss was finite") {
    const TemporaryLog log;
    ScalarModel scalar;
    train::History history;
    SUBCASE("in the loss") {
        const Tensor rows = cat({ones({250}), full({1}, nan)});
        history =
            fit(scalar, scalar.sgd, rows, scalar.make_loss(), {.batch_size = 1, .shuffle = false, .log = log.get()});
        CHECK(history.message.contains("the loss of step 251 is"));
        CHECK(history.message.ends_with("back to the weights of step 200"));
        CHECK(scalar.get_weight() == -200);
    }
    SUBCASE("in the very last gradient") {
        const auto loss_with_nan_gradient = [&](Arg x) { return mean(scalar.w * x) + 0 * sqrt(scalar.w + 2); };
        history = fit(scalar, scalar.sgd, ones({1}), loss_with_nan_gradient, {.epochs = 3, .log = log.get()});
        CHECK(history.message.contains("'w' is not finite after step 3"));
        CHECK(scalar.get_weight() == -2);
    }
    SUBCASE("in the validation loss") {
        history =
            fit(scalar, scalar.sgd, ones({1}), scalar.make_loss(), {.validation = full({1}, nan), .log = log.get()});
        CHECK(history.message.contains("validation loss"));
        CHECK(scalar.get_weight() == 0);
    }
    CHECK(history.stop == Stop::diverged);
}

TEST_CASE("fit restores finite optimizer state after a NaN loss") {
    const TemporaryLog log;
    SignClassifier net;
    const train::Dataset data = SignClassifier::make_examples(20);
    fit(net.model, net.adam, data, net.make_loss(), {.epochs = 2, .progress = false});
    const State weights = net.model.state();
    const State moments = net.adam.state();
    CHECK(fit(net.model, net.adam, {data[0] * nan, data[1]}, net.make_loss(), {.log = log.get()}).stop ==
          Stop::diverged);
    CHECK(is_same_state(net.model.state(), weights));
    CHECK(is_same_state(net.adam.state(), moments));
}

TEST_CASE("fit rejects a trainable Variable that members() omits, before any step") {
    ScalarModel scalar;
    const Variable unlisted(ones({1, 1}));
    const auto loss = [&](Arg x) { return mean(scalar.w * x * unlisted); };
    CHECK(throws_error([&] { fit(scalar, scalar.sgd, ones({1}), loss, {.log = nullptr}); }, "fit",
                       {"(1, 1)", "members()"}));
    CHECK(scalar.get_weight() == 0);
    fit(scalar, scalar.sgd, ones({1}), loss, {.allow_unlisted = true, .progress = false});
    CHECK(scalar.get_weight() == -10);

    ScalarModel other;
    CHECK(throws_error([&] { fit(scalar, other.sgd, ones({1}), scalar.make_loss()); }, "fit", {"another model"}));
}

TEST_CASE("fit rejects invalid options") {
    ScalarModel scalar;
    const Tensor x = ones({2});
    const auto fit_throws = [&](const train::FitOptions& options, const std::string& fragment) {
        return throws_error([&] { fit(scalar, scalar.sgd, x, scalar.make_loss(), options); }, "fit", {fragment});
    };
    CHECK(fit_throws({.epochs = -1}, "epochs"));
    CHECK(fit_throws({.batch_size = 0}, "batch_size"));
    CHECK(fit_throws({.drop_last = true}, "batch_size is 32"));
    CHECK(fit_throws({.validation = ones({0})}, "no rows"));
    CHECK(fit_throws({.validation = {x, x}}, "options.validation has 2"));
    CHECK(fit_throws({.metrics = {{"loss", scalar.make_loss()}}}, "two series"));
    CHECK(fit_throws({.monitor = "val_loss"}, "the series are loss, lr"));
    CHECK(fit_throws({.early_stopping = {.patience = 1, .min_delta = nan}}, "min_delta"));
    CHECK(fit_throws({.checkpoints = {.every_steps = 5}}, "checkpoints.path is empty"));
    CHECK(throws_error([&] { fit(scalar, scalar.sgd, ones({0}), scalar.make_loss()); }, "fit", {"no rows"}));
    CHECK(throws_error([&] { fit(scalar, scalar.sgd, {x, x}, scalar.make_loss(), {.log = nullptr}); }, "fit",
                       {"takes 1"}));
    const auto per_row = [&](Arg rows) { return scalar.w * rows; };
    CHECK(throws_error([&] { fit(scalar, scalar.sgd, x, per_row, {.log = nullptr}); }, "fit", {"scalar", "(2)"}));
    CHECK(scalar.get_weight() == 0);
}

TEST_CASE_FIXTURE(TemporaryDirectory, "fit logs one line per epoch to a file, and History::plot writes an SVG file") {
    ScalarModel scalar;
    std::FILE* const log = std::fopen((directory / "log").c_str(), "w");
    const train::History history =
        fit(scalar, scalar.sgd, ones({1}), scalar.make_loss(), {.epochs = 2, .validation = ones({1}), .log = log});
    fit(scalar, scalar.sgd, full({1}, inf), scalar.make_loss(), {.progress = false, .log = log});
    std::fclose(log);
    const std::string lines = read_file(directory / "log");
    CHECK(lines.starts_with("epoch 1/2  1/1"));
    CHECK(lines.contains("loss -1  lr 1  val_loss -2\nfit: training has diverged: the loss of step 1"));
    CHECK(std::ranges::count(lines, '\n') == 3);

    history.plot(directory / "history.svg");
    CHECK(read_file(directory / "history.svg").contains(">val_loss<"));
    CHECK(throws_error([&] { history.plot(directory / "other.svg", {"acc"}); }, "History",
                       {"'acc'", "loss, lr, val_loss"}));
}

}  // namespace
}  // namespace xg::test
