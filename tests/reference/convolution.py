"""Reference cases for convolution, pooling, upsampling and other spatial layers."""

import random
from collections.abc import Iterator

from torch import nn

from cases import Case, compute_gradients, copy_state, draw_uniform, make_upstream, randomize_parameters

# Maps each case name to a layer and its input shape.
LAYERS: dict[str, tuple[nn.Module, list[int]]] = {
    "conv1d": (nn.Conv1d(2, 3, 3, stride=2, padding=2), [2, 2, 5]),
    "conv1d.same": (nn.Conv1d(2, 2, 4, padding="same", dilation=3, groups=2, bias=False), [2, 7]),
    "conv2d": (nn.Conv2d(2, 2, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2)), [2, 2, 4, 4]),
    "conv2d.same": (nn.Conv2d(1, 2, (2, 4), padding="same"), [1, 3, 4]),
    "conv2d.groups": (nn.Conv2d(4, 2, 2, padding="valid", groups=2), [1, 4, 3, 3]),
    "conv_transpose1d": (nn.ConvTranspose1d(2, 4, 3, stride=3, padding=1, output_padding=2, groups=2), [2, 2, 3]),
    "conv_transpose2d": (nn.ConvTranspose2d(2, 1, 3, stride=2, padding=1, output_padding=(1, 0)), [2, 2, 2, 3]),
    "conv_transpose2d.dilated": (nn.ConvTranspose2d(2, 2, (2, 1), groups=2, bias=False, dilation=2), [2, 2, 3]),
    "max_pool1d": (nn.MaxPool1d(3, stride=2, padding=1, dilation=2, ceil_mode=True), [2, 8]),
    "max_pool2d": (nn.MaxPool2d(2), [2, 1, 4, 5]),
    "max_pool2d.ceil": (nn.MaxPool2d((3, 2), stride=2, padding=(1, 0), ceil_mode=True), [1, 4, 5]),
    "avg_pool1d": (nn.AvgPool1d(3, stride=2, padding=1, ceil_mode=True), [1, 2, 6]),
    "avg_pool2d": (nn.AvgPool2d((2, 3)), [2, 4, 4]),
    "avg_pool2d.unpadded": (nn.AvgPool2d(3, stride=2, padding=1, ceil_mode=True, count_include_pad=False),
                            [1, 1, 4, 5]),
    "adaptive1d": (nn.AdaptiveAvgPool1d(5), [2, 8]),
    "adaptive2d": (nn.AdaptiveAvgPool2d((5, 2)), [1, 2, 3, 4]),
    "adaptive2d.global": (nn.AdaptiveAvgPool2d(1), [2, 3, 2]),
    "nearest1d": (nn.Upsample(scale_factor=3), [2, 1, 2]),
    "nearest2d": (nn.Upsample(scale_factor=(2, 3)), [1, 2, 2, 2]),
    "nearest2d.size": (nn.Upsample(size=(7, 2)), [1, 1, 3, 5]),
    "linear": (nn.Upsample(scale_factor=1.7, mode="linear"), [1, 2, 4]),
    "bilinear": (nn.Upsample(size=(2, 7), mode="bilinear"), [1, 2, 5, 3]),
    "bilinear.corners": (nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), [1, 1, 2, 3]),
    "batch_norm2d": (nn.BatchNorm2d(2), [2, 2, 2, 3]),
    "flatten": (nn.Sequential(nn.Flatten(), nn.Unflatten(1, (3, -1))), [2, 2, 3]),
}


def make_spatial_case(name: str, layer: nn.Module, shape: list[int]) -> Case:
    """Records the state, the output, the input and parameter gradients, and the eval output if there are buffers."""
    rng = random.Random(name)
    randomize_parameters(rng, layer)
    state = copy_state(layer)
    sources = {"x": draw_uniform(rng, shape).requires_grad_()} | dict(layer.named_parameters())
    y = layer(sources["x"])
    upstream = make_upstream(y)
    gradients = compute_gradients(y, sources, upstream)
    tensors = {"x": sources["x"], "y": y, "upstream": upstream}
    if list(layer.buffers()):
        tensors["y_eval"] = layer.eval()(sources["x"])
    return Case(f"spatial/{name}", tensors | state | gradients)


def generate_cases() -> Iterator[Case]:
    return (make_spatial_case(name, layer, shape) for name, (layer, shape) in LAYERS.items())
