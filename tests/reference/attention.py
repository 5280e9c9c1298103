"""Reference cases for embeddings, attention, transformer layers, and cross-entropy over sequences."""

import random
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cases import Case, copy_state, draw_uniform, enumerate_tensors, make_upstream, randomize_parameters

Shapes = list[list[int]]


def make_mask(*shape: int) -> Tensor:
    """Returns a mask that is true at flat indices 1, 5, 9, ..., so that no row is fully masked."""
    return torch.arange(torch.Size(shape).numel()).reshape(shape) % 4 == 1


def make_case(name: str, module: nn.Module, function: Callable[..., Tensor], shapes: Shapes) -> Case:
    """Records the state, the inputs, the output, and the gradients for `make_upstream(output)`."""
    rng = random.Random(name)
    randomize_parameters(rng, module)
    parameters = dict(module.named_parameters())
    inputs = [draw_uniform(rng, shape).requires_grad_() for shape in shapes]
    y = function(*inputs)
    gradients = torch.autograd.grad(y, [*inputs, *parameters.values()], make_upstream(y))
    tensors = {"y": y} | enumerate_tensors("x", inputs) | enumerate_tensors("dx", gradients[:len(inputs)])
    parameter_gradients = {f"d.{key}": gradient for key, gradient in zip(parameters, gradients[len(inputs):])}
    return Case(f"attention/{name}", tensors | copy_state(module) | parameter_gradients)


def flatten_and_concat(results: tuple[Tensor, Tensor]) -> Tensor:
    return torch.cat([result.flatten() for result in results])


def generate_function_cases() -> Iterator[Case]:
    no_parameters, attention = nn.Identity(), F.scaled_dot_product_attention
    shapes = [[2, 2, 2], [2, 3, 2], [1, 3, 1]]
    yield make_case("causal", no_parameters, partial(attention, is_causal=True, scale=0.5), shapes)
    yield make_case("boolean", no_parameters, partial(attention, attn_mask=make_mask(2, 3)), shapes)
    yield make_case("additive", no_parameters, attention, [*shapes, [2, 1, 3]])
    cross_entropy = partial(F.cross_entropy, weight=torch.tensor([0.5, 2, 1.25]).double(), label_smoothing=0.2)
    labels = torch.tensor([[[2, 0], [1, 1]], [[0, 2], [2, 1]]])
    yield make_case("entropy.labels", no_parameters, lambda x: cross_entropy(x, labels, ignore_index=1), [[2, 3, 2, 2]])
    yield make_case("entropy.probabilities", no_parameters, lambda x, p: cross_entropy(x, p.exp(), reduction="none"),
                    [[2, 3, 2]] * 2)


def generate_cases() -> Iterator[Case]:
    yield from generate_function_cases()
    embedding = nn.Embedding(4, 2, padding_idx=-2)
    yield make_case("embedding", embedding, lambda: embedding(torch.tensor([[3, 2, 0], [3, 3, 2]])), [])

    self_attention = nn.MultiheadAttention(4, 2)
    masks = {"key_padding_mask": make_mask(2, 3), "attn_mask": make_mask(4, 3, 3).flip(1) & ~torch.eye(3).bool()[0]}
    yield make_case("self", self_attention, lambda x: flatten_and_concat(self_attention(x, x, x, **masks)), [[3, 2, 4]])
    cross_attention = nn.MultiheadAttention(4, 2, bias=False, kdim=1, vdim=2, batch_first=True)
    yield make_case("cross", cross_attention,
                    lambda q, k, v, padding_mask, mask: flatten_and_concat(
                        cross_attention(q, k, v, padding_mask, attn_mask=mask, average_attn_weights=False)),
                    [[2, 2, 4], [2, 3, 1], [2, 3, 2], [2, 3], [2, 3]])
    unbatched = nn.MultiheadAttention(2, 2)
    yield make_case("unbatched", unbatched, lambda q, k: flatten_and_concat(unbatched(q, k, k, make_mask(3))),
                    [[2, 2], [3, 2]])

    layer = nn.TransformerEncoderLayer(4, 2, 3, dropout=0)
    yield make_case("layer", layer, partial(layer, src_key_padding_mask=make_mask(2, 3)), [[3, 2, 4]])
    pre_norm_layer = nn.TransformerEncoderLayer(3, 1, 2, 0, "gelu", 0.1, batch_first=True, norm_first=True,
                                                bias=False)
    encoder = nn.TransformerEncoder(pre_norm_layer, 2, nn.LayerNorm(3))
    yield make_case("stack", encoder, partial(encoder, mask=torch.ones(3, 3).triu(1).bool()), [[2, 3, 3]])
