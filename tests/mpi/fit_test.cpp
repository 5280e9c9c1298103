// `fit` on several MPI ranks. Each rank also trains as a single process to get the expected result.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <xgrad/mpi.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <doctest/doctest.h>

namespace xg::test {
namespace {

using train::FitOptions;

struct TrainingResult {
    State state;
    train::History history;
};

/// Trains in f64, so that a tight tolerance applies.
TrainingResult train_classifier(Index row_count, FitOptions options) {
    manual_seed(1);
    const Tensor x = randn({row_count + 31, 6}, f64);
    const Tensor labels = argmax(matmul(x, randn({6, 3}, f64)), 1);
    const train::Dataset dataset{x, labels};
    nn::Sequential model(nn::Linear(6, 16), nn::BatchNorm1d(16), nn::Tanh(), nn::Dropout(0.3), nn::Linear(16, 3));
    model.to(f64);
    if (options.ranks.rank() > 0) model.parameters().front().assign(0);  // fit must broadcast rank 0's weights
    optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9});

    options.augment = [](const Tensor& batch) { return train::add_noise(batch, 0.1); };
    options.validation = dataset.narrow(row_count, 31);
    options.metrics = {
        {"accuracy", [&](const Tensor& batch, const Tensor& y) { return train::accuracy(model(batch), y); }}};
    options.before_update = [](Gradients& gradients) { optim::clip_grad_norm(gradients, 0.5); };
    options.log = nullptr;
    const Tensor weight = tensor({1.0, 5.0, 0.2});
    const auto loss = [&](const Tensor& batch, const Tensor& y) {
        return nn::cross_entropy(model(batch), y, {.weight = weight});
    };
    train::History history = train::fit(model, sgd, dataset.narrow(0, row_count), loss, options);
    return {model.state(), std::move(history)};
}

void check_matches_single_process(Index row_count, FitOptions options) {
    const TrainingResult expected = train_classifier(row_count, options);
    options.ranks = train::mpi_world();
    const TrainingResult actual = train_classifier(row_count, options);
    CHECK(actual.history.stop == expected.history.stop);
    CHECK(actual.history.best_epoch == expected.history.best_epoch);
    for (const auto& [name, values] : expected.history.series)
        CHECK_MESSAGE(allclose(tensor(actual.history[name]), tensor(values), {.rtol = 1e-9, .atol = 1e-11}), name);
    for (const auto& [name, value] : options.ranks.broadcast(actual.state)) {
        CHECK_MESSAGE(allclose(actual.state.at(name), expected.state.at(name), {.rtol = 1e-9, .atol = 1e-11}), name);
        CHECK_MESSAGE(equal(actual.state.at(name), value), name);
    }
}

TEST_CASE("data-parallel fit matches single-process fit, and all ranks are bitwise identical") {
    REQUIRE(train::mpi_world().size() > 1);
    // The last batch has 13 rows; 2 rows, which leaves one of three ranks empty; and 1 row, which is merged.
    for (const Index row_count : {113, 102, 101})
        check_matches_single_process(row_count, {.epochs = 3, .batch_size = 25});
    check_matches_single_process(113, {.epochs = 2, .batch_size = 25, .compile = false});
}

TEST_CASE("early stopping ends all ranks at the same epoch") {
    check_matches_single_process(60, {.epochs = 100, .batch_size = 10, .early_stopping = {.patience = 2}});
}

TEST_CASE("ranks are bitwise identical after every step, and one rank's callback stops all") {
    const train::Ranks ranks = train::mpi_world();
    manual_seed(2);
    nn::Sequential model(nn::Linear(300, 100), nn::BatchNorm1d(100), nn::Linear(100, 300));
    optim::Adam adam(model.parameters());
    FitOptions options{.log = nullptr, .ranks = ranks};
    options.on_step = [&](train::Progress& progress) {
        const State local_state = model.state();
        for (const auto& [name, value] : ranks.broadcast(local_state))
            CHECK_MESSAGE(equal(local_state.at(name), value), name);
        progress.stop = ranks.rank() == 1 && progress.history.steps == 5;
    };
    const auto history =
        train::fit(model, adam, rand({320, 300}), [&](const Tensor& x) { return nn::mse_loss(model(x), x); }, options);
    CHECK(history.stop == train::Stop::requested);
    CHECK(history.steps == 5);
}

TEST_CASE("dropout's masks differ between ranks") {
    const train::Ranks ranks = train::mpi_world();
    manual_seed(3);
    nn::Linear model(1, 1);
    optim::SGD sgd(model.parameters());
    Tensor mask;
    const auto loss = [&](const Tensor& x) {
        mask = nn::dropout(ones({x.size(0), 64}), 0.5, true);
        return mean(model(x));
    };
    train::fit(model, sgd, ones({6, 1}), loss, {.epochs = 1, .log = nullptr, .ranks = ranks});
    CHECK(equal(ranks.broadcast(State{{"mask", mask}}).at("mask"), mask) == (ranks.rank() == 0));
}

}  // namespace
}  // namespace xg::test
