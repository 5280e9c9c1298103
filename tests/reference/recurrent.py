"""Reference cases for recurrent cells and layers. The loss is the sum of squares of all outputs and final states."""

import random
from collections.abc import Iterator, Sequence

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from cases import Case, compute_gradients, copy_state, draw_uniform, randomize_parameters


def make_recurrent_case(name: str, module: nn.Module, shape: Sequence[int], state_shape: Sequence[int] = (),
                        lengths: Sequence[int] = ()) -> Case:
    rng = random.Random(name)
    randomize_parameters(rng, module)
    has_cell_state = isinstance(module, (nn.LSTM, nn.LSTMCell))
    state_names = ["h", "c"] if has_cell_state else ["h"]
    inputs = {"x": draw_uniform(rng, shape)}
    if state_shape:
        inputs |= {f"{state_name}0": draw_uniform(rng, state_shape) for state_name in state_names}
    x, *initial_states = (tensor.requires_grad_() for tensor in inputs.values())
    initial_state = None if not initial_states else tuple(initial_states) if has_cell_state else initial_states[0]

    outputs = {}
    if isinstance(module, nn.RNNCellBase):
        final_state = module(x, initial_state)
    elif lengths:
        batch_first = bool(module.batch_first)
        packed_input = pack_padded_sequence(x, torch.tensor(lengths), batch_first, enforce_sorted=False)
        packed_output, final_state = module(packed_input, initial_state)
        outputs["output"] = pad_packed_sequence(packed_output, batch_first, total_length=shape[batch_first])[0]
    else:
        outputs["output"], final_state = module(x, initial_state)
    outputs |= dict(zip(state_names, final_state if has_cell_state else [final_state]))

    sources = inputs | dict(module.named_parameters())
    loss = torch.stack([output.square().sum() for output in outputs.values()]).sum()
    gradients = compute_gradients(loss, sources)
    lengths_field = {"lengths": torch.tensor(lengths)} if lengths else {}
    return Case(f"recurrent/{name}", inputs | lengths_field | outputs | copy_state(module) | gradients)


def generate_cases() -> Iterator[Case]:
    yield make_recurrent_case("rnn_cell", nn.RNNCell(3, 2, nonlinearity="relu"), [2, 3], [2, 2])
    yield make_recurrent_case("gru_cell", nn.GRUCell(3, 2), [3])
    yield make_recurrent_case("lstm_cell", nn.LSTMCell(1, 2), [3, 1], [3, 2])
    yield make_recurrent_case("rnn", nn.RNN(1, 2, 2, bidirectional=True), [3, 2, 1], [4, 2, 2])
    yield make_recurrent_case("rnn.relu", nn.RNN(3, 2, nonlinearity="relu", bias=False), [7, 3])
    yield make_recurrent_case("gru", nn.GRU(1, 2, bidirectional=True), [7, 3, 1], [2, 3, 2], [2, 6, 1])
    yield make_recurrent_case("lstm", nn.LSTM(1, 2), [7, 1], [1, 2])
    yield make_recurrent_case("lstm.lengths", nn.LSTM(2, 1, 2, batch_first=True, bidirectional=True), [3, 6, 2],
                              lengths=[4, 1, 6])
