"""Reference cases for losses and their gradients with respect to the prediction."""

import random
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from cases import Case, draw_uniform

WEIGHT = torch.tensor([0.5, 2, 1.25], dtype=torch.float64)


def hinge_loss(score: Tensor, target: Tensor, reduction: str) -> Tensor:
    return F.margin_ranking_loss(score, torch.zeros_like(score), 2 * target - 1, margin=0.7, reduction=reduction)


def gaussian_kl(mean: Tensor, log_var: Tensor, reduction: str) -> Tensor:
    divergences = kl_divergence(Normal(mean, (log_var / 2).exp()), Normal(0, 1))
    return {"none": divergences, "mean": divergences.mean(), "sum": divergences.sum()}[reduction]


# Maps each case name to its target kind and its loss function.
LOSSES: dict[str, tuple[str, Callable[..., Tensor]]] = {
    "mse": ("real", F.mse_loss),
    "l1": ("real", F.l1_loss),
    "huber": ("real", partial(F.huber_loss, delta=0.7)),
    "logistic": ("probabilities", F.binary_cross_entropy_with_logits),
    "logistic.weights": ("probabilities",
                         partial(F.binary_cross_entropy_with_logits, weight=WEIGHT + 1, pos_weight=WEIGHT)),
    "labels": ("labels", F.cross_entropy),
    "labels.weight": ("labels", partial(F.cross_entropy, weight=WEIGHT)),
    "labels.ignore": ("labels", partial(F.cross_entropy, ignore_index=0)),
    "labels.all": ("labels", partial(F.cross_entropy, weight=WEIGHT, ignore_index=1, label_smoothing=0.2)),
    "probabilities": ("probabilities", F.cross_entropy),
    "probabilities.all": ("probabilities", partial(F.cross_entropy, weight=WEIGHT, label_smoothing=0.2)),
    "hinge": ("bits", hinge_loss),
    "multi_margin": ("labels", partial(F.multi_margin_loss, margin=0.7)),
    "multi_margin.squared": ("labels", partial(F.multi_margin_loss, p=2, margin=0.7)),
    "gaussian_kl": ("real", gaussian_kl),
}


def make_loss_case(name: str) -> Case:
    target_kind, loss = LOSSES[name]
    rng = random.Random(name)
    prediction = draw_uniform(rng, [4, 3]).requires_grad_()
    target = {
        "real": draw_uniform(rng, [4, 3]) + 1 / 32,
        "probabilities": draw_uniform(rng, [4, 3], 0, 1),
        "bits": (draw_uniform(rng, [4, 3]) > 0).double(),
        "labels": torch.tensor([2, 0, 1, 2]),
    }[target_kind]
    tensors = {"prediction": prediction, "target": target}
    for reduction in ("none", "mean", "sum"):
        tensors[reduction] = loss(prediction, target, reduction=reduction)
        tensors[f"d.{reduction}"] = torch.autograd.grad(tensors[reduction].sum(), prediction)[0]
    return Case(f"loss/{name}", tensors)


def generate_cases() -> Iterator[Case]:
    return map(make_loss_case, LOSSES)
