"""Scales and thresholds from data that is itself full of outliers."""

import math
from statistics import NormalDist

import torch
from torch import Tensor

from lrframe_rpca.solver import MAD_TO_SIGMA, Decomposition, typical_size

_BAND = 1.5  # a tail is counted in bands that end this many times further out than they begin


def some(values: Tensor, most: int = 50_000) -> Tensor:
    """A repeatable random sample of the observed values, flattened."""
    values = values.flatten()
    if len(values) > most:
        index = torch.randint(len(values), (most,), generator=torch.Generator().manual_seed(0))
        values = values[index.to(values.device)]
    return values[~values.isnan()]


def column_scaling(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's median and its spread about it (m,), neither of which outliers can move."""
    center = x.nanmedian(0).values
    # Leaving ties out gives a column that is mostly one value, such as a flag, a spread too.
    distances = (x - center).abs()
    spread = distances.masked_fill_(distances == 0, math.nan).nanmedian(0).values * MAD_TO_SIGMA
    constant = torch.where(center == 0, 1, center.abs())
    # One or two other values may be faults, and say nothing of the spread.
    enough = (distances > 0).sum(0) >= min(3, len(x) // 3)
    return center, torch.where((spread > 0) & enough, spread, constant)


def overall_scale(x: Tensor) -> float:
    """A power of two near the values' size, so that dividing by it rounds nothing."""
    return float(2.0 ** round(math.log2(typical_size(some(x)))))


def resolution(x: Tensor) -> float:
    """The step to which the values were rounded: 1 for 8-bit pixels, next to 0 for real numbers."""
    gaps = some(x).unique().diff()
    return float(gaps.min()) if len(gaps) else 0.0


def gross(size: int) -> float:
    """The standard deviations that Gaussian noise exceeds in one of 1,000 rows of `size` values."""
    return NormalDist().inv_cdf(1 - 0.0005 / size)


def noise_level(residual: Tensor, cut: float, least: float) -> Tensor:
    """Each column's rms residual, over the entries within `cut` times that rms. (n, m) -> (m,)

    Starting from the median makes it blind to gross outliers; iterating lets it take in a heavy
    tail that is continuous with the noise.
    """
    sizes = residual.abs()
    level = (MAD_TO_SIGMA * sizes.nanmedian(0).values).nan_to_num(0.0).clamp(min=least)
    squares = sizes.square().nan_to_num_(0.0)
    for _ in range(4):
        inside = (sizes <= cut * level).float()
        level = ((squares * inside).sum(0) / inside.sum(0).clamp(min=1)).sqrt().clamp(min=least)
    return level


def leverage(design: Tensor, ridge: float) -> Tensor:
    """How far a ridge regression on `design` (k, q) follows each of its k targets, from 0 to 1."""
    rows = design.double()
    gram = rows.T @ rows + ridge * torch.eye(rows.shape[1]).to(rows)
    solved: Tensor = torch.linalg.solve(gram, rows.T)
    return (rows * solved.T).sum(1).to(design)


def excess_noise(found: Decomposition) -> Tensor:
    """How much of each column (m,) the others cannot predict, over the median column's."""
    rows = slice(None, None, len(found.x) // 2000 + 1)
    residual = found.x[rows] - found.offset - found.codes[rows] @ found.dictionary
    noise = (MAD_TO_SIGMA * residual.abs_().nanmedian(0).values).nan_to_num(0.0)
    noise = noise.clamp(min=found.sparsity_weight).double()
    # A column that bends the fit towards itself hides its noise, by as much as its leverage.
    loadings = found.dictionary * found.codes.square().mean(0).sqrt()[:, None] / noise
    noise = noise / (1 - leverage(loadings.T, 1.0)).clamp(min=1e-12).sqrt()
    return (noise / noise.median()).to(residual)


def tail_end(sizes: Tensor, start: float) -> float:
    """The size, from `start` up, beyond which values no longer continue the bulk's tail.

    Real noise has tails heavier than a Gaussian's, but they thin out steadily. Gross errors lie
    past a gap, or where the thinning stops.
    """
    bands = (sizes[sizes > start] / start).log().div_(math.log(_BAND)).clamp_(max=99).long()
    counts = [*bands.bincount(minlength=1).tolist(), 0]
    band = 0
    while counts[band] and counts[band + 1] <= counts[band] / _BAND + math.sqrt(counts[band]):
        band += 1
    return start * _BAND**band


def as_if_new(residual: Tensor, codes: Tensor, rank_weight: float, threshold: float) -> Tensor:
    """The residuals (n, m) that training rows would have, had each been left out of the fit.

    A row pulls the dictionary towards itself by its leverage, so thresholds taken from plain
    training residuals would raise false alarms on new rows.
    """
    pull = leverage(codes, rank_weight).clamp(max=0.8)[:, None]
    # Only the entries within the threshold pull back.
    share = max(float((some(residual).abs() <= threshold).float().mean()), 0.5)
    gain = pull / (1 - pull) / share
    return torch.addcmul(residual, gain, residual.clamp(-threshold, threshold))


def alarm_level(scores: Tensor, false_alarm_rate: float) -> Tensor:
    """The score that a new row like those with the sorted `scores` exceeds at the given rate."""
    position = math.ceil((len(scores) + 1) * (1 - false_alarm_rate))
    if position <= len(scores):
        return scores[position - 1]
    # Too few rows to show so rare an event: go on from the largest as a Gaussian tail would.
    quantile = NormalDist().inv_cdf
    beyond = quantile(1 - false_alarm_rate) - quantile(len(scores) / (len(scores) + 1))
    return scores[-1] + beyond * scores.std(correction=0)
