"""What a ladder chooses from the data, for the options that are left null. It reads no label."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lrframe_ladder.layers import Backbone, Dense, Layer, LayerSpec
from lrframe_ladder.options import Options

_SMALLEST_SIDE = 12  # below it, or for a window of a few channels, convolutions gain nothing
_NEIGHBOURS = 6


def defaults(model: Options, shape: tuple[int, ...]) -> dict[str, Any]:
    """Values for inputs of `shape`: (features,) or (height, width, channels)."""
    classifies, counts = bool(model.spec.classes), model.spec.counts
    dense = not model.encoder and all(isinstance(layer, int) for layer in model.hidden or ["pool"])
    # Without classes the job is to denoise the input, which distortion would only hinder.
    pictures = len(shape) == 3 and min(shape[:2]) >= _SMALLEST_SIDE and classifies and not dense
    # Distortion is the noise that suits pictures. With no noise at all, training collapses.
    distorted = pictures and model.augment != 0
    hidden: Sequence[LayerSpec]
    if model.encoder:
        hidden = []
    elif pictures:
        hidden = _convolutions(max(shape[:2]))
    else:
        hidden = [1000, 500, 250, 250, 250] if math.prod(shape) >= 256 else [256, 128, 64]
    return {
        "hidden": hidden,
        "scaling": "range" if len(shape) == 3 else "standard",
        "augment": 1.0 if pictures else 0.0,
        "noise": 0.0 if distorted else 0.3,
        "input_noise": 0.0 if distorted else 0.3,
        "teacher_targets": distorted,
        # On tables they gain nothing beside neighbours, and with uneven classes they do harm.
        "pseudo_label_weight": 1.0 if pictures else 0.0,
        "neighbors": 0,
        "steps": max(2000, min(max(counts.values()) // 10, 3000), counts.get("labeled", 0) // 4),
    }


def neighbors(pool: Tensor) -> int:
    """How many nearest rows a row may be swapped for, given a `pool` of scaled rows.

    None where they are over half as far away as any row is, since they then say little about it.
    """
    x = pool.flatten(1)
    if len(x) < 20 * _NEIGHBOURS:
        return 0
    squares = torch.cdist(x[:: -(-len(x) // 200)], x).square()
    nearest = squares.topk(_NEIGHBOURS, largest=False).values[:, 1:]
    return _NEIGHBOURS if nearest.mean() < squares.mean() / 4 else 0


def _convolutions(side: int) -> list[LayerSpec]:
    """Halve the image until it is at most 4 pixels a side."""
    halvings = math.ceil(math.log2(side / 4))
    layers: list[LayerSpec] = []
    for left in reversed(range(halvings)):
        channels = max(128 >> left, 16)
        layers.append({"conv": channels, "kernel": 3 if layers else 5, "stride": 2})
        if left == 1:
            layers.append({"conv": channels})
    return [*layers, 128]


def denoising_weights(layers: Sequence[Layer], classifies: bool, variance: float) -> list[float]:
    """A weight for each level, given the mean variance of the scaled inputs.

    Dense ladders get the paper's weights, lowered for few or widely spread features: costs are
    means over units, so its 1000 would there drown the labels. Other classifiers get a Gamma model.
    """
    dense = all(isinstance(layer, Dense) for layer in layers)
    if isinstance(layers[0], Backbone) or (classifies and not dense):
        return [0.3]
    first = min(1000, math.prod(layers[0].below) / max(variance, 1e-6))
    return [round(first, 1), round(first / 100, 3), *[0.1] * (len(layers) - 1)]
