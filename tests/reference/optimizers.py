"""Reference trajectories of 100 steps for each optimizer and learning rate scheduler, and gradient clipping cases."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, optim
from torch.optim import lr_scheduler

from cases import Case

STEP_COUNT = 100

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": partial(optim.SGD, lr=0.05),
    "sgd.dampening": partial(optim.SGD, lr=0.05, momentum=0.8, dampening=0.4, weight_decay=0.1),
    "sgd.nesterov": partial(optim.SGD, lr=0.02, momentum=0.9, weight_decay=0.1, nesterov=True),
    "adam": optim.Adam,
    "adam.decay": partial(optim.Adam, lr=0.05, betas=(0.7, 0.9), eps=0.01, weight_decay=0.1),
    "adam.amsgrad": partial(optim.Adam, lr=0.05, betas=(0.7, 0.9), weight_decay=0.1, amsgrad=True),
    "adam.decoupled": partial(optim.Adam, lr=0.05, weight_decay=0.1, decoupled_weight_decay=True),
    "adamw": optim.AdamW,
    "adamw.amsgrad": partial(optim.AdamW, lr=0.05, betas=(0.7, 0.9), eps=0.01, weight_decay=0.1, amsgrad=True),
    "rmsprop": optim.RMSprop,
    "rmsprop.centered": partial(optim.RMSprop, alpha=0.9, eps=0.01, weight_decay=0.1, momentum=0.5, centered=True),
    "adagrad": optim.Adagrad,
    "adagrad.decay": partial(optim.Adagrad, lr=0.2, lr_decay=0.05, weight_decay=0.1, initial_accumulator_value=0.5,
                             eps=0.01),
}

SchedulerFactory = Callable[[optim.Optimizer], list[lr_scheduler.LRScheduler]]
SCHEDULES: dict[str, SchedulerFactory] = {
    "lambda": lambda o: [lr_scheduler.LambdaLR(o, lambda epoch: epoch % 40 / (10 + epoch))],
    "step": lambda o: [lr_scheduler.StepLR(o, 30)],
    "multi_step": lambda o: [lr_scheduler.MultiStepLR(o, [10, 45, 45, 80], gamma=0.5)],
    "exponential": lambda o: [lr_scheduler.ExponentialLR(o, 0.97)],
    "linear": lambda o: [lr_scheduler.LinearLR(o)],
    "cosine": lambda o: [lr_scheduler.CosineAnnealingLR(o, 30, eta_min=0.001)],
    "one_cycle": lambda o: [lr_scheduler.OneCycleLR(o, 0.2, STEP_COUNT)],
    "one_cycle.three_phase": lambda o: [
        lr_scheduler.OneCycleLR(o, [0.2, 0.1], STEP_COUNT, pct_start=0.255, anneal_strategy="linear", base_momentum=0.5,
                                max_momentum=0.7, div_factor=10, final_div_factor=100, three_phase=True)],
    "sequential": lambda o: [
        lr_scheduler.SequentialLR(
            o, [lr_scheduler.LinearLR(o, 0.1, total_iters=10), lr_scheduler.CosineAnnealingLR(o, 90, 0.001)], [10])],
    "chained": lambda o: [lr_scheduler.LinearLR(o, 0.1, 0.9, 20), lr_scheduler.CosineAnnealingLR(o, STEP_COUNT, 0.001)],
    "plateau": lambda o: [lr_scheduler.ReduceLROnPlateau(o)],
    "plateau.max": lambda o: [
        lr_scheduler.ReduceLROnPlateau(o, "max", 0.5, 2, 0.05, "abs", cooldown=3, min_lr=0.001, eps=0.0005)],
}


def make_initial_parameters() -> tuple[Tensor, Tensor]:
    u, v = torch.tensor([[0.5, -1.25], [1.5, 0.75]], dtype=torch.float64)
    return u.clone().requires_grad_(), v.clone().requires_grad_()


def run_backward(optimizer: optim.Optimizer, u: Tensor, v: Tensor, step: int) -> None:
    """Computes the gradients for a moving target, so that no trajectory converges. Every third step omits v."""
    optimizer.zero_grad()
    loss = (u - math.cos(step / 5)).square()
    (loss if step % 3 == 0 else loss + (v - u.sin()).square()).sum().backward()


def make_trajectory_case(name: str, make_optimizer: Callable[..., optim.Optimizer],
                         make_schedulers: SchedulerFactory = lambda o: []) -> Case:
    """Records u and v after every tenth step and, with a scheduler, u's learning rate before each step.

    u and v are in separate parameter groups.
    """
    u, v = make_initial_parameters()
    optimizer = make_optimizer([{"params": [u]}, {"params": [v], "lr": 0.03, "weight_decay": 0.2}])
    schedulers = make_schedulers(optimizer)
    trajectory, learning_rates = [], []
    for step in range(STEP_COUNT):
        learning_rates.append(optimizer.param_groups[0]["lr"])
        run_backward(optimizer, u, v, step)
        optimizer.step()
        for scheduler in schedulers:
            if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
                scheduler.step(2 + math.sin(step / 4) * step / STEP_COUNT)
            else:
                scheduler.step()
        if step % 10 == 9:
            trajectory.append(torch.cat([u, v]))
    tensors = {"path": torch.stack(trajectory)}
    if schedulers:
        tensors["lr"] = torch.tensor(learning_rates, dtype=u.dtype)
    return Case(name, tensors)


def make_lbfgs_case(name: str, make_optimizer: Callable[..., optim.LBFGS], step_count: int) -> Case:
    """Records 10 points of the trajectory on a Rosenbrock-like function, and the cumulative evaluation counts."""
    u, v = make_initial_parameters()
    optimizer = make_optimizer([u, v])
    trajectory, evaluation_counts = [], []

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = ((u - 1).square() + 30 * (v - u.square()).square()).sum() + (u.sum() - v.sum()).square()
        loss.backward()
        return loss

    for step in range(step_count):
        optimizer.step(closure)
        if (step + 1) % (step_count // 10) == 0:
            trajectory.append(torch.cat([u, v]))
            evaluation_counts.append(optimizer.state[u]["func_evals"])
    return Case(f"lbfgs/{name}", {"path": torch.stack(trajectory), "evaluations": torch.tensor(evaluation_counts)})


def make_clipping_case() -> Case:
    u, v = make_initial_parameters()
    tensors = {}
    for norm_type in (1, 2, 3, math.inf):
        u.grad, v.grad = u.detach().clone(), v.detach().clone()
        tensors[f"norm{norm_type}"] = torch.nn.utils.clip_grad_norm_([u, v], 1.25, norm_type)
        tensors[f"clipped{norm_type}"] = torch.cat([u.grad, v.grad])
    return Case("clipping", tensors | {"renorm": torch.stack([u, v]).renorm(2, 0, 1.5)})


def generate_cases() -> Iterator[Case]:
    for name, make_optimizer in OPTIMIZERS.items():
        yield make_trajectory_case(f"path/{name}", make_optimizer)
    for name, make_schedulers in SCHEDULES.items():
        yield make_trajectory_case(f"schedule/{name}", partial(optim.SGD, lr=0.1), make_schedulers)
    yield make_trajectory_case("schedule/one_cycle.adam", optim.AdamW, SCHEDULES["one_cycle"])
    wolfe = partial(optim.LBFGS, line_search_fn="strong_wolfe")
    yield make_lbfgs_case("fixed", partial(optim.LBFGS, lr=0.01, max_iter=2, max_eval=3, history_size=5), STEP_COUNT)
    yield make_lbfgs_case("wolfe", partial(wolfe, max_iter=1, max_eval=25), STEP_COUNT)
    yield make_lbfgs_case("wolfe.defaults", wolfe, 10)
    yield make_lbfgs_case("wolfe.short", partial(wolfe, lr=0.001, max_iter=2, max_eval=6, history_size=3), 10)
    yield make_lbfgs_case("wolfe.long", partial(wolfe, lr=30, max_iter=2, max_eval=12, history_size=3), 10)
    yield make_clipping_case()
