// The checks that keep `fit` from returning a wrongly trained model.
#include <xgrad/autodiff/runtime/no_grad.hpp>
#include <xgrad/optim/plateau.hpp>

#include "train/problems.hpp"

namespace xg::test {
namespace {

/// The weight is -1, -2, ... after each epoch. Returns the final one, with the metric `sign * |weight + 3|` monitored.
double fit_with_monitor(const std::string& name, double sign, const train::EarlyStopping& early_stopping,
                        const std::optional<optim::ReduceLROnPlateauOptions>& plateau_options = {}) {
    ScalarModel scalar;
    std::optional<optim::ReduceLROnPlateau> plateau;
    if (plateau_options) plateau.emplace(scalar.sgd, *plateau_options);
    train::fit(scalar, scalar.sgd, ones({1}), scalar.make_loss(),
               {.epochs = 6,
                .validation = ones({1}),
                .metrics = {{name, [&](Arg) { return sign * abs(scalar.w + 3); }}},
                .monitor = "val_" + name,
                .early_stopping = early_stopping,
                .schedule = {plateau ? &*plateau : nullptr},
                .log = nullptr});
    return scalar.get_weight();
}

TEST_CASE("early stopping takes its direction from maximize or the metric's name, or else throws") {
    for (const char* name : {"accuracy", "top5_acc", "ROC-AUC"})
        CHECK(fit_with_monitor(name, -1, {.patience = 2}) == -3);
    for (const char* name : {"mae", "reconstruction_loss"}) CHECK(fit_with_monitor(name, 1, {.patience = 2}) == -3);
    for (const char* name : {"score", "neg_log_loss", "-mse", "1-accuracy"}) {
        CHECK(throws_error([&] { fit_with_monitor(name, 1, {.patience = 2}); }, "fit", {name, "maximize"}));
        CHECK(fit_with_monitor(name, 1, {.patience = 2, .maximize = false}) == -3);
        CHECK(fit_with_monitor(name, 1, {}) == -6);
    }
    CHECK(fit_with_monitor("accuracy", 1, {.patience = 2, .maximize = false}) == -3);
}

TEST_CASE("fit requires the mode of ReduceLROnPlateau to match the metric's direction") {
    using Options = optim::ReduceLROnPlateauOptions;
    CHECK(throws_error([] { fit_with_monitor("accuracy", -1, {}, Options{}); }, "fit", {"must be Mode::max"}));
    CHECK(throws_error([] { fit_with_monitor("score", -1, {}, Options{}); }, "fit", {"no known direction"}));
    CHECK(throws_error(
        [] { fit_with_monitor("score", 1, {.patience = 2, .maximize = false}, Options{optim::Mode::max}); }, "fit",
        {"must be Mode::min"}));
    CHECK(fit_with_monitor("mse", 1, {}, Options{}) == -6);
    CHECK(fit_with_monitor("score", 1, {}, Options{optim::Mode::min}) == -6);
    CHECK(fit_with_monitor("score", -1, {.patience = 2}, Options{optim::Mode::max}) == -3);
}

TEST_CASE("divergence without a log throws, after restoring finite weights") {
    ScalarModel scalar;
    const auto loss = [&](Arg x) { return mean(scalar.w * x) + 0 * sqrt(scalar.w + 2); };
    CHECK(
        throws_error([&] { train::fit(scalar, scalar.sgd, ones({1}), loss, {.log = nullptr}); }, "fit", {"diverged"}));
    CHECK(scalar.get_weight() == -2);
}

struct BufferedModel : ScalarModel {
    void members(nn::Visitor& visit) override {
        ScalarModel::members(visit);
        visit("mask", mask);
        visit("total", total);
    }

    Variable mask{tensor({0.0, -inf}), {.trainable = false}};
    Variable total{zeros({}), {.trainable = false}};
};

TEST_CASE("a buffer that becomes non-finite stops fit, unlike one that starts with an infinity") {
    for (const auto& [step, expected_weight] : {std::pair{150, -100}, std::pair{240, -200}, std::pair{999, -250}}) {
        BufferedModel model;
        const TemporaryLog log;
        const auto overflow = [&](train::Progress& progress) {
            if (progress.history.steps == step) model.total.assign(inf);
        };
        const train::History history =
            train::fit(model, model.sgd, ones({250}), model.make_loss(),
                       {.epochs = 1, .batch_size = 1, .on_step = overflow, .log = log.get()});
        CHECK(history.stop == (step < 250 ? train::Stop::diverged : train::Stop::finished));
        CHECK(history.message.contains("'total' is not finite") == (step < 250));
        CHECK(model.total.value().item() == 0);
        CHECK(model.get_weight() == expected_weight);
    }
}

TEST_CASE("fit does not finish with an overflowed running_var") {
    nn::Sequential model{nn::BatchNorm1d(1), nn::Linear(1, 1)};
    optim::SGD sgd(model.parameters());
    const TemporaryLog log;
    const train::History history = train::fit(model, sgd, tensor({{0.0F}, {1.0F}, {1e30F}}),
                                              [&](Arg x) { return mean(square(model(x))); }, {.log = log.get()});
    CHECK(history.stop == train::Stop::diverged);
    CHECK(has_values(model.state().at("0.running_var"), {1}));
}

TEST_CASE("fit and predict reject a Dropout that members() omits") {
    nn::Dropout dropout(1);
    nn::Sequential model{[&](Arg x) { return x + dropout(x); }};
    CHECK(throws_error([&] { train::predict(model, ones({1, 2})); }, "predict", {"dropout", "members()"}));

    ScalarModel scalar;
    const auto loss = [&](Arg x) { return mean(scalar.w * model(x)); };
    CHECK(throws_error([&] { train::fit(scalar, scalar.sgd, ones({1}), loss, {.log = nullptr}); }, "fit",
                       {"dropout", "allow_unlisted"}));
    train::fit(scalar, scalar.sgd, ones({1}), loss, {.allow_unlisted = true, .log = nullptr});
    CHECK(scalar.get_weight() == -10);
}

TEST_CASE("fit accepts a detached teacher without allow_unlisted") {
    ScalarModel scalar;
    const Variable teacher(full({}, 2));
    train::fit(scalar, scalar.sgd, ones({1}), [&](Arg x) { return mean(scalar.w * detach(teacher * x)); },
               {.log = nullptr});
    CHECK(scalar.get_weight() == -20);
}

}  // namespace
}  // namespace xg::test
