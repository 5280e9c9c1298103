"""Reference cases for activations and layers. Layers that PyTorch lacks are implemented from their definitions."""

import random
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from cases import Case, compute_gradients, copy_state, draw_uniform, randomize_parameters

ACTIVATIONS: dict[str, nn.Module] = {
    "leaky_relu": nn.LeakyReLU(),
    "leaky_relu.steep": nn.LeakyReLU(1.5),
    "elu": nn.ELU(0.75),
    "softplus": nn.Softplus(2, 1.3),
    "gelu": nn.GELU(),
    "gelu.tanh": nn.GELU("tanh"),
    "silu": nn.SiLU(),
    "softmax": nn.Softmax(-1),
    "log_softmax": nn.LogSoftmax(0),
}


class Maxout(nn.Linear):
    def __init__(self, in_features: int, out_features: int, piece_count: int) -> None:
        super().__init__(in_features, out_features * piece_count)
        self.piece_count = piece_count

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).unflatten(-1, (-1, self.piece_count)).amax(-1)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.shortcut(x), self.body(x))


class RadialBasis(nn.Module):
    def __init__(self, basis_count: int, in_features: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.empty(basis_count, in_features))  # xgrad's state key has this spelling
        self.log_widths = nn.Parameter(torch.empty(basis_count))

    def forward(self, x: Tensor) -> Tensor:
        return torch.exp(-(x[..., None, :] - self.centres).square().sum(-1) / (2 * self.log_widths.exp().square()))


def make_layer_case(name: str, layer: nn.Module, shape: list[int]) -> Case:
    """Records the state, the output y, the parameter gradients of sum(y^2), and then the output in eval mode."""
    rng = random.Random(name)
    randomize_parameters(rng, layer)
    state = copy_state(layer)
    x = draw_uniform(rng, shape)
    y = layer(x)
    gradients = compute_gradients(y.square().sum(), dict(layer.named_parameters()))
    return Case(f"layer/{name}", {"x": x, "y": y, "y_eval": layer.eval()(x)} | state | gradients)


def generate_cases() -> Iterator[Case]:
    for name, activation in ACTIVATIONS.items():
        yield make_layer_case(name, nn.Sequential(nn.Linear(2, 4), activation), [3, 2])
    yield make_layer_case("maxout", Maxout(3, 2, 3), [2, 2, 3])
    yield make_layer_case("layer_norm", nn.LayerNorm(4), [3, 4])
    yield make_layer_case("layer_norm.axes", nn.LayerNorm([3, 2], eps=0.1, bias=False), [2, 3, 2])
    yield make_layer_case("residual", nn.Sequential(Residual(nn.Linear(2, 2), nn.Identity()),
                                                    Residual(nn.Linear(2, 3), nn.Linear(2, 3, bias=False))), [3, 2])
    yield make_layer_case("radial_basis", RadialBasis(3, 2), [2, 3, 2])
    yield make_layer_case("mlp", nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.GELU(), nn.Linear(3, 3),
                                               nn.BatchNorm1d(3), nn.GELU(), nn.Linear(3, 1)), [5, 2])
