// Complete training runs: convergence, memory use, and determinism across thread counts.
#include "support/checks.hpp"
#include "support/samples.hpp"
#include "support/threads.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/nn/activations.hpp>
#include <xgrad/nn/autoencoder.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

void train_to_reconstruct(nn::Layer& model, optim::Optimizer& optimizer, Arg rows, int step_count) {
    for (int step = 0; step < step_count; ++step) {
        Tape tape;
        optimizer.step(tape.gradient(nn::mse_loss(model(rows), rows), optimizer.parameters()));
    }
}

/// The output of a model with dropout after a short run.
Tensor train_with_seed(std::uint64_t seed) {
    manual_seed(seed);
    nn::Sequential model{nn::Linear(300, 200), nn::Tanh(), nn::Dropout(0.2), nn::Linear(200, 300)};
    optim::AdamW adam(model.parameters());
    const Tensor rows = randn({70, 300});
    train_to_reconstruct(model, adam, rows, 5);
    return model(rows);
}

TEST_CASE("a default Autoencoder reconstructs signed data") {
    manual_seed(0);
    const Tensor rows = matmul(randn({64, 2}), randn({2, 6})) - 3;
    nn::Autoencoder model({6, 32, 3});
    optim::Adam adam(model.parameters(), {.lr = 0.01});
    train_to_reconstruct(model, adam, rows, 500);
    CHECK(nn::mse_loss(model(rows), rows).item() < 0.02);
    CHECK(model.encode(rows).shape() == Shape{64, 3});
    CHECK(is_bitwise_equal(model.decode(model.encode(rows)), model(rows)));
}

TEST_CASE("memory use is constant over a million forward passes and a million steps") {
    nn::Linear model(2, 2);
    optim::SGD sgd(model.parameters(), {.lr = 0.01, .momentum = 0.9});
    const Tensor rows = Sampler().uniform({3, 2}, f32);
    train_to_reconstruct(model, sgd, rows, 10);
    const std::size_t before = memory_usage().used;
    for (int pass = 0; pass < 1'000'000; ++pass) model(rows);
    train_to_reconstruct(model, sgd, rows, 1'000'000);
    CHECK(memory_usage().used <= before + 100'000);
    CHECK(close(model(rows), rows, 1e-3));
}

TEST_CASE("training is bitwise identical on 1, 2 and 3 threads") {
    const auto run = [] { return train_with_seed(1); };
    const Tensor expected = run_with_threads(1, run);
    for (const int thread_count : {2, 3}) CHECK(is_bitwise_equal(run_with_threads(thread_count, run), expected));
}

TEST_CASE("two threads train while four run inference on a shared model") {
    nn::Sequential shared{nn::Linear(40, 60), nn::Dropout(0.5), nn::Linear(60, 40)};
    shared.eval();
    const Tensor rows = Sampler().uniform({9, 40}, f32);
    const auto serve = [&] {
        Tensor y = rows;
        for (int i = 0; i < 300; ++i) y = shared(y) + rows;
        return y;
    };
    const std::vector<std::function<Tensor()>> jobs{
        [] { return train_with_seed(1); }, [] { return train_with_seed(2); }, serve, serve, serve, serve};

    std::vector<std::future<Tensor>> futures;
    futures.reserve(jobs.size());
    for (const auto& job : jobs) futures.push_back(std::async(std::launch::async, job));
    for (const auto& result : futures) result.wait();
    for (std::size_t i = 0; i < jobs.size(); ++i) CHECK(is_bitwise_equal(futures[i].get(), jobs[i]()));
}

}  // namespace
}  // namespace xg::test
