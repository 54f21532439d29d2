"""Whether the target is another domain, or only other rows of the source's own.

Adapting pulls the target's predictions to the source's mean and spread. That is right for a new
instrument, and wrong if the rows themselves have changed, so the two must be told apart.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lrframe import Rows

_FALSE_ALARMS = 0.05
_FOLDS = 5
_MOST_ROWS = 500
_MOST_VALUES = 2**24
_LABEL_BLUR = 2.0  # in standard deviations of the labels
_CHANCE = 16.3  # chi-squared with 3 degrees of freedom passes it once in 1,000
_RIDGES = (1e-4, 1e-2, 1.0)


def decide(source: Rows, target: Rows, marks: Sequence[int]) -> dict[str, Any]:
    """The facts `target_outside` and `adapted`. `marks` are the places of categories in a row."""
    share, rows = share_outside(source, target, marks), min(len(source), len(target))
    adapted = is_another_domain(share, rows)
    if share > 0.5 and not adapted:
        warnings.warn(
            f"{share:.0%} of the target lies outside the source, which {rows} rows cannot tell "
            "from chance, so the run does not adapt. For a new instrument: --model.adapt always.",
            stacklevel=1,
        )
    return {"target_outside": share, "adapted": adapted}


def share_outside(source: Rows, target: Rows, marks: Sequence[int] = ()) -> float:
    """The share of target rows that a classifier finds less like the source than 95% of its own.

    If the target is a part of the source's population that makes up a fraction p of it, no
    classifier can put more than 0.05 / p of it there. Another instrument gives nearly 1.
    """
    assert source.y is not None
    most = min(_MOST_ROWS, max(50, _MOST_VALUES // math.prod(source.shape)))
    index = source.spaced(most)
    x = torch.cat([source.tensor(index), target.tensor(target.spaced(most))]).flatten(1).double()
    x, y = _standardized(x), _standardized(torch.from_numpy(source.y[index]).double())
    x[:, list(marks)] = 0  # another mix of categories is a change in the rows
    if len(source.shape) == 1:
        x = x[:, _telling(x[: len(y)], y)]
    kernel = _kernel(_blur(x, y))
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


def _telling(x: Tensor, y: Tensor) -> Tensor:
    """The columns whose quartiles differ in some label; if none do, those that vary at all.

    A site, a year or a room's temperature tells two sets of rows apart, and yet is no reason to
    adapt unless the labels depend on it.
    """
    edges = x.sort(0).values[[len(x) * quarter // 4 for quarter in (1, 2, 3)]]
    quartile = (x > edges[:, None]).sum(0)
    members = torch.stack([quartile == number for number in range(4)]).to(y)
    explained = ((y.T @ members).square() / members.sum(1, keepdim=True).clamp(min=1)).sum(0)
    telling = (explained > _CHANCE).any(0)
    return telling if telling.any() else x.amax(0) > x.amin(0)


def _blur(x: Tensor, y: Tensor) -> Tensor:
    """Move each row at random as a change of its labels would. The first `len(y)` have labels.

    Labels beyond the source's range then do not pass for another domain.
    """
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
