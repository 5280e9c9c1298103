#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/sgd.hpp>

#include <cfenv>

namespace xg::test {
namespace {

using optim::Adam, optim::AdamW, optim::SGD;

/// Repeats `make_optimizer_case` of tests/reference/training.py.
template <class Optimizer, class Options>
void check_trajectory(const std::string& name, const Options& options) {
    const Tensors trajectory = get_numbered_tensors(reference("optimizer/" + name), "w");
    for (const DType dtype : float_dtypes) {
        const Variable u(select(trajectory.at(0), 0, 0).to(dtype));
        const Variable v(select(trajectory.at(0), 0, 1).to(dtype));
        Optimizer optimizer({u, v}, options);
        for (std::size_t step = 0; step + 1 < trajectory.size(); ++step) {
            INFO(text(name, " in ", dtype, ", step ", step));
            if (step == 4) optimizer.set_lr(optimizer.lr() / 2);
            Tape tape;
            optimizer.step(tape.gradient(sum(step % 3 == 0 ? sin(u) : sin(u) * v), optimizer.parameters()));
            CHECK(close(stack({u, v}), trajectory[step + 1], dtype == f32 ? 1e-6 : 1e-12));
        }
    }
}

Gradients make_gradients(const Variable& weight, Arg gradient) {
    Gradients gradients;
    gradients.set(weight, gradient);
    return gradients;
}

TEST_CASE("SGD follows PyTorch's trajectory") {
    const auto check = check_trajectory<SGD, optim::SGDOptions>;
    check("sgd", {});
    check("sgd.decay", {.lr = 0.1, .weight_decay = 0.3});
    check("sgd.momentum", {.lr = 0.1, .momentum = 0.9});
    check("sgd.dampening", {.lr = 0.1, .momentum = 0.8, .dampening = 0.4, .weight_decay = 0.3});
    check("sgd.nesterov", {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.3, .nesterov = true});
}

TEST_CASE("Adam and AdamW follow PyTorch's trajectories") {
    check_trajectory<Adam>("adam", optim::AdamOptions{});
    check_trajectory<Adam>("adam.options", optim::AdamOptions{0.1, {0.7, 0.9}, 0.01, 0.3});
    check_trajectory<AdamW>("adamw", optim::AdamWOptions{});
    check_trajectory<AdamW>("adamw.options", optim::AdamWOptions{0.1, {0.7, 0.9}, 0.01, 0.3});
}

TEST_CASE("weight decay applies when the gradient is zero") {
    const Variable a(tensor(1.0F));
    const Variable b(tensor(1.0F));
    const Variable c(tensor(1.0F));
    SGD({a}, {.lr = 0.1, .weight_decay = 0.5}).step(make_gradients(a, zeros({})));
    AdamW({b}, {.lr = 0.1, .weight_decay = 0.5}).step(make_gradients(b, zeros({})));
    Adam({c}, {.lr = 0.1, .weight_decay = 0.5}).step(make_gradients(c, zeros({})));
    CHECK(has_values(stack({a, b, c}), {0.95, 0.95, 0.9}));
}

TEST_CASE("a weight that is listed twice is stepped once") {
    const Variable w(tensor(1.0F));
    SGD sgd({w, w}, {.lr = 0.1});
    Tape tape;
    sgd.step(tape.gradient(2 * w + 3 * w, sgd.parameters()));
    CHECK(has_values(w, {0.5}));
}

TEST_CASE("an update is in place only if no other tensor references the storage") {
    const Variable w(ones({1000}));
    SGD sgd({w}, {.lr = 0.25});
    const Gradients gradients = make_gradients(w, ones({1000}));
    const auto get_data_pointer = [&] { return Elements<float>(w).data(); };

    const float* const original = get_data_pointer();
    sgd.step(gradients);
    CHECK(get_data_pointer() == original);
    const Tensor view = narrow(w, 0, 5, 2);
    sgd.step(gradients);
    CHECK(has_values(view, {0.75, 0.75}));

    Tape tape;
    const Tensor loss = sum(square(w));
    sgd.step(gradients);
    CHECK(is_bitwise_equal(tape.gradient(loss, w), ones({1000})));
    CHECK(is_bitwise_equal(w, full({1000}, 0.25)));
}

TEST_CASE("updates take strided weights and gradients") {
    const Tensor start = Sampler(1).uniform({19, 35});
    const Tensor gradient = Sampler(2).uniform({19, 35});
    for (const MemoryLayout storage : memory_layouts) {
        const Variable w(with_memory_layout(start, storage));
        SGD({w}, {.lr = 0.5, .momentum = 0.9}).step(make_gradients(w, with_memory_layout(gradient, storage)));
        CHECK(close(w, start - gradient / 2));
    }
    const Variable repeated(broadcast_to(tensor(1.0), {3}));
    SGD({repeated}, {.lr = 1}).step(make_gradients(repeated, tensor({1, 2, 3})));
    CHECK(has_values(repeated, {0, -1, -2}));
}

TEST_CASE("an optimizer's state converts to its weight's new dtype") {
    const Variable w(tensor(0.0F));
    SGD sgd({w}, {.lr = 1, .momentum = 0.5});
    sgd.step(make_gradients(w, ones({})));
    w.convert(f64);
    sgd.step(make_gradients(w, ones({})));
    CHECK(is_bitwise_equal(w, tensor(-2.5)));
}

TEST_CASE("momentum buffers flush subnormals to zero") {
    const Variable w(zeros({1}));
    SGD sgd({w}, {.lr = 1e30, .momentum = 0.9});
    sgd.step(make_gradients(w, ones({1})));
    const Gradients zero_gradients = make_gradients(w, zeros({1}));
    for (int i = 0; i < 20'000; ++i) sgd.step(zero_gradients);
    w.assign(0);
    sgd.step(zero_gradients);  // the huge learning rate would amplify any remaining momentum
    CHECK(has_values(w, {0}, 0));

    const volatile float smallest = std::numeric_limits<float>::min();
    CHECK(smallest / 2 > 0);
    CHECK(std::fegetround() == FE_TONEAREST);
}

TEST_CASE("optimizers reject invalid options") {
    const std::vector weights{Variable(ones({2}))};
    CHECK(throws_error([] { return SGD(std::vector<Variable>{}); }, "SGD", {"parameters is empty"}));
    CHECK(
        throws_error([] { return SGD({Variable(ones({2}), {.trainable = false})}); }, "SGD", {"(2)", "not trainable"}));
    CHECK(throws_error([&] { return SGD(weights, {.lr = nan}); }, "SGD", {"lr"}));
    CHECK(throws_error([&] { return SGD(weights, {.nesterov = true}); }, "SGD", {"nesterov"}));
    CHECK(throws_error([&] { return Adam(weights, {.betas = {0.9, 1}}); }, "Adam", {"beta"}));
    CHECK(throws_error([&] { AdamW(weights).set_lr(-1); }, "AdamW", {"lr", "-1"}));
}

}  // namespace
}  // namespace xg::test
