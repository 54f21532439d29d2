"""The robust PCA objective and the exact projection of new samples.

Samples are rows: ``x`` is (n, m), the dictionary is (q, m) with an atom per row (the paper's Uᵀ),
and codes are (n, q). NaN in ``x`` marks an unobserved entry, which adds nothing to the objective.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor


def clip(residual: Tensor, threshold: Tensor | float, nonnegative: bool = False) -> Tensor:
    """The part of a residual that is put down to noise, and 0 where it is unobserved."""
    # In two steps, because the two-sided clamp is three times slower with a bound for each row.
    clipped = residual.clamp(max=threshold)
    return (clipped if nonnegative else clipped.clamp_(min=-threshold)).nan_to_num_(0.0)


def shrink(residual: Tensor, threshold: Tensor | float, nonnegative: bool = False) -> Tensor:
    """The rest of the residual, the outliers: soft thresholding, one-sided if ``nonnegative``."""
    residual = residual.nan_to_num(0.0)
    return residual - clip(residual, threshold, nonnegative)


def objective(
    x: Tensor,
    codes: Tensor,
    dictionary: Tensor,
    rank_weight: Tensor | float,
    sparsity_weight: Tensor | float,
    nonnegative: bool = False,
) -> Tensor:
    """Each row's ½‖x - Us - o‖² + λ*/2‖s‖² + λ‖o‖₁ at the best outliers o for its code. (n,)"""
    residual = (x - codes @ dictionary).nan_to_num(0.0)
    noise = clip(residual, sparsity_weight, nonnegative)
    return (noise * (residual - noise / 2)).sum(1) + rank_weight / 2 * codes.square().sum(1)


def whitening(dictionary: Tensor, rank_weight: Tensor | float, nonnegative: bool = False) -> Tensor:
    """K (q, q) such that a step of -gradient·KKᵀ on the codes never raises the objective.

    KKᵀ is (UᵀU + λ*I)⁻¹. Under a sign constraint it has to be diagonal: a bound by row sums.
    """
    eye = torch.eye(len(dictionary), dtype=torch.float64, device=dictionary.device)
    atoms = dictionary.double()
    gram = atoms @ atoms.T + (rank_weight + 1e-30) * eye
    if nonnegative:
        return gram.abs().sum(1).rsqrt().diag().to(dictionary.dtype)
    lower = torch.linalg.cholesky(gram)
    return torch.linalg.solve_triangular(lower, eye, upper=False).T.to(dictionary.dtype)


class Projection(NamedTuple):
    """Codes (n, q), the iterations that the slowest row took, and which rows converged (n,)."""

    codes: Tensor
    iterations: int
    converged: Tensor


@torch.no_grad()
def project(
    x: Tensor,
    dictionary: Tensor,
    rank_weight: float,
    sparsity_weight: float,
    *,
    nonnegative: bool = False,
    start: Tensor | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 1000,
) -> Projection:
    """Minimise `objective` over the codes, for each row by itself.

    This is the paper's iteration with two accelerations: restarted momentum, and a threshold that
    starts high and shrinks to ``sparsity_weight``. The low-rank part is ``codes @ dictionary`` and
    the outliers are `shrink` of the rest.

    Args:
        x: Samples (n, m).
        dictionary: Atoms (q, m).
        rank_weight: λ*.
        sparsity_weight: λ.
        nonnegative: Keep codes and outliers at or above 0.
        start: Codes to start from. Rows that already meet the tolerance cost one iteration.
        tolerance: A row is done when a step moves its low-rank part by less than this times λ.
        max_iterations: The limit for each row.
    """
    white = whitening(dictionary, rank_weight, nonnegative)
    inverse, lengths = white @ white.T, dictionary.norm(dim=1) / math.sqrt(x.shape[1])
    rounding = 4 * torch.finfo(x.dtype).eps
    result = x.new_zeros(len(x), len(dictionary)) if start is None else start.clone()
    rows = torch.arange(len(x), device=x.device)
    codes = ahead = result.clone()
    age = x.new_zeros(len(x), 1)
    distance = x.nan_to_num(0.0).abs().mean(1, keepdim=True) if start is None else age
    threshold = distance.clamp(min=sparsity_weight)

    iteration = 0
    while len(rows) and iteration < max_iterations:
        iteration += 1
        residual = torch.addmm(x, ahead, dictionary, alpha=-1)
        force = clip(residual, threshold, nonnegative) @ dictionary.T - rank_weight * ahead
        step = torch.maximum(force @ inverse, -ahead) if nonnegative else force @ inverse
        new = ahead + step
        moved = (step * lengths).norm(dim=1, keepdim=True)
        limit = tolerance * threshold + rounding * (new * lengths).norm(dim=1, keepdim=True)
        done = ((moved <= limit) & (threshold <= sparsity_weight))[:, 0]

        age = torch.where((force * (new - codes)).sum(1, keepdim=True) < 0, 0, age + 1)
        ahead, codes = new + age / (age + 3) * (new - codes), new
        # No step is longer than the threshold. So a row that is far off raises its own at first,
        # and lowers it only as it settles.
        highest = threshold * (3 if iteration <= 40 else 1)
        threshold = (6 * moved).clamp(0.3 * threshold, highest).clamp(min=sparsity_weight)

        result[rows] = codes
        if done.any():
            x, rows, codes, ahead, threshold, age = (
                value[~done] for value in (x, rows, codes, ahead, threshold, age)
            )
    converged = torch.ones(len(result), dtype=torch.bool, device=result.device)
    return Projection(result, iteration, converged.index_fill(0, rows, False))
