// Recurrent layers, with PyTorch's formulas, layouts and state names.
#pragma once

#include <xgrad/nn/module.hpp>

namespace xg::nn {

/// The activation of an `RNN` or an `RNNCell`.
enum class RNNNonlinearity : std::uint8_t { tanh, relu };

/// An LSTM's hidden state `h` and cell state `c`.
struct LSTMState {
    Tensor h{};
    Tensor c{};
};

/// The parameters of one cell, with the gates stacked along axis 0. All are initialized uniformly in ±1 / sqrt(hidden).
struct RecurrentWeights {
    Variable weight_ih;  ///< (gates * hidden, in)
    Variable weight_hh;  ///< (gates * hidden, hidden)
    Variable bias_ih;    ///< (gates * hidden), or undefined
    Variable bias_hh;    ///< (gates * hidden), or undefined
};

/// The cell type.
enum class RecurrentMode : std::uint8_t { rnn_tanh, rnn_relu, gru, lstm };

/// Options of `GRUCell` and `LSTMCell`.
struct CellOptions {
    bool bias = true;
    DType dtype = f32;
};

/// Options of `RNNCell`.
struct RNNCellOptions {
    bool bias = true;
    RNNNonlinearity nonlinearity = RNNNonlinearity::tanh;
    DType dtype = f32;
};

/// The base class of the cells, which map `x` (batch, in) and a state (batch, hidden) to the next state. The batch axis
/// is optional, and the state defaults to zeros.
class RNNCellBase : public Module, public RecurrentWeights {
public:
    void members(Visitor& visit) override;

protected:
    RNNCellBase(RecurrentMode mode, Index input_size, Index hidden_size, CellOptions options);
    LSTMState run(const Tensor& x, const LSTMState& state) const;

private:
    RecurrentMode mode_;
};

/// One step of an `RNN`.
class RNNCell : public RNNCellBase {
public:
    RNNCell(Index input_size, Index hidden_size, RNNCellOptions options = {});
    Tensor operator()(const Tensor& x, const Tensor& h = {}) const { return run(x, {h}).h; }
};

/// One step of a `GRU`.
class GRUCell : public RNNCellBase {
public:
    GRUCell(Index input_size, Index hidden_size, CellOptions options = {})
        : RNNCellBase(RecurrentMode::gru, input_size, hidden_size, options) {}
    Tensor operator()(const Tensor& x, const Tensor& h = {}) const { return run(x, {h}).h; }
};

/// One step of an `LSTM`.
class LSTMCell : public RNNCellBase {
public:
    LSTMCell(Index input_size, Index hidden_size, CellOptions options = {})
        : RNNCellBase(RecurrentMode::lstm, input_size, hidden_size, options) {}
    LSTMState operator()(const Tensor& x, const LSTMState& state = {}) const { return run(x, state); }
};

/// Options of `GRU` and `LSTM`.
struct RecurrentOptions {
    Index num_layers = 1;
    bool bias = true;
    /// Input and output are (batch, length, features). The state's layout does not change.
    bool batch_first = false;
    /// The dropout probability on the output of every layer but the last, in training mode.
    double dropout = 0;
    bool bidirectional = false;
    DType dtype = f32;
};

/// Options of `RNN`.
struct RNNOptions {
    Index num_layers = 1;
    RNNNonlinearity nonlinearity = RNNNonlinearity::tanh;
    bool bias = true;
    bool batch_first = false;
    double dropout = 0;
    bool bidirectional = false;
    DType dtype = f32;
};

/// The result of a recurrent layer.
template <class HiddenState>
struct RecurrentResult {
    Tensor output;      ///< (length, batch, directions * hidden): the last layer's `h` at every step
    HiddenState state;  ///< (layers * directions, batch, hidden): after each sequence's last step
};

/// The base class of the layers, which take `x` (length, batch, in) or (length, in), an optional initial state, and
/// optional i64 `lengths` (batch). Past a sequence's length, its input is ignored and its output is zero.
class RNNBase : public Module {
public:
    void members(Visitor& visit) override;

    /// Ordered by layer, with the forward direction before the reverse one.
    std::vector<RecurrentWeights> weights;

protected:
    RNNBase(RecurrentMode mode, Index input_size, Index hidden_size, RecurrentOptions options);
    RecurrentResult<LSTMState> run(const Tensor& x, const LSTMState& state, const Tensor& lengths) const;
    /// For the layers whose state is `h` alone.
    RecurrentResult<Tensor> run_without_cell_state(const Tensor& x, const Tensor& h, const Tensor& lengths) const;

private:
    Index get_direction_count() const { return options_.bidirectional ? 2 : 1; }
    /// Implements `run` for validated arguments and `x` of shape (batch, length, in).
    RecurrentResult<LSTMState> run_layers(Tensor x, const LSTMState& state, const Tensor& lengths) const;

    RecurrentMode mode_;
    RecurrentOptions options_;
};

/// An Elman RNN: h = tanh(W_ih x + b_ih + W_hh h + b_hh), or the same with ReLU.
class RNN : public RNNBase {
public:
    RNN(Index input_size, Index hidden_size, RNNOptions options = {});
    RecurrentResult<Tensor> operator()(const Tensor& x, const Tensor& h = {}, const Tensor& lengths = {}) const {
        return run_without_cell_state(x, h, lengths);
    }
};

/// Gated recurrent units. The gates are reset, update and new.
class GRU : public RNNBase {
public:
    GRU(Index input_size, Index hidden_size, RecurrentOptions options = {})
        : RNNBase(RecurrentMode::gru, input_size, hidden_size, options) {}
    RecurrentResult<Tensor> operator()(const Tensor& x, const Tensor& h = {}, const Tensor& lengths = {}) const {
        return run_without_cell_state(x, h, lengths);
    }
};

/// Long short-term memory. The gates are input, forget, cell and output.
class LSTM : public RNNBase {
public:
    LSTM(Index input_size, Index hidden_size, RecurrentOptions options = {})
        : RNNBase(RecurrentMode::lstm, input_size, hidden_size, options) {}
    RecurrentResult<LSTMState> operator()(const Tensor& x, const LSTMState& state = {},
                                          const Tensor& lengths = {}) const {
        return run(x, state, lengths);
    }
};

}  // namespace xg::nn
