#include <xgrad/autodiff/ops/elementwise.hpp>
#include <xgrad/autodiff/ops/index.hpp>
#include <xgrad/autodiff/ops/linalg.hpp>
#include <xgrad/autodiff/ops/shape.hpp>
#include <xgrad/autodiff/ops/sources.hpp>
#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/nn/argument_checks.hpp>
#include <xgrad/nn/dropout.hpp>
#include <xgrad/nn/recurrent.hpp>
#include <xgrad/nn/weights.hpp>

namespace xg::nn {
namespace {

using enum RecurrentMode;

RecurrentMode to_recurrent_mode(RNNNonlinearity nonlinearity) {
    return nonlinearity == RNNNonlinearity::relu ? rnn_relu : rnn_tanh;
}
const char* get_layer_name(RecurrentMode mode) { return mode == lstm ? "LSTM" : mode == gru ? "GRU" : "RNN"; }
const char* get_cell_name(RecurrentMode mode) {
    return mode == lstm ? "LSTMCell" : mode == gru ? "GRUCell" : "RNNCell";
}
Index get_gate_count(RecurrentMode mode) { return mode == lstm ? 4 : mode == gru ? 3 : 1; }

RecurrentWeights make_recurrent_weights(const char* name, RecurrentMode mode, Index input_size, Index hidden_size,
                                        CellOptions options) {
    if (input_size < 1 || hidden_size < 1)
        detail::fail(name, "input_size and hidden_size must be positive, not ", input_size, " and ", hidden_size);
    detail::check_shape(name, {get_gate_count(mode), hidden_size, std::max(input_size, hidden_size)});
    const Index row_count = get_gate_count(mode) * hidden_size;
    const auto make_uniform = [&](const Shape& shape) {
        return detail::make_uniform_parameter(shape, hidden_size, options.dtype);
    };
    const auto make_bias = [&] { return options.bias ? make_uniform({row_count}) : Variable(); };
    return {make_uniform({row_count, input_size}), make_uniform({row_count, hidden_size}), make_bias(), make_bias()};
}

void visit_weights(Visitor& visit, const RecurrentWeights& weights, const std::string& suffix) {
    visit("weight_ih" + suffix, weights.weight_ih);
    visit("weight_hh" + suffix, weights.weight_hh);
    visit("bias_ih" + suffix, weights.bias_ih);
    visit("bias_hh" + suffix, weights.bias_hh);
}

/// Applies `function` to `h`, and to `c` if it is defined.
template <class Function>
LSTMState transform_state(const LSTMState& state, const Function& function) {
    return {function(state.h), state.c.defined() ? function(state.c) : Tensor()};
}

/// Replaces the undefined tensors of `state` by zeros. Throws unless the others have `shape`.
LSTMState resolve_state(const char* name, RecurrentMode mode, const LSTMState& state, const Shape& shape,
                        const Tensor& x) {
    const DeviceScope device_scope(x.device());
    const auto resolve = [&](const Tensor& tensor) {
        if (!tensor.defined()) return zeros(shape, promote_types(x.dtype(), f32));
        if (tensor.shape() == shape) return tensor;
        detail::fail(name, "an input of shape ", x.shape(), " requires a state of shape ", shape, ", not ",
                     tensor.shape());
    };
    return {resolve(state.h), mode == lstm ? resolve(state.c) : Tensor()};
}

/// A cell's computation: the input projection, which handles all time steps at once, and the recurrent step.
class Recurrence {
public:
    Recurrence(RecurrentMode mode, const RecurrentWeights& weights)
        : mode_(mode),
          weight_ih_(weights.weight_ih),
          weight_hh_(weights.weight_hh),
          bias_ih_(detail::get_optional_value(weights.bias_ih)),
          bias_hh_(detail::get_optional_value(weights.bias_hh)) {}

    /// (..., in) to (..., gates * hidden).
    Tensor project(const Tensor& x) const { return linear(x, weight_ih_, bias_ih_); }

    LSTMState step(const Tensor& projected, const LSTMState& state) const {
        const Tensor recurrent = linear(state.h, weight_hh_, bias_hh_);
        if (mode_ == gru) {
            const auto sum_gate = [&](Index gate_index) {
                return slice_gate(projected, gate_index) + slice_gate(recurrent, gate_index);
            };
            const Tensor candidate = tanh(slice_gate(projected, 2) + sigmoid(sum_gate(0)) * slice_gate(recurrent, 2));
            return {candidate + sigmoid(sum_gate(1)) * (state.h - candidate)};
        }
        const Tensor gates = projected + recurrent;
        if (mode_ != lstm) return {mode_ == rnn_relu ? relu(gates) : tanh(gates)};
        const Tensor cell_update = sigmoid(slice_gate(gates, 0)) * tanh(slice_gate(gates, 2));
        const Tensor c = sigmoid(slice_gate(gates, 1)) * state.c + cell_update;
        return {sigmoid(slice_gate(gates, 3)) * tanh(c), c};
    }

    /// Runs all time steps of `x` (batch, length, in). The state is unchanged where `is_valid` (batch, length), if
    /// defined, is false. The batch axis is outermost so that each thread processes the same sequences in every tensor.
    RecurrentResult<LSTMState> scan(const Tensor& x, LSTMState state, const Tensor& is_valid) {
        // Except in a GRU, both biases are added to the same sum, so they are folded into the input projection.
        if (mode_ != gru && bias_ih_.defined() && bias_hh_.defined()) bias_ih_ = bias_ih_ + std::exchange(bias_hh_, {});
        std::vector<Tensor> outputs;
        for (const Tensor& projected : split(flatten(project(x), 1), weight_hh_.size(0), 1)) {
            LSTMState next = step(projected, state);
            if (is_valid.defined()) {
                const Tensor is_active = narrow(is_valid, 1, std::ssize(outputs), 1);
                next.h = where(is_active, next.h, state.h);
                if (mode_ == lstm) next.c = where(is_active, next.c, state.c);
            }
            state = std::move(next);
            outputs.push_back(state.h);
        }
        return {reshape(cat(outputs, 1), x.shape().with(2, get_hidden_size())), state};
    }

    RecurrentResult<LSTMState> scan_reverse(const Tensor& x, const LSTMState& state, const Tensor& is_valid) {
        const auto [output, final_state] = scan(flip(x, 1), state, is_valid.defined() ? flip(is_valid, 1) : is_valid);
        return {flip(output, 1), final_state};
    }

private:
    Index get_hidden_size() const { return weight_hh_.shape()[1]; }
    Tensor slice_gate(const Tensor& gates, Index gate_index) const {
        return narrow(gates, -1, gate_index * get_hidden_size(), get_hidden_size());
    }

    RecurrentMode mode_;
    Tensor weight_ih_;
    Tensor weight_hh_;
    Tensor bias_ih_;
    Tensor bias_hh_;
};

}  // namespace

RNNCellBase::RNNCellBase(RecurrentMode mode, Index input_size, Index hidden_size, CellOptions options)
    : RecurrentWeights(make_recurrent_weights(get_cell_name(mode), mode, input_size, hidden_size, options)),
      mode_(mode) {}

void RNNCellBase::members(Visitor& visit) { visit_weights(visit, *this, ""); }

LSTMState RNNCellBase::run(const Tensor& x, const LSTMState& state) const {
    const char* const name = get_cell_name(mode_);
    const Index input_size = weight_ih.shape()[1];
    if (x.dim() < 1 || x.dim() > 2 || x.size(-1) != input_size)
        detail::fail(name, "x must have shape (batch, ", input_size, ") or (", input_size, "), not ", x.shape());
    const Shape shape = x.shape().with(x.dim() - 1, weight_hh.shape()[1]);
    const Recurrence recurrence(mode_, *this);
    return recurrence.step(recurrence.project(x), resolve_state(name, mode_, state, shape, x));
}

RNNCell::RNNCell(Index input_size, Index hidden_size, RNNCellOptions options)
    : RNNCellBase(to_recurrent_mode(options.nonlinearity), input_size, hidden_size, {options.bias, options.dtype}) {}

RNNBase::RNNBase(RecurrentMode mode, Index input_size, Index hidden_size, RecurrentOptions options)
    : mode_(mode), options_(options) {
    const char* const name = get_layer_name(mode);
    if (options.num_layers < 1) detail::fail(name, "num_layers must be at least 1, not ", options.num_layers);
    detail::check_probability(name, "dropout", options.dropout);
    for (Index layer = 0; layer < options.num_layers; ++layer) {
        const Index layer_input_size = layer == 0 ? input_size : get_direction_count() * hidden_size;
        for (Index direction = 0; direction < get_direction_count(); ++direction)
            weights.push_back(
                make_recurrent_weights(name, mode, layer_input_size, hidden_size, {options.bias, options.dtype}));
    }
}

void RNNBase::members(Visitor& visit) {
    Index index = 0;
    for (const RecurrentWeights& cell : weights) {
        const std::string layer = std::to_string(index / get_direction_count());
        visit_weights(visit, cell, "_l" + layer + (index++ % get_direction_count() == 0 ? "" : "_reverse"));
    }
}

RecurrentResult<LSTMState> RNNBase::run(const Tensor& x, const LSTMState& state, const Tensor& lengths) const {
    const char* const name = get_layer_name(mode_);
    const Index input_size = weights.front().weight_ih.shape()[1];
    if (x.dim() < 2 || x.dim() > 3 || x.size(-1) != input_size) {
        detail::fail(name, "x must have shape ", options_.batch_first ? "(batch, length, " : "(length, batch, ",
                     input_size, ") or (length, ", input_size, "), not ", x.shape());
    }
    const bool is_batched = x.dim() == 3;
    const Tensor sequences = !is_batched ? unsqueeze(x, 0) : options_.batch_first ? x : transpose(x, 0, 1);
    const Index batch_size = sequences.size(0);
    if (sequences.size(1) == 0) detail::fail(name, "an input of shape ", x.shape(), " has no time steps");
    if (lengths.defined()) {
        if (lengths.dim() > 1 || lengths.numel() != batch_size) {
            detail::fail(name, "an input of shape ", x.shape(), " requires lengths of shape ", Shape{batch_size},
                         ", not ", lengths.shape());
        }
        check_indices(name, "length", lengths, sequences.size(1) + 1);
    }

    const Shape shape{std::ssize(weights), batch_size, weights.front().weight_hh.shape()[1]};
    const LSTMState initial_state = resolve_state(name, mode_, state, is_batched ? shape : shape.without_axis(1), x);
    const auto [output, final_state] = run_layers(
        sequences, transform_state(initial_state, [&](const Tensor& tensor) { return reshape(tensor, shape); }),
        lengths);
    if (is_batched) return {options_.batch_first ? output : transpose(output, 0, 1), final_state};
    return {squeeze(output, 0), transform_state(final_state, [](const Tensor& tensor) { return squeeze(tensor, 1); })};
}

RecurrentResult<Tensor> RNNBase::run_without_cell_state(const Tensor& x, const Tensor& h, const Tensor& lengths) const {
    const auto [output, final_state] = run(x, {h}, lengths);
    return {output, final_state.h};
}

RecurrentResult<LSTMState> RNNBase::run_layers(Tensor x, const LSTMState& state, const Tensor& lengths) const {
    const DeviceScope device_scope(x.device());
    const Tensor is_valid = lengths.defined() ? arange(x.size(1)) < reshape(lengths, {x.size(0), 1}) : Tensor();
    const auto zero_padding = [&](const Tensor& steps) {
        return is_valid.defined() ? where(unsqueeze(is_valid, 2), steps, 0) : steps;
    };
    std::vector<Tensor> final_h;
    std::vector<Tensor> final_c;
    const auto run_direction = [&](bool is_reverse) {
        Recurrence recurrence(mode_, weights[final_h.size()]);
        const LSTMState initial_state =
            transform_state(state, [&](const Tensor& stacked) { return select(stacked, 0, std::ssize(final_h)); });
        const auto [output, final_state] = is_reverse ? recurrence.scan_reverse(x, initial_state, is_valid)
                                                      : recurrence.scan(x, initial_state, is_valid);
        final_h.push_back(final_state.h);
        final_c.push_back(final_state.c);
        return output;
    };
    x = zero_padding(x);
    for (Index layer = 0; layer < options_.num_layers; ++layer) {
        if (layer > 0) x = dropout(x, options_.dropout, is_training());
        const Tensor forward_output = run_direction(false);
        x = zero_padding(options_.bidirectional ? cat({forward_output, run_direction(true)}, 2) : forward_output);
    }
    return {x, {stack(final_h), mode_ == lstm ? stack(final_c) : Tensor()}};
}

RNN::RNN(Index input_size, Index hidden_size, RNNOptions options)
    : RNNBase(to_recurrent_mode(options.nonlinearity), input_size, hidden_size,
              {options.num_layers, options.bias, options.batch_first, options.dropout, options.bidirectional,
               options.dtype}) {}

}  // namespace xg::nn
