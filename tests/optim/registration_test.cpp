#include "support/checks.hpp"

#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xg::test {
namespace {

struct TwoParameters {
    static Gradients make_unit_gradient(const Variable& variable) {
        Gradients gradients;
        gradients.set(variable, ones({}));
        return gradients;
    }

    Variable first{zeros({})};
    Variable second{zeros({})};
    optim::SGD first_optimizer{{first}, {.lr = 1}};
};

TEST_CASE_FIXTURE(TwoParameters, "step rejects gradients for none of its parameters, but accepts empty ones") {
    const Gradients foreign = make_unit_gradient(second);
    CHECK(throws_error([&] { first_optimizer.step(foreign); }, "SGD", {"none of the 1 gradients"}));
    CHECK(throws_error([&] { optim::Adam({first}).step(foreign); }, "Adam", {"another model"}));
    optim::SGD({second}).step(foreign);  // a destroyed optimizer shares nothing
    CHECK(throws_error([&] { first_optimizer.step(foreign); }, "SGD"));
    first_optimizer.step(Gradients());
    CHECK(first.value().item() == 0);
}

TEST_CASE_FIXTURE(TwoParameters, "optimizers may share gradients that reach only one of them") {
    optim::SGD original({second}, {.lr = 1});
    optim::SGD second_optimizer = std::move(original);
    for (const Variable& variable : {second, second, second, first, first}) {
        const Gradients gradients = make_unit_gradient(variable);
        first_optimizer.step(gradients);
        second_optimizer.step(gradients);
    }
    CHECK(first.value().item() == -2);
    CHECK(second.value().item() == -3);
}

TEST_CASE_FIXTURE(TwoParameters, "optimizers whose gradients are swapped throw in the second iteration") {
    optim::SGD second_optimizer({second});
    first_optimizer.step(make_unit_gradient(second));
    second_optimizer.step(make_unit_gradient(first));
    CHECK(throws_error([&] { first_optimizer.step(make_unit_gradient(second)); }, "SGD"));
}

}  // namespace
}  // namespace xg::test
