"""Reference cases for the op table in tests/autodiff/ops/. Row names must match the C++ rows.

Each row runs on ordinary ("plain"), empty, rank-0, integer and boolean inputs. Variants that PyTorch rejects are
omitted. A case has the inputs x0, x1, ..., the output y0, and the gradients y1, y2, ... of the floating-point inputs.
"""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, linalg

from cases import Case, draw_uniform, enumerate_tensors, make_upstream

Sizes = dict[str, int] | None  # None makes every input rank 0
DEFAULT_SIZES = {"a": 2, "b": 3, "c": 2}
VARIANTS: dict[str, tuple[Sizes, torch.dtype]] = {
    "plain": (DEFAULT_SIZES, torch.float64),
    "empty_a": (DEFAULT_SIZES | {"a": 0}, torch.float64),
    "empty_b": (DEFAULT_SIZES | {"b": 0}, torch.float64),
    "empty_c": (DEFAULT_SIZES | {"c": 0}, torch.float64),
    "rank0": (None, torch.float64),
    "i64": (DEFAULT_SIZES, torch.int64),
    "boolean": (DEFAULT_SIZES, torch.bool),
}


class Input(NamedTuple):
    """An input's value domain and shape. Each character of `axes` is a key of `Sizes` or a literal size."""

    domain: str
    axes: str = "abc"

    def draw(self, rng: random.Random, sizes: Sizes, dtype: torch.dtype) -> Tensor:
        shape = [] if sizes is None else [sizes[axis] if axis in sizes else int(axis) for axis in self.axes]
        if self.domain == "mask":
            return draw_uniform(rng, shape) > 0
        if self.domain == "index":
            return (draw_uniform(rng, shape, 0, 0.99) * (1 if sizes is None else sizes["b"])).long()
        if self.domain == "dominant" and shape:
            return (draw_uniform(rng, shape, -1, 1) + (shape[-1] + 1) * torch.eye(shape[-1])).to(dtype)
        low, high = {"positive": (0.3, 3), "fraction": (0.05, 0.95)}.get(self.domain, (-2, 2))
        values = draw_uniform(rng, shape, low, high)
        return values > (low + high) / 2 if dtype == torch.bool else values.to(dtype)


real, positive, fraction, dominant, mask, indices = (
    partial(Input, domain) for domain in ("real", "positive", "fraction", "dominant", "mask", "index"))


class Row:
    def __init__(self, name: str, function: Callable[..., Tensor], *inputs: Input, gradient: bool = True) -> None:
        self.name, self.function, self.inputs, self.has_gradient = name, function, inputs or (real(),), gradient

    def make_case(self, variant: str) -> Case:
        rng = random.Random(self.name)
        inputs = [spec.draw(rng, *VARIANTS[variant]) for spec in self.inputs]
        sources = [x.requires_grad_() for x in inputs if x.is_floating_point() and self.has_gradient]
        results = [self.function(*inputs)]
        if results[0].is_floating_point() and sources:
            if results[0].requires_grad:
                results[0].backward(make_upstream(results[0]))
            results += [torch.zeros_like(x) if x.grad is None else x.grad for x in sources]
        return Case(f"op/{self.name}/{variant}", enumerate_tensors("x", inputs) | enumerate_tensors("y", results))


def make_unary_rows(names: str, domain: str = "real") -> list[Row]:
    return [Row(name, getattr(torch, name), Input(domain, "ab")) for name in names.split()]


def make_binary_rows(names: str, lhs_domain: str = "real", rhs_domain: str = "real") -> list[Row]:
    return [Row(name, getattr(torch, name), Input(lhs_domain, "a1"), Input(rhs_domain, "b")) for name in names.split()]


def digamma(x: Tensor) -> Tensor:
    """torch.digamma, with its derivative from the Hurwitz zeta function: PyTorch's is accurate to only 9 digits."""
    if not x.requires_grad:
        return torch.digamma(x)
    constant = x.detach()
    return torch.digamma(constant) + torch.special.zeta(2, constant) * (x - constant)


def symmetrize(x: Tensor) -> Tensor:
    return (x + x.mT) / 2


def make_update_row(name: str, make_optimizer: Callable[..., torch.optim.Optimizer], step_count: int) -> Row:
    """Returns a row whose output is a weight after `step_count` optimizer steps with a constant gradient."""

    def run_steps(initial: Tensor, gradient: Tensor) -> Tensor:
        weight = initial.clone().requires_grad_()
        weight.grad = gradient
        optimizer = make_optimizer([weight], lr=0.1)
        for _ in range(step_count):
            optimizer.step()
        return weight

    return Row(f"update.{name}", run_steps, MATRIX, MATRIX, gradient=False)


def run_amsgrad(initial: Tensor, gradient: Tensor) -> Tensor:
    weight = initial.clone().requires_grad_()
    optimizer = torch.optim.Adam([weight], lr=0.1, betas=(0.9, 0.5), eps=0.5, amsgrad=True)
    for weight.grad in (gradient, gradient / 10):
        optimizer.step()
    return weight


MATRIX = real("ab")
RMSPROP = partial(torch.optim.RMSprop, alpha=0.75, eps=0.5, weight_decay=0.2)
POWERS = {"half": 0.5, "minus_half": -0.5, "minus_one": -1.0}
ORDERS = {"0": 0, "inf": math.inf, "minus_inf": -math.inf}

ROWS = [
    *make_unary_rows("neg square abs sign floor ceil exp expm1 sin cos atan sinh cosh tanh"),
    *make_unary_rows("erf erfc relu sigmoid logical_not"),
    *make_unary_rows("reciprocal sqrt rsqrt log log1p lgamma", "positive"),
    *make_unary_rows("tan asin acos", "fraction"),
    *make_unary_rows("zeros_like ones_like"),
    *make_binary_rows("add sub mul maximum minimum atan2 clamp_min clamp_max eq ne lt le gt ge"),
    *make_binary_rows("div", rhs_domain="positive"),
    *make_binary_rows("pow", lhs_domain="positive"),
    *make_binary_rows("logical_and logical_or logical_xor", lhs_domain="mask"),
    Row("add.number", lambda x: x + 2, MATRIX),
    Row("sub.from_number", lambda x: 1.5 - x, MATRIX),
    Row("mul.self", lambda x: x * x, MATRIX),
    Row("div.of_number", lambda x: 3 / x, positive("ab")),
    *(Row(f"pow.{power}", partial(torch.pow, exponent=power), MATRIX) for power in range(6)),
    *(Row(f"pow.{name}", partial(torch.pow, exponent=power), positive("ab")) for name, power in POWERS.items()),
    Row("pow.of_number", lambda x: 1.5 ** x, MATRIX),
    Row("clamp", lambda x, low, high: x.clamp(low, high + 1), real(), fraction("c"), fraction("b1")),
    Row("clamp.numbers", lambda x: x.clamp(-0.7, 0.9), MATRIX),
    Row("where", torch.where, mask("bc"), real("a1c"), real("b1")),
    Row("to.f64", lambda x: x.double(), MATRIX),
    Row("to.i64", lambda x: x.long(), MATRIX),
    Row("to.boolean", lambda x: x.bool(), MATRIX),
    Row("detach", torch.detach, MATRIX, gradient=False),

    Row("digamma", digamma, positive("ab")),
    Row("digamma.negative", lambda x: digamma(x - 2), fraction("ab")),
    Row("polygamma", lambda x: torch.polygamma(2, x), positive("ab")),
    Row("tanh.slope", lambda x: torch.ops.aten.tanh_backward(x, torch.tanh(x)), MATRIX),
    Row("silu", F.silu, MATRIX),
    Row("leaky_relu", lambda x: F.leaky_relu(x, 0.25), MATRIX),
    Row("huber", lambda x: F.huber_loss(x, x.new_zeros(()).expand_as(x), reduction="none", delta=0.7), MATRIX),
    Row("logsigmoid", F.logsigmoid, MATRIX),
    Row("elu", lambda x: F.elu(x, 0.75), MATRIX),
    Row("softplus", F.softplus, MATRIX),
    Row("softplus.options", lambda x: F.softplus(x, 2, 1.3), MATRIX),
    Row("squared_error", lambda x, y: F.mse_loss(x, y, reduction="none"), real("a1"), real("b")),
    Row("normal_gate", F.gelu, MATRIX),
    Row("logistic_loss", partial(F.binary_cross_entropy_with_logits, reduction="none"), MATRIX, fraction("ab")),
    Row("masked_scale", lambda x, keep_mask: x * keep_mask * 1.25, MATRIX, mask("ab")),
    Row("logical_not.operators", lambda p, q: ~(p & q) & (p | q), mask(), mask("c")),
    Row("isnan", lambda x: x.sqrt().isnan(), MATRIX),
    Row("isinf", lambda x: (1 / x.floor()).isinf(), MATRIX),
    Row("isfinite", lambda x: x.floor().log().isfinite()),
    Row("isclose", lambda x, y: torch.isclose(x, y, 0.3, 0.55), real(), real("c")),

    Row("sum", torch.sum),
    Row("sum.last", lambda x: x.sum(-1)),
    Row("sum.apart", lambda x: x.sum((0, 2), True)),
    Row("mean", torch.mean),
    Row("mean.middle", lambda x: x.mean(1, True)),
    Row("prod", torch.prod, real("bc")),
    Row("prod.middle", lambda x: x.prod(1)),
    Row("amax", torch.amax),
    Row("amax.apart", lambda x: x.amax((0, 2))),
    Row("amin", lambda x: x.amin(1, True)),
    Row("argmax", torch.argmax),
    Row("argmax.middle", lambda x: x.argmax(1)),
    Row("argmin", lambda x: x.argmin(-1, True)),
    Row("any", lambda x: x.any(0), mask()),
    Row("all", lambda x: x.all(1, True), mask()),
    Row("var", torch.var),
    Row("var.options", lambda x: x.var(1, correction=0, keepdim=True)),
    Row("stddev", lambda x: x.std((1, 2))),
    Row("norm", linalg.vector_norm),
    Row("norm.1", lambda x: linalg.vector_norm(x, 1, 1)),
    Row("norm.3", lambda x: linalg.vector_norm(x, 3, -1, True)),
    Row("norm.negative", lambda x: linalg.vector_norm(x, -1.5, -1), positive()),
    *(Row(f"norm.{name}", partial(linalg.vector_norm, ord=order, dim=-1)) for name, order in ORDERS.items()),
    Row("logsumexp", lambda x: x.logsumexp(-1)),
    Row("logsumexp.leading", lambda x: x.logsumexp((0, 1), True)),
    Row("softmax", lambda x: x.softmax(-1)),
    Row("softmax.middle", lambda x: x.softmax(1)),
    Row("log_softmax", lambda x: x.log_softmax(1)),
    Row("cumsum", lambda x: x.cumsum(-1)),
    Row("cumsum.middle", lambda x: x.cumsum(1)),
    Row("sum_to_size", lambda x, like: x.sum_to_size(like.shape), real(), mask("b1")),

    Row("reshape", lambda x: x.reshape(2, -1), real("ab2")),
    Row("flatten", torch.flatten),
    Row("flatten.last", lambda x: x.flatten(1, 2)),
    Row("unflatten", lambda x: x.unflatten(1, (2, -1)), real("a6b")),
    Row("squeeze", torch.squeeze, real("a1b1")),
    Row("squeeze.one", lambda x: x.squeeze(1), real("a1b1")),
    Row("unsqueeze", lambda x: x.unsqueeze(-2), MATRIX),
    Row("transpose", torch.t, MATRIX),
    Row("transpose.axes", lambda x: x.transpose(0, -1)),
    Row("permute", lambda x: x.permute(1, -1, 0)),
    Row("broadcast_to", lambda x, like: x.broadcast_to(like.shape), real("b1"), mask()),
    Row("contiguous", lambda x: x.transpose(0, -1).contiguous()),
    Row("narrow", lambda x: x.narrow(1, -2, 2)),
    Row("select", lambda x: x.select(1, -2)),
    Row("slice", lambda x: x.flip(0)[:, None, 1:, :99:2], real("ab3")),
    Row("flip", lambda x: x.flip(0, 2)),
    Row("split", lambda x: x.split(2, 1)[-1]),
    Row("split.sizes", lambda x: x.split([1, 0, 2], -1)[2], real("a3")),
    Row("cat", lambda x, y: torch.cat([x, y, x], 1), MATRIX, real("ac")),
    Row("stack", lambda x, y: torch.stack([x, y], -1), MATRIX, MATRIX),
    Row("pad", lambda x: F.pad(x, (1, 2, -1, 1), value=1), MATRIX),
    Row("diag.of_vector", lambda x: x.diag(-1), real("b")),
    Row("diag.of_matrix", lambda x: x.diag(1), MATRIX),
    Row("tril", torch.tril),
    Row("triu", lambda x: x.triu(1), real("acb")),

    Row("gather", lambda x, index: x.gather(1, index), real(), indices("acc")),
    Row("gather.last", lambda x, index: x.gather(-1, index), MATRIX, indices("a2")),
    Row("index_select", lambda x, index: x.index_select(-2, index), real(), indices("c")),
    Row("index_select.rows", lambda x, index: x.index_select(0, index), real("bc"), indices("c")),
    Row("scatter_add", lambda x, index, y: x.scatter_add(-1, index, y), MATRIX, indices("a3"), real("a3")),
    Row("one_hot", F.one_hot, indices("ac")),

    Row("conv1d", partial(F.conv1d, padding=1), real("a2b"), real("323"), real("3")),
    Row("conv2d", partial(F.conv2d, stride=(2, 1), padding=1, groups=2), real("a2b3"), real("4122")),
    Row("conv_transpose1d", partial(F.conv_transpose1d, stride=2), real("a2b"), real("233"), real("3")),
    Row("conv_transpose2d", partial(F.conv_transpose2d, dilation=2), real("a2b2"), real("2122")),
    Row("max_pool1d", lambda x: F.max_pool1d(x, 2, 1, 1), real("a2b")),
    Row("max_pool2d", lambda x: F.max_pool2d(x, 2, ceil_mode=True), real("a1b3")),
    Row("avg_pool1d", lambda x: F.avg_pool1d(x, 3, 2, 1, count_include_pad=False), real("a2b")),
    Row("avg_pool2d", lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), real("a1b4")),

    Row("matmul", torch.matmul, MATRIX, real("bc")),
    Row("matmul.vectors", torch.matmul, real("b"), real("b")),
    Row("matmul.matrix_vector", torch.matmul, real(), real("c")),
    Row("matmul.vector_matrix", torch.matmul, real("b"), real()),
    Row("matmul.shared", torch.matmul, real(), real("c2")),
    Row("matmul.batched", torch.matmul, real("a1bc"), real("2c1")),
    Row("linear", F.linear, real(), real("bc"), real("b")),
    Row("linear.no_bias", F.linear, MATRIX, real("cb")),
    Row("dot", torch.dot, real("b"), real("b")),
    Row("outer", torch.outer, real("a"), real("b")),
    Row("cholesky", lambda a: linalg.cholesky(symmetrize(a)), dominant("abb")),
    Row("cholesky.upper", lambda a: linalg.cholesky(symmetrize(a), upper=True), dominant("bb")),
    Row("solve_triangular", partial(linalg.solve_triangular, upper=False), dominant("abb"), real("bc")),
    Row("solve_triangular.right", partial(linalg.solve_triangular, upper=True, left=False), dominant("bb"), MATRIX),
    Row("solve_triangular.unit", partial(linalg.solve_triangular, upper=True, unitriangular=True),
        fraction("bb"), real("bc")),
    Row("solve", linalg.solve, real("abb"), real("bc")),
    Row("solve.vectors", linalg.solve, dominant("abb"), MATRIX),
    Row("logdet", torch.logdet, dominant("abb")),

    Row("full", lambda like, value: value.expand(like.shape), mask("ab"), real("")),
    Row("eye", lambda x: torch.eye(x.size(0), x.size(1), dtype=x.dtype), MATRIX),
    Row("arange", lambda x: torch.arange(x.numel()), MATRIX),
    Row("arange.step", lambda x: torch.arange(1.5, -x.numel(), -0.75, dtype=x.dtype), MATRIX),
    Row("linspace", lambda x: torch.linspace(-1, 2, x.numel(), dtype=x.dtype), MATRIX),
    make_update_row("sgd", partial(torch.optim.SGD, weight_decay=0.2), 2),
    make_update_row("momentum", partial(torch.optim.SGD, momentum=0.9, weight_decay=0.2), 2),
    make_update_row("adam", partial(torch.optim.Adam, eps=0.5), 1),
    Row("update.amsgrad", run_amsgrad, MATRIX, MATRIX, gradient=False),
    make_update_row("rms", RMSPROP, 2),
    make_update_row("rms_momentum", partial(RMSPROP, momentum=0.9), 2),
    make_update_row("centered", partial(RMSPROP, centered=True), 2),
    make_update_row("centered_momentum", partial(RMSPROP, centered=True, momentum=0.9), 2),
]


def generate_cases() -> Iterator[Case]:
    for row in ROWS:
        axes = "".join(spec.axes for spec in row.inputs)
        for variant in VARIANTS:
            if variant.startswith("empty") and variant[-1] not in axes:
                continue
            try:
                yield row.make_case(variant)
            except (RuntimeError, IndexError, ValueError, TypeError):
                if variant == "plain":
                    raise
