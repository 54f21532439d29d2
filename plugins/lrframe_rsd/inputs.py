"""What suits a kind of row: the encoder, and the scaling that each domain's inputs get."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lrframe import Rows
from lrframe.nn import Scale

_SMALLEST_IMAGE = 8


def suited_encoder(shape: Sequence[int]) -> str:
    """`mlp` for vectors, `cnn1d` for long and narrow rows such as windows, else `cnn`."""
    if len(shape) == 2 and (min(shape) < _SMALLEST_IMAGE or max(shape) >= 4 * min(shape)):
        return "cnn1d"
    return "cnn" if len(shape) in (2, 3) else "mlp"


def suited_options(encoder: str) -> dict[str, Any]:
    """Options for an encoder, where regression wants others than its own defaults."""
    suited: dict[str, dict[str, Any]] = {
        "mlp": {"widths": [128, 128, 128]},
        "cnn": {"widths": [32, 64, 64], "grid": 4},
        "cnn1d": {"widths": [32, 64, 64], "grid": 8},
    }
    return suited.get(encoder, {})


def fit_scale(scale: Scale, rows: Rows, encoder: str, source: Rows) -> None:
    """Standardise each column of a vector and each channel of a window; bring pixels to 0-1."""
    windows = encoder == "cnn1d" and len(rows.shape) == 2
    if len(rows.shape) > 1 and not windows:
        scale.fit_range(rows)
        return
    scale.fit_standard(rows)
    if not windows:
        # The source teaches nothing about a column that never varies in it.
        scale.spread[~_varies(source)] = torch.inf
        return
    time = int(np.argmax(rows.shape))
    centre = scale.offset.mean(time, keepdim=True)
    squares = (scale.spread * _varies(rows)).square() + (scale.offset - centre).square()
    spread = squares.mean(time, keepdim=True).sqrt()
    scale.offset.copy_(centre)
    scale.spread.copy_(torch.where(spread > 0, spread, 1))


def _varies(rows: Rows) -> Tensor:
    low, high = torch.full(rows.shape, torch.inf), torch.full(rows.shape, -torch.inf)
    for x in rows.batches():
        low = low.minimum(x.nan_to_num(torch.inf).amin(0))
        high = high.maximum(x.nan_to_num(-torch.inf).amax(0))
    return high > low
