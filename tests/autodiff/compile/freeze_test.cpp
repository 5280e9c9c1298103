#include "autodiff/compile/trainer.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/compile/freeze.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/nn/embedding.hpp>

#include <future>

namespace xg::test {
namespace {

Frozen freeze_model(nn::Layer& model) {
    model.eval();
    return freeze([&](Arg row) { return model(row); }, zeros({1, Trainer::feature_count}));
}

Tensor run_row(Runner& runner, Arg row) {
    return generate<float>(row.shape(), [&](std::span<float> output) { runner.run(to_vector<float>(row), output); });
}

TEST_CASE("a frozen model is bitwise identical to eager, and unaffected by later training") {
    Trainer trainer;
    const Frozen frozen = freeze_model(trainer.model);
    Runner runner = frozen.runner();
    const Tensor row = Sampler().uniform({1, Trainer::feature_count}, f32);
    const Tensor expected = trainer.model(row);
    CHECK(is_bitwise_equal(run_row(runner, row), expected));

    const auto step = compile(std::ref(trainer));
    for (int call = 0; call < 4; ++call) step(row);
    CHECK_FALSE(is_bitwise_equal(trainer.model(row), expected));
    CHECK(is_bitwise_equal(run_row(runner, row), expected));
    CHECK(is_bitwise_equal(frozen(row), expected));
}

TEST_CASE("a frozen matmul with prepacked weights is bitwise identical to eager") {
    Sampler sampler;
    for (const auto& [row_count, inner_size, column_count] :
         {std::array{5, 3, 1}, {9, 0, 7}, {8, 600, 70}, {40, 1100, 129}, {700, 9, 1030}}) {
        const Tensor weight = sampler.uniform({column_count, inner_size}, f32);
        const auto eager = [&](Arg x) { return linear(tanh(matmul(linear(x, weight), weight)), weight); };
        const Frozen frozen = freeze(eager, zeros({row_count, inner_size}));
        const Tensor x = sampler.uniform({row_count, inner_size}, f32);
        CHECK(is_bitwise_equal(frozen(x), eager(x)));
    }
}

TEST_CASE("runners on several threads outlive the model and the Frozen") {
    const Tensors rows = split(Sampler().uniform({100, Trainer::feature_count}, f32), 1);
    Tensors expected;
    std::vector<Runner> runners;
    {
        Trainer trainer;
        const Frozen frozen = freeze_model(trainer.model);
        for (int thread = 0; thread < 4; ++thread) runners.push_back(frozen.runner());
        for (const Tensor& row : rows) expected.push_back(trainer.model(row));
    }
    const auto run_all_rows = [&](Runner runner) {
        Tensors outputs;
        for (const Tensor& row : rows) outputs.push_back(run_row(runner, row));
        return outputs;
    };
    std::vector<std::future<Tensors>> futures;
    for (Runner& runner : runners) futures.push_back(std::async(std::launch::async, run_all_rows, std::move(runner)));
    for (auto& outputs : futures) CHECK(is_bitwise_equal(outputs.get(), expected));
}

TEST_CASE("a frozen function supports multiple inputs and outputs of any dtype") {
    const auto f = [](Arg x, Arg counts) { return std::tuple{x * counts, argmax(x), x > 0}; };
    Runner runner = freeze(f, zeros({3}, f64), zeros({3}, i64)).runner();
    std::vector<double> products(3);
    std::array<Index, 1> max_index{};
    std::array<bool, 3> positive{};
    runner.run({std::array{1.5, 4.0, -1.0}, std::array<Index, 3>{2, 3, 4}}, {products, max_index, positive});
    CHECK(products == Numbers{3, 12, -4});
    CHECK(max_index[0] == 1);
    CHECK(positive == std::array{true, true, false});
}

TEST_CASE("a frozen function can return arguments, constants, views, duplicates and empty tensors") {
    const Tensor constant = Sampler(1).uniform({4, 5});
    const auto f = [&](Arg x, Arg /*unused*/) {
        const Tensor y = exp(x);
        const Tensor empty = narrow(y, 0, 0, 0);
        return Tensors{x,      select(x, 0, 2), transpose(x), constant,   select(constant, 0, 1), constant * 2,   y, y,
                       exp(x), flip(y, 1),      empty + 1,    sum(empty), select(exp(x), 0, 3),   select(y, 1, 1)};
    };
    const Tensor x = Sampler().uniform({4, 5});
    const Frozen frozen = freeze(f, constant, constant);
    for (const MemoryLayout memory_layout : memory_layouts)
        CHECK(is_bitwise_equal(frozen.call({with_memory_layout(x, memory_layout), x}), f(x, x)));
}

TEST_CASE("an output buffer can alias an input buffer") {
    Runner runner = freeze([](Arg a, Arg b) { return std::pair{b, a}; }, zeros({2}), zeros({2})).runner();
    std::array a{1.0F, 2.0F};
    std::array b{3.0F, 4.0F};
    runner.run({a, b}, {a, b});
    CHECK(a == std::array{3.0F, 4.0F});
    CHECK(b == std::array{1.0F, 2.0F});
}

TEST_CASE("freeze accepts constant indices and indices from argmax") {
    const auto f = [](Arg x) { return gather(x, 0, argmax(x, 0, true)) + index_select(x, 0, tensor({2, 0})); };
    CHECK(has_values(freeze(f, zeros({3}))(tensor({1, 7, 3}, f32)), {10, 8}));
}

TEST_CASE("a frozen function checks the indices in its input on each run") {
    nn::Embedding embedding(5, 2);
    const auto eager = [&](Arg tokens) { return embedding(tokens) + embedding(narrow(tokens, 1, 1, 1)); };
    const Frozen frozen = freeze(eager, zeros({2, 2}, i64));
    const Tensor tokens = tensor({{4, 0}, {2, 3}});
    CHECK(is_bitwise_equal(frozen(tokens), eager(tokens)));

    Runner runner = frozen.runner();
    std::vector<float> output(8, 7);
    CHECK(throws_error([&] { runner.run(std::array<Index, 4>{0, 1, 2, 5}, output); }, "embedding", {"5", "[0, 5)"}));
    CHECK(throws_error([&] { runner.run(std::array<Index, 4>{-1, 1, 2, 3}, output); }, "embedding", {"-1"}));
    CHECK(output == std::vector<float>(8, 7));
    runner.run(to_vector<Index>(tokens), output);
    CHECK(output == to_vector<float>(eager(tokens)));

    // Only the elements that are used as indices are checked.
    const Frozen by_column = freeze([&](Arg rows) { return embedding(select(rows, 1, 1)); }, zeros({2, 2}, i64));
    CHECK(is_bitwise_equal(by_column(tensor({{9, 4}, {-9, 2}})), embedding(tensor({4, 2}))));
    CHECK(throws_error([&] { by_column(tensor({{0, 4}, {0, 6}})); }, "embedding", {"6"}));
}

TEST_CASE("freeze rejects assignments, random numbers and value reads, without side effects") {
    const Variable weight(ones({2}));
    optim::SGD sgd({weight}, {.lr = 0.5, .momentum = 0.9, .dampening = 0.5});
    const Tensor initial_generator_state = default_generator().get_state();
    const auto is_rejected = [](const std::function<void(Arg)>& action, const std::string& reason) {
        const auto function = [&](Arg x) {
            action(x);
            return x;
        };
        return throws_error([&] { freeze(function, zeros({2})); }, "freeze", {reason});
    };
    const auto step = [&](Arg x) {
        Tape tape;
        sgd.step(tape.gradient(sum(weight * x), sgd.parameters()));
    };
    CHECK(is_rejected([&](Arg x) { weight.assign(x); }, "assigns"));
    CHECK(is_rejected(step, "assigns"));
    CHECK(is_rejected([&](Arg x) { weight.assign(x); }, "eval mode"));
    CHECK(is_rejected([](Arg x) { nn::dropout(x, 0.5); }, "random"));
    CHECK(is_rejected([](Arg x) { sum(x).item(); }, "reads a value"));
    CHECK(is_rejected([&](Arg /*x*/) { to_vector<float>(weight); }, "reads a value"));
    CHECK(is_rejected([](Arg x) { gather(x, 0, x.to(i64)); }, "reads a value"));
    CHECK(is_rejected([](Arg x) { freeze(exp, x); }, "being frozen"));
    CHECK(throws_error([] { freeze([](Arg /*x*/) { return Tensors(); }, zeros({2})); }, "freeze", {"no tensor"}));

    CHECK(is_bitwise_equal(default_generator().get_state(), initial_generator_state));
    step(ones({2}));
    CHECK(has_values(weight, {0.5, 0.5}));
}

TEST_CASE("a tensor that escapes from freeze throws when used") {
    Tensor escaped;
    const Frozen frozen = freeze([&](Arg x) { return escaped = x + 1; }, zeros({}));
    CHECK(throws_error([&] { escaped.item(); }, "Tensor", {"inside freeze"}));
    CHECK(throws_error([&] { compile(exp)(escaped); }, "Tensor", {"inside freeze"}));
    CHECK(has_values(frozen(ones({})), {2}));
}

TEST_CASE("freeze and compile nest in either order") {
    const auto doubled = compile([](Arg x) { return x * 2; });
    const auto f = compile([&](Arg x) {
        const Tensor shift = x + 1;
        return freeze([&](Arg y) { return doubled(y) + shift; }, x)(x * 10) - 1;
    });
    for (const double value : {1, 2, 3}) CHECK(has_values(f(tensor(value)), {21 * value}));
}

TEST_CASE("a size or dtype mismatch throws before any output is written") {
    const Frozen frozen = freeze(exp, zeros({2, 3}));
    Runner runner = frozen.runner();
    std::vector<float> valid(6);
    std::vector<float> too_short(5);
    std::vector<double> wrong_dtype(6);
    CHECK(throws_error([&] { runner.run(too_short, valid); }, "run", {"input 0", "(2, 3)", "5"}));
    CHECK(throws_error([&] { runner.run(valid, too_short); }, "run", {"output 0", "(2, 3)", "5"}));
    CHECK(throws_error([&] { runner.run(wrong_dtype, valid); }, "run", {"f32", "f64"}));
    CHECK(throws_error([&] { runner.run({valid, valid}, {valid}); }, "run", {"1 input", "2"}));
    CHECK(throws_error([&] { frozen(zeros({3, 2})); }, "Frozen", {"(2, 3)", "(3, 2)"}));
    CHECK(throws_error([&] { frozen(zeros({2, 3}, f64)); }, "Frozen", {"f32", "f64"}));
    CHECK(throws_error([&] { frozen.call({}); }, "Frozen", {"1 input"}));
    CHECK(valid == std::vector<float>(6, 0));
    runner.run(valid, valid);
    CHECK(valid == std::vector<float>(6, 1));
}

}  // namespace
}  // namespace xg::test
