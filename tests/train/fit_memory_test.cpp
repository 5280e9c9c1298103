#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/nn/linear.hpp>
#include <xgrad/nn/losses.hpp>
#include <xgrad/optim/sgd.hpp>
#include <xgrad/train/fit.hpp>

#include <memory>

namespace xg::test {
namespace {

TEST_CASE("fit keeps the last completed step and the model's mode when an allocation fails") {
    const Tensor x = Sampler().uniform({4, 2}, f32);
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> log(std::tmpfile(), std::fclose);
    const auto train_weights = [&](const auto& run_with_failure) {
        manual_seed(0);
        nn::Linear model(2, 2);
        model.eval();
        optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9});
        const auto fit_steps = [&](Index step_count) {
            train::fit(model, sgd, x, [&](Arg rows) { return nn::mse_loss(model(rows), rows); },
                       {.epochs = step_count, .shuffle = false, .validation = x, .log = log.get()});
        };
        run_with_failure([&] { fit_steps(2); });
        REQUIRE_FALSE(model.is_training());
        fit_steps(2 - sgd.state().at("state.0.step").item<Index>());
        return Tensors{model.weight, model.bias};
    };
    const Tensors expected = train_weights([](const auto& /*work*/) {});
    for_each_allocation_failure(
        [&](const auto& run_with_failure) { REQUIRE(is_bitwise_equal(train_weights(run_with_failure), expected)); });
}

}  // namespace
}  // namespace xg::test
