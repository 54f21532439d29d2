"""Robust non-negative matrix factorisation: atoms, codes and outliers all at or above 0."""

import math

import numpy.typing as npt
import torch
from torch import Tensor

from lrframe import UserError
from lrframe_rpca.functional import clip, objective
from lrframe_rpca.online import sweep
from lrframe_rpca.solver import Decomposition, as_matrix, decompose, typical_size


@torch.no_grad()
def decompose_nonnegative(
    x: Tensor | npt.ArrayLike,
    *,
    rank: int | None = None,
    rank_weight: float | None = None,
    sparsity_weight: float | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 500,
) -> Decomposition:
    """Minimise ½‖X - SU - O‖² + λ*/2(‖S‖² + ‖U‖²) + λ‖O‖₁ over S, U, O ≥ 0, to a local optimum.

    The arguments are those of `decompose`, whose result gives the starting point and whatever is
    left unset, except that `tolerance` is on the objective's relative fall in one iteration.
    Atoms that the problem has no use for are dropped.
    """
    x = as_matrix(x, rank)
    if (x < 0).any():
        row, column = (x < 0).nonzero()[0].tolist()
        raise UserError(
            f"row {row + 1}, value {column + 1} is negative, which the non-negative variant "
            "cannot model. Turn `nonnegative` off, or shift the data."
        )
    signed = decompose(x, rank=rank, sparsity_weight=sparsity_weight, tolerance=0.05)
    rank, rank_weight = rank or max(signed.rank, 1), rank_weight or signed.rank_weight / 10
    threshold = signed.sparsity_weight
    low_rank = signed.low_rank.clamp(min=0)

    generator = torch.Generator().manual_seed(0)
    atoms = low_rank[torch.randperm(len(x), generator=generator)[:rank]] + threshold
    atoms *= torch.rand(atoms.shape, generator=generator).to(x) + 0.5  # equal atoms stay equal
    codes = x.new_zeros(rank, len(x))  # transposed, as `sweep` takes it
    highest = 20 * typical_size(low_rank[:: len(x) // 100 + 1])
    ridge = rank_weight * torch.eye(rank).to(x)
    iterations, converged, value = 0, False, math.inf
    while not converged and iterations < max_iterations:
        iterations += 1
        # As in `decompose`, a threshold that starts high lets the first steps be long.
        level = max(threshold, highest * 0.8**iterations)
        cleaned = low_rank + clip(x - low_rank, level, nonnegative=True)
        codes = sweep(atoms @ atoms.T + ridge, atoms @ cleaned.T, codes, nonnegative=True)
        # The penalty is least when each atom is as long as its codes.
        balance = (codes.norm(dim=1) / atoms.norm(dim=1)).sqrt()[:, None]
        balance = torch.where(balance > 0, balance, 1)
        codes, atoms = codes / balance, atoms * balance
        atoms = sweep(codes @ codes.T + ridge, codes @ cleaned, atoms, nonnegative=True)
        low_rank, previous = codes.T @ atoms, value
        if level == threshold:
            fit = objective(x, codes.T, atoms, rank_weight, threshold, nonnegative=True).double()
            value = float(fit.sum() + rank_weight / 2 * atoms.square().sum())
            converged = previous - value <= tolerance * value

    lengths, order = atoms.norm(dim=1).sort(descending=True)
    kept = order[lengths > 1e-4 * lengths[0]]
    offset = torch.zeros_like(signed.offset)
    weights = (rank_weight, threshold)
    return Decomposition(
        x, codes[kept].T, atoms[kept], offset, *weights, iterations, converged, None, True
    )
