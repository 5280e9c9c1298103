#include "support/checks.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

#include <xgrad/autodiff/backward/tape.hpp>
#include <xgrad/autodiff/compile/compile.hpp>
#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/autodiff/ops/reduce.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/transforms/gradcheck.hpp>
#include <xgrad/nn/recurrent.hpp>

namespace xg::test {
namespace {

/// The results of a cell or a layer, under their names in tests/reference/recurrent.py.
State to_named_results(const Tensor& h) { return {{"h", h}}; }
State to_named_results(const nn::LSTMState& state) { return {{"h", state.h}, {"c", state.c}}; }
template <class HiddenState>
State to_named_results(const nn::RecurrentResult<HiddenState>& result) {
    State named = to_named_results(result.state);
    named["output"] = result.output;
    return named;
}

template <class Recurrent>
State run_recurrent(const Recurrent& module, Arg x, Arg h = {}, Arg c = {}, Arg lengths = {}) {
    const auto call = [&](const auto& state) {
        if constexpr (std::derived_from<Recurrent, nn::RNNBase>) {
            return to_named_results(module(x, state, lengths));
        } else {
            return to_named_results(module(x, state));
        }
    };
    if constexpr (std::invocable<Recurrent, Tensor, nn::LSTMState>) {
        return call(nn::LSTMState{h, c});
    } else {
        return call(h);
    }
}

Tensor sum_squared_results(const State& results) {
    Tensor total = zeros({});
    for (const auto& [name, result] : results) total = total + sum(square(result));
    return total;
}

/// The results, and the gradients of the input and the weights.
template <class Recurrent>
Tensors compute_results_and_gradients(const Recurrent& module, Arg x, Arg lengths = {}) {
    const Variable input(x);
    std::vector<Variable> sources = module.parameters();
    sources.push_back(input);
    Tape tape;
    const State results = run_recurrent(module, input, {}, {}, lengths);
    const Gradients gradients = tape.gradient(sum_squared_results(results), sources);
    Tensors tensors;
    for (const auto& [name, result] : results) tensors.push_back(result);
    for (const Variable& source : sources) tensors.push_back(gradients[source]);
    return tensors;
}

template <class Recurrent>
void check_recurrent(Recurrent module, const std::string& name) {
    const State& expected = reference("recurrent/" + name);
    const State weights = extract_state_dict(expected);
    for (const DType dtype : float_dtypes) {
        INFO(text(name, " in ", dtype));
        module.to(dtype);
        module.load_state(weights);
        NamedVariables named = module.named_parameters();
        std::vector<Variable> sources = module.parameters();
        const auto input = [&](const std::string& key) {
            if (!expected.contains(key)) return Tensor();
            return named.emplace_back(key, sources.emplace_back(expected.at(key).to(dtype))).second.value();
        };
        Tape tape;
        const Tensor lengths = expected.contains("lengths") ? expected.at("lengths") : Tensor();
        const State results = run_recurrent(module, input("x"), input("h0"), input("c0"), lengths);
        const Gradients gradients = tape.gradient(sum_squared_results(results), sources);
        for (const auto& [key, result] : results) {
            CHECK(result.dtype() == dtype);
            CHECK(close(result, expected.at(key)));
        }
        for (const auto& [key, source] : named) CHECK(close(gradients[source], expected.at("d." + key)));
    }
}

TEST_CASE("recurrent cells and layers agree with PyTorch") {
    check_recurrent(nn::RNNCell(3, 2, {.nonlinearity = nn::RNNNonlinearity::relu}), "rnn_cell");
    check_recurrent(nn::GRUCell(3, 2), "gru_cell");
    check_recurrent(nn::LSTMCell(1, 2), "lstm_cell");
    check_recurrent(nn::RNN(1, 2, {.num_layers = 2, .bidirectional = true}), "rnn");
    check_recurrent(nn::RNN(3, 2, {.nonlinearity = nn::RNNNonlinearity::relu, .bias = false}), "rnn.relu");
    check_recurrent(nn::GRU(1, 2, {.bidirectional = true}), "gru");
    check_recurrent(nn::LSTM(1, 2), "lstm");
    check_recurrent(nn::LSTM(2, 1, {.num_layers = 2, .batch_first = true, .bidirectional = true}), "lstm.lengths");
}

TEST_CASE("recurrent layers pass gradcheck to second order") {
    const auto check = [](auto module, const Shape& shape, Arg lengths) {
        const auto loss = [&](Arg x) { return sum_squared_results(run_recurrent(module, x, {}, {}, lengths)); };
        CHECK(gradcheck({.order = 2}, module, loss, Sampler().uniform(shape)));
    };
    manual_seed(1);
    check(nn::RNN(2, 2, {.num_layers = 2, .dropout = 0.25}), {6, 2, 2}, {});
    check(nn::GRU(1, 2, {.bidirectional = true}), {6, 2, 1}, tensor({6, 3}));
    check(nn::LSTM(1, 2), {6, 2, 1}, tensor({2, 5}));
    check(nn::LSTMCell(2, 2), {3, 2}, {});
}

TEST_CASE("recurrent layers are bitwise identical when compiled") {
    const auto check = [](const auto& module, const Shape& shape, Arg lengths) {
        const auto eager = [&](Arg x) { return compute_results_and_gradients(module, x, lengths); };
        const auto compiled = compile(eager);
        Sampler sampler;
        for (int call = 0; call < 3; ++call) {
            const Tensor x = sampler.uniform(shape, f32);
            CHECK(is_bitwise_equal(compiled(x), eager(x)));
        }
        CHECK(compiled.stats().hits > 0);
    };
    check(nn::LSTM(5, 64, {.batch_first = true}), {32, 7, 5}, {});
    check(nn::LSTM(3, 135), {6, 9, 3}, {});
    check(nn::GRU(3, 23, {.num_layers = 2, .bidirectional = true}), {8, 5, 3}, tensor({8, 1, 0, 4, 7}));
    check(nn::RNN(4, 17), {9, 4}, {});
}

TEST_CASE("values past a sequence's length affect neither outputs nor gradients") {
    const nn::LSTM lstm(2, 3, {.num_layers = 2, .batch_first = true, .bidirectional = true});
    const Tensor x = Sampler().uniform({3, 7, 2}, f32);
    const Tensor lengths = tensor({3, 7, 0});
    const Tensor is_valid = reshape(arange(7), {7, 1}) < reshape(lengths, {3, 1, 1});
    for (const double padding_value : {nan, inf}) {
        CHECK(is_bitwise_equal(compute_results_and_gradients(lstm, where(is_valid, x, padding_value), lengths),
                               compute_results_and_gradients(lstm, x, lengths)));
    }
    const Tensor initial_state = Sampler(1).uniform({4, 3, 3}, f32);
    CHECK(is_bitwise_equal(select(lstm(x, {initial_state, initial_state}, lengths).state.c, 1, 2),
                           select(initial_state, 1, 2)));
}

TEST_CASE("recurrent dropout applies between layers, and only in training mode") {
    const Tensor x = Sampler().uniform({4, 2, 3}, f32);
    const nn::GRU single(3, 5, {.dropout = 0.5});
    CHECK(is_bitwise_equal(single(x).output, single(x).output));
    nn::GRU stacked(3, 5, {.num_layers = 2, .dropout = 1});
    CHECK(is_bitwise_equal(stacked(x).output, stacked(-x).output));
    stacked.eval();
    CHECK_FALSE(is_bitwise_equal(stacked(x).output, stacked(-x).output));
}

TEST_CASE("recurrent weights are initialized uniformly within 1 / sqrt(hidden_size)") {
    manual_seed(0);
    for (const Variable& weight : nn::LSTM(4, 100).parameters()) {
        CHECK(has_values(amax(weight), {0.1}, 0.005));
        CHECK(has_values(amin(weight), {-0.1}, 0.005));
    }
}

TEST_CASE("recurrent layers accept an empty batch, and report invalid sizes") {
    const nn::LSTM lstm(3, 4);
    CHECK(compute_results_and_gradients(lstm, zeros({7, 0, 3})).front().shape() == Shape{1, 0, 4});
    const Tensor x = zeros({5, 2, 3});
    CHECK(throws_error([] { nn::GRU(3, 0); }, "GRU", {"3 and 0"}));
    CHECK(throws_error([] { nn::RNN(3, 4, {.num_layers = 0}); }, "RNN", {"layer", "0"}));
    CHECK(throws_error([] { nn::LSTM(3, 4, {.dropout = 1.5}); }, "LSTM", {"1.5"}));
    CHECK(throws_error([&] { lstm(zeros({5, 2, 6})); }, "LSTM", {"(length, batch, 3)", "(5, 2, 6)"}));
    CHECK(throws_error([&] { lstm(zeros({0, 2, 3})); }, "LSTM", {"(0, 2, 3)", "no time steps"}));
    CHECK(throws_error([&] { lstm(x, {zeros({1, 2, 4}), zeros({2, 4})}); }, "LSTM", {"(1, 2, 4)", "not (2, 4)"}));
    CHECK(throws_error([&] { lstm(x, {}, tensor({1, 2, 3})); }, "LSTM", {"lengths", "(5, 2, 3)"}));
    CHECK(throws_error([&] { lstm(x, {}, tensor({1, 9})); }, "LSTM", {"length 9"}));
    CHECK(throws_error([&] { nn::GRUCell(3, 4)(x); }, "GRUCell", {"(batch, 3)", "(5, 2, 3)"}));
    CHECK(throws_error([] { nn::RNNCell(3, 4)(zeros({2, 3}), zeros({1, 4})); }, "RNNCell", {"(2, 4)", "(1, 4)"}));
}

}  // namespace
}  // namespace xg::test
