"""PyTorch's ops, layers, losses, optimizers and transforms, keyed by the subject names of the C++ cases."""
import pathlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn, optim
from torch.autograd import functional
from torch.utils.checkpoint import checkpoint

sys.path.append(str(pathlib.Path(__file__).parents[2] / "tests" / "reference"))
from ops import ROWS  # noqa: E402

Function = Callable[..., Any]
Step = Callable[[], Any]

AXIS_OPS: dict[str, Function] = {
    name: getattr(torch, name) for name in "sum prod amax argmax var logsumexp softmax log_softmax cumsum".split()
} | {"norm": torch.linalg.vector_norm}

OPS: dict[str, Function] = {row.name: row.function for row in ROWS} | {
    f"{name}.axis{axis}": partial(op, dim=axis) for name, op in AXIS_OPS.items() for axis in range(3)
} | {
    # Ops whose test reference is missing, favors accuracy over speed, returns a view, or cannot broadcast.
    "digamma": torch.digamma,
    "digamma.negative": lambda x: torch.digamma(x - 2),
    "squared_error": lambda x, y: F.mse_loss(*torch.broadcast_tensors(x, y), reduction="none"),
    "logistic_loss": lambda x, y: F.binary_cross_entropy_with_logits(*torch.broadcast_tensors(x, y), reduction="none"),
    "scatter_add": lambda x, index, y: x.scatter_add(-1, index, y[:, :3]),
    "full": lambda like, value: value.new_empty(like.shape).fill_(value),
    "rand": lambda x: torch.rand(x.shape, dtype=x.dtype),
    "randn": lambda x: torch.randn(x.shape, dtype=x.dtype),
    "randint": lambda x: torch.randint(-3, 9, x.shape),
    "randperm": lambda x: torch.randperm(x.numel()),
    "random_mask": lambda x: torch.rand(x.shape) < 0.3,
    "bernoulli": lambda p: torch.bernoulli(p.detach()),
}


def bind_forward(module: nn.Module, forward: Function) -> tuple[nn.Module, Function]:
    return module, partial(forward, module)


def select_first_output(module: nn.Module) -> tuple[nn.Module, Function]:
    return bind_forward(module, lambda layer, x: layer(x)[0])


def wrap_function(function: Function) -> tuple[nn.Module, Function]:
    return nn.Module(), function


def make_mlp(*widths: int) -> nn.Module:
    layers = [layer for a, b in zip(widths, widths[1:]) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def make_attention(n: int, need_weights: bool) -> tuple[nn.Module, Function]:
    return bind_forward(nn.MultiheadAttention(n, 4, batch_first=True),
                        lambda layer, x: layer(x, x, x, need_weights=need_weights)[0])


def make_encoder_layer(n: int) -> nn.Module:
    return nn.TransformerEncoderLayer(n, 4, 4 * n, batch_first=True)


def make_fixed_factory(layer: Function, *arguments: Any, **options: Any) -> Function:
    """Returns a LAYERS entry that ignores the feature count."""
    return lambda _: layer(*arguments, **options)


# Each factory takes the feature count, and returns a module or a (module, forward function) pair.
LAYERS: dict[str, Function] = {
    name: make_fixed_factory(getattr(nn, name))
    for name in "ReLU Sigmoid Tanh SiLU LeakyReLU ELU Softplus GELU Dropout Dropout2d Flatten".split()
} | {
    name: make_fixed_factory(getattr(nn, name), 2) for name in "MaxPool1d MaxPool2d AvgPool1d AvgPool2d".split()
} | {
    "Linear": lambda n: nn.Linear(n, n),
    "TiedLinear": lambda n: bind_forward(nn.Linear(n, n), lambda layer, x: F.linear(x, layer.weight.T, layer.bias)),
    "Maxout": lambda n: bind_forward(nn.Linear(n, n), lambda layer, x: layer(x).unflatten(-1, (-1, 2)).amax(-1)),
    "RadialBasis": lambda n: bind_forward(nn.Embedding(n // 4, n),
                                          lambda centers, x: (torch.cdist(x, centers.weight).square() / -800).exp()),
    "MLP": lambda n: make_mlp(n, n // 2, n // 2, 10),
    "Residual": lambda n: bind_forward(nn.Linear(n, n), lambda layer, x: x + layer(x)),
    "Autoencoder": lambda n: nn.Sequential(make_mlp(n, n // 2, n // 8), make_mlp(n // 8, n // 2, n)),
    "Embedding": make_fixed_factory(nn.Embedding, 1000, 64),
    "GELU.tanh": make_fixed_factory(nn.GELU, "tanh"),
    "Softmax": make_fixed_factory(nn.Softmax, -1),
    "LogSoftmax": make_fixed_factory(nn.LogSoftmax, -1),
    "GaussianNoise": lambda _: wrap_function(lambda x: x.add(torch.randn_like(x), alpha=0.1)),
    "LayerNorm": nn.LayerNorm,
    "BatchNorm1d": nn.BatchNorm1d,
    "BatchNorm1d.eval": lambda n: nn.BatchNorm1d(n).eval(),
    "BatchNorm2d": nn.BatchNorm2d,
    "BatchNorm2d.eval": lambda n: nn.BatchNorm2d(n).eval(),
    "Conv1d": lambda n: nn.Conv1d(n, n, 3, padding=1),
    "Conv2d": lambda n: nn.Conv2d(n, n, 3, padding=1),
    "Conv2d.strided": lambda n: nn.Conv2d(n, n, 3, 2, 1),
    "Conv2d.pointwise": lambda n: nn.Conv2d(n, n, 1),
    "Conv2d.depthwise": lambda n: nn.Conv2d(n, n, 3, padding=1, groups=n),
    "ConvTranspose1d": lambda n: nn.ConvTranspose1d(n, n // 2, 4, 2, 1),
    "ConvTranspose2d": lambda n: nn.ConvTranspose2d(n, n // 2, 4, 2, 1),
    "AdaptiveAvgPool1d": make_fixed_factory(nn.AdaptiveAvgPool1d, 5),
    "AdaptiveAvgPool2d": make_fixed_factory(nn.AdaptiveAvgPool2d, 5),
    "AdaptiveAvgPool2d.global": make_fixed_factory(nn.AdaptiveAvgPool2d, 1),
    "Upsample": make_fixed_factory(nn.Upsample, scale_factor=2),
    "Upsample.bilinear": make_fixed_factory(nn.Upsample, scale_factor=2, mode="bilinear"),
    "RNNCell": lambda n: nn.RNNCell(n, n // 4),
    "GRUCell": lambda n: nn.GRUCell(n, n // 4),
    "LSTMCell": lambda n: select_first_output(nn.LSTMCell(n, n // 4)),
    "RNN": lambda n: select_first_output(nn.RNN(n, n, batch_first=True)),
    "GRU": lambda n: select_first_output(nn.GRU(n, n, batch_first=True)),
    "LSTM": lambda n: select_first_output(nn.LSTM(n, n, batch_first=True)),
    "attention": lambda _: wrap_function(lambda x: F.scaled_dot_product_attention(x, x, x)),
    "attention.causal": lambda _: wrap_function(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True)),
    "MultiheadAttention": partial(make_attention, need_weights=False),
    "MultiheadAttention.weights": partial(make_attention, need_weights=True),
    "TransformerEncoderLayer": make_encoder_layer,
    "TransformerEncoder.eval": lambda n: nn.TransformerEncoder(make_encoder_layer(n), 2).eval(),
}


def make_layer(name: str, x: Tensor) -> tuple[nn.Module, Function]:
    takes_sequences = name.startswith(("RNN", "GRU", "LSTM", "Multihead", "Transformer"))
    layer = LAYERS[name](x.size(-1 if takes_sequences else 1))
    return (layer[0], layer[1]) if isinstance(layer, tuple) else (layer, layer)


def sparsity_penalty(x: Tensor, _: Tensor) -> Tensor:
    mean_activation = x.sigmoid().mean(0)
    return (0.1 * (0.1 / mean_activation).log() + 0.9 * (0.9 / (1 - mean_activation)).log()).sum()


LOSSES: dict[str, Function] = {
    name: getattr(F, name)
    for name in "mse_loss l1_loss huber_loss binary_cross_entropy_with_logits cross_entropy multi_margin_loss".split()
} | {
    "cross_entropy.smoothed": partial(F.cross_entropy, label_smoothing=0.1),
    "cross_entropy.probabilities": F.cross_entropy,
    "hinge_loss": lambda x, y: (1 - torch.where(y > 0, x, -x)).relu().mean(),
    "gaussian_kl": lambda mean, log_var: 0.5 * (mean.square() + log_var.exp() - 1 - log_var).mean(),
    "sparsity_penalty": sparsity_penalty,
}


def make_step_factory(optimizer_class: Function, **options: Any) -> Callable[[list[Tensor]], Step]:
    return lambda parameters: optimizer_class(parameters, **options).step


def make_lbfgs_step(parameters: list[Tensor]) -> Step:
    initial_values = [weight.detach().clone() for weight in parameters]

    def step() -> None:
        for weight, initial_value in zip(parameters, initial_values):
            weight.detach().copy_(initial_value)
        optimizer = optim.LBFGS(parameters, lr=0.1, max_iter=10)

        def closure() -> Tensor:
            optimizer.zero_grad()
            loss: Tensor = sum(weight.square().square().sum() for weight in parameters)
            loss.backward()
            return loss

        optimizer.step(closure)

    return step


def apply_max_norm(parameters: list[Tensor]) -> None:
    for weight in parameters:
        if weight.dim() > 1:
            weight.detach().renorm_(2, 0, 1)


# Each factory takes parameters whose `grad` is set. Optimizers use the fused implementation where PyTorch has one.
OPTIMIZER_STEPS: dict[str, Callable[[list[Tensor]], Step]] = {
    "SGD": make_step_factory(optim.SGD, fused=True),
    "SGD.momentum": make_step_factory(optim.SGD, momentum=0.9, weight_decay=1e-4, fused=True),
    "SGD.nesterov": make_step_factory(optim.SGD, momentum=0.9, nesterov=True, fused=True),
    "Adam": make_step_factory(optim.Adam, fused=True),
    "Adam.amsgrad": make_step_factory(optim.Adam, amsgrad=True, fused=True),
    "AdamW": make_step_factory(optim.AdamW, fused=True),
    "RMSprop": make_step_factory(optim.RMSprop),
    "RMSprop.centered": make_step_factory(optim.RMSprop, momentum=0.9, centered=True),
    "Adagrad": make_step_factory(optim.Adagrad, fused=True),
    "LBFGS": make_lbfgs_step,
    "apply_max_norm": lambda parameters: partial(apply_max_norm, parameters),
    "clip_grad_norm": lambda parameters: partial(nn.utils.clip_grad_norm_, parameters, 1),
    "clip_grad_value": lambda parameters: partial(nn.utils.clip_grad_value_, parameters, 1),
}


def compute_gradient(f: Function, x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(f(x), x)[0]


def sum_output(f: Function) -> Function:
    return lambda x: f(x).sum()


# Each entry takes the network and its input. Jacobians and Hessians are vectorized, which is PyTorch's fastest method.
TRANSFORMS: dict[str, Function] = {
    "grad": lambda f, x: compute_gradient(sum_output(f), x),
    "vjp": lambda f, x: functional.vjp(f, x, x)[1],
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x,))[1],
    "hvp": lambda f, x: functional.vhp(sum_output(f), x, x)[1],
    "checkpoint": lambda f, x: compute_gradient(partial(checkpoint, sum_output(f), use_reentrant=False), x),
    "jacobian": lambda f, x: torch.func.jacrev(f)(x),
    "batch_jacobian": lambda f, x: torch.func.vmap(torch.func.jacrev(f))(x),
    "hessian": lambda f, x: functional.hessian(sum_output(f), x, vectorize=True),
    "gradcheck": lambda f, x: torch.tensor(torch.autograd.gradcheck(f, x.detach().requires_grad_())),
}
