#include "train/problems.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/runtime/settings.hpp>

namespace xg::test {
namespace {

TEST_CASE("predict runs in eval mode and in batches") {
    SignClassifier net;
    const Tensor x = SignClassifier::make_examples(11)[0];
    std::vector<Index> sizes;
    const auto record_batch_size = [&](Arg batch) { return sizes.push_back(batch.size(0)), net.model(batch); };
    const Tensor batched_output = train::predict(net.model, x, record_batch_size, {.batch_size = 5});
    const Tensor unbatched_output = train::predict(net.model, x);
    CHECK(sizes == std::vector<Index>{5, 5, 1});
    CHECK(train::predict(net.model, zeros({0, 3})).shape() == Shape{0, 2});
    CHECK(throws_error([&] { train::predict(net.model, x, [](Arg batch) { return sum(batch); }); }, "predict",
                       {"(11, 3)"}));
    net.model.eval();
    CHECK(close(batched_output, net.model(x)));
    CHECK(close(unbatched_output, net.model(x)));
}

TEST_CASE("accuracy is the fraction of rows whose argmax equals the label") {
    const Tensor scores = tensor({{1.0, 2.0}, {5.0, 4.0}, {0.0, 1.0}, {nan, nan}});
    CHECK(train::accuracy(scores, tensor({1, 0, 0, 0})).item() == 0.5);
    CHECK(throws_error([&] { train::accuracy(scores, tensor({1, 0})); }, "accuracy", {"(4, 2)", "(2)"}));
    CHECK(throws_error([&] { train::accuracy(scores, tensor({1, 0, 2, 0})); }, "accuracy", {"label 2"}));
}

TEST_CASE("gradient throws for predict only if its input depends on a source") {
    nn::Linear model(1, 1);
    model.weight.assign(3);
    model.bias.assign(0);
    const Tensor x = full({1, 1}, 2.0F);
    Tape tape({.persistent = true});
    const Tensor loss = sum(model(x) * train::predict(model, x));
    const Tensor chained = sum(train::predict(model, model(x)));
    CHECK(has_values(tape.gradient(loss, model.weight), {12}));
    CHECK(throws_error([&] { tape.gradient(loss, x); }, "gradient", {"predict"}));
    CHECK(throws_error([&] { tape.gradient(chained, model.parameters()); }, "gradient", {"predict"}));
}

TEST_CASE("predict does not keep the base of a view alive") {
    constexpr Index batch_size = 16;
    nn::Linear model(2, 1024);
    const Tensor x = ones({40 * batch_size, 2});
    release_memory();
    const std::size_t initial_usage = memory_usage().used;
    const Tensor column = train::predict(model, x, [&](Arg t) { return select(model(t), 1, 0); }, {batch_size});
    CHECK(memory_usage().peak - initial_usage < 10 * batch_size * 1024 * sizeof(float));
    CHECK(close(column, select(model(x), 1, 0)));
}

}  // namespace
}  // namespace xg::test
