"""Whether the target is another domain, or only other rows of the source's own.

Adapting pulls the target's predictions to the source's mean and spread. That is right for a new
instrument, and wrong if the rows themselves have changed, so the two must be told apart.
"""

import math

import numpy as np
import torch
from torch import Tensor

from lrframe import Rows

_FALSE_ALARMS = 0.05
_FOLDS = 5
_MOST_ROWS = 500
_MOST_VALUES = 2**24
_LABEL_BLUR = 2.0  # in standard deviations of the labels
_RIDGES = (1e-4, 1e-2, 1.0)


def spaced(rows: Rows, most: int) -> np.ndarray:
    """At most `most` row numbers, evenly spread and in order."""
    return np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)


def share_outside(source: Rows, target: Rows) -> float:
    """The share of target rows that a classifier finds less like the source than 95% of its own.

    If the target is a part of the source's population that makes up a fraction p of it, no
    classifier can put more than 0.05 / p of it there. Another instrument gives nearly 1.
    """
    assert source.y is not None
    most = min(_MOST_ROWS, max(50, _MOST_VALUES // math.prod(source.shape)))
    index = spaced(source, most)
    x = torch.cat([source.tensor(index), target.tensor(spaced(target, most))]).flatten(1).double()
    kernel = _kernel(_blur(x, torch.from_numpy(source.y[index]).double()))
    shares = []
    for ridge in _RIDGES:
        scores = _held_out_scores(kernel, len(index), ridge)
        limit = scores[: len(index)].quantile(1 - _FALSE_ALARMS, interpolation="higher")
        shares.append(float((scores[len(index) :] > limit).double().mean()))
    return max(shares)


def is_another_domain(share: float, rows: int) -> bool:
    """Whether `share`, seen on so many rows, is over a half by two standard errors."""
    return share > 0.5 + 1 / math.sqrt(min(rows, _MOST_ROWS))


def _standardized(x: Tensor) -> Tensor:
    centred = (x - x.nanmean(0)).nan_to_num(0)
    return centred / centred.square().mean(0).sqrt().clamp(min=1e-30)


def _blur(x: Tensor, y: Tensor) -> Tensor:
    """Move each row at random as a change of its labels would. The first `len(y)` have labels.

    Labels beyond the source's range then do not pass for another domain.
    """
    x, y = _standardized(x), _standardized(y)
    known = x[: len(y)]
    slopes = y.T @ (known - known.mean(0)) / len(y)
    noise = torch.randn(len(x), len(slopes), generator=torch.Generator().manual_seed(0))
    return x + _LABEL_BLUR * noise.double() @ slopes


def _kernel(x: Tensor) -> Tensor:
    squares = torch.cdist(x, x).square()
    return (-squares / (2 * squares.mean()).clamp(min=1e-30)).exp()


def _held_out_scores(kernel: Tensor, sources: int, ridge: float) -> Tensor:
    """Each row's likeness to the target, from a kernel ridge classifier that has not seen it."""
    counts = (sources, len(kernel) - sources)
    sides = torch.cat([kernel.new_full((counts[0],), -1), kernel.new_ones(counts[1])])
    # Both sides weigh the same. Folds are stretches, because replicates tend to be neighbours.
    slack = torch.cat([kernel.new_full((n,), ridge * n / max(counts)) for n in counts])
    folds = torch.cat([torch.arange(n) * _FOLDS // n for n in counts])
    scores = torch.empty_like(sides)
    for fold in range(_FOLDS):
        held, seen = folds == fold, folds != fold
        weights = torch.linalg.solve(kernel[seen][:, seen] + slack[seen].diag(), sides[seen])
        scores[held] = kernel[held][:, seen] @ weights
    return scores
