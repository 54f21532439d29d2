"""What suits a kind of row: the encoder, and the scaling that each domain's inputs get."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lrframe import Rows
from lrframe.nn import Scale

_SMALLEST_IMAGE = 8
_REACH = 8.0  # in standard deviations


def suited_encoder(shape: Sequence[int]) -> str:
    """`mlp` for vectors, `cnn1d` for long and narrow rows such as windows, else `cnn`."""
    if len(shape) == 2 and (min(shape) < _SMALLEST_IMAGE or max(shape) >= 4 * min(shape)):
        return "cnn1d"
    return "cnn" if len(shape) in (2, 3) else "mlp"


def suited_options(encoder: str) -> dict[str, Any]:
    """Options for an encoder, where regression wants others than its own defaults."""
    suited: dict[str, dict[str, Any]] = {
        "mlp": {"widths": [256, 256]},
        "cnn": {"widths": [32, 64, 64], "grid": 4},
        "cnn1d": {"widths": [32, 64, 64], "grid": 8},
    }
    return suited.get(encoder, {})


def tamed(x: Tensor) -> Tensor:
    """Scaled values, growing only as a logarithm far out, so that a -9999 rules no batch."""
    inside = x.clamp(-_REACH, _REACH)
    return inside + x.sign() * (x - inside).abs().log1p()


def are_pixels(rows: Rows) -> bool:
    """Whether all values share one unit. Rows with two axes may be grey images or windows."""
    if len(rows.shape) != 2:
        return len(rows.shape) > 2
    x = next(rows.batches()).nan_to_num(0)
    bytes_or_shares = bool(x.max() <= 1 or (x.max() <= 255 and (x == x.round()).all()))
    return suited_encoder(rows.shape) == "cnn" and bool(x.min() >= 0) and bytes_or_shares


def fit_scales(scales: Sequence[Scale], domains: Sequence[Rows], marks: list[int]) -> None:
    """Standardise each column of a vector, or each channel of a window, in each domain.

    The source comes first. It lends its scale to the indicators of categories, at `marks`, and to
    a column that never varies in the target.
    """
    varies = [s.fit_standard(rows) for s, rows in zip(scales, domains, strict=True)]
    if len(domains[0].shape) == 2:
        # Pooling over channels, which differ in level or unit, would widen the spread.
        time = min((0, 1), key=lambda axis: _pooled(scales[0], varies[0], axis)[1].log().mean())
        for scale, varying in zip(scales, varies, strict=True):
            scale.offset[:], scale.spread[:] = _pooled(scale, varying, time)
        return
    # The source teaches nothing about a column that never varies in it.
    scales[0].spread[~varies[0]] = torch.inf
    lent = ~(varies[0] & varies[-1])
    lent[marks] = True
    for source, target in zip(scales[0].buffers(), scales[-1].buffers(), strict=True):
        target[lent] = source[lent]


def _pooled(scale: Scale, varies: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The mean and spread of each channel, over rows and `axis`."""
    centre = scale.offset.mean(axis, keepdim=True)
    squares = (scale.spread * varies).square() + (scale.offset - centre).square()
    spread = squares.mean(axis, keepdim=True).sqrt()
    return centre, torch.where(spread > 0, spread, 1)
