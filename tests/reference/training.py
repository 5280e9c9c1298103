"""Reference cases for a small network, batch norm, and short optimizer trajectories."""

import random
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import nn, optim

from cases import Case, draw_uniform, enumerate_tensors
from layers import make_layer_case

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": optim.SGD,
    "sgd.decay": partial(optim.SGD, lr=0.1, weight_decay=0.3),
    "sgd.momentum": partial(optim.SGD, lr=0.1, momentum=0.9),
    "sgd.dampening": partial(optim.SGD, lr=0.1, momentum=0.8, dampening=0.4, weight_decay=0.3),
    "sgd.nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.3, nesterov=True),
    "adam": optim.Adam,
    "adam.options": partial(optim.Adam, lr=0.1, betas=(0.7, 0.9), eps=0.01, weight_decay=0.3),
    "adamw": optim.AdamW,
    "adamw.options": partial(optim.AdamW, lr=0.1, betas=(0.7, 0.9), eps=0.01, weight_decay=0.3),
}


def make_optimizer_case(name: str) -> Case:
    """Records u and v initially and after each of 7 steps that minimize sum(sin(u) * v).

    Steps 0, 3 and 6 omit v from the loss, so that it has no gradient. The learning rate is halved before step 4.
    """
    rng = random.Random(name)
    u, v = draw_uniform(rng, [3]).requires_grad_(), draw_uniform(rng, [3]).requires_grad_()
    optimizer = OPTIMIZERS[name]([u, v])
    trajectory = [torch.stack([u, v])]
    for step in range(7):
        if step == 4:
            optimizer.param_groups[0]["lr"] /= 2
        optimizer.zero_grad()
        (u.sin() if step % 3 == 0 else u.sin() * v).sum().backward()
        optimizer.step()
        trajectory.append(torch.stack([u, v]))
    return Case(f"optimizer/{name}", enumerate_tensors("w", trajectory))


def generate_cases() -> Iterator[Case]:
    dense = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 3, bias=False), nn.ReLU(), nn.Linear(3, 2),
                          nn.Sigmoid())
    yield make_layer_case("dense", dense, [2, 2, 3])
    yield make_layer_case("batch_norm", nn.BatchNorm1d(3), [5, 3])
    yield make_layer_case("batch_norm.sequences", nn.BatchNorm1d(3, eps=0.1, momentum=None), [2, 3, 4])
    yield make_layer_case("batch_norm.untracked", nn.BatchNorm1d(3, track_running_stats=False), [5, 3])
    yield from map(make_optimizer_case, OPTIMIZERS)
