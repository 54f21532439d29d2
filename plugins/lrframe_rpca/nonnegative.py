"""Robust non-negative matrix factorisation: atoms, codes and outliers all at or above 0."""

import numpy.typing as npt
import torch
from torch import Tensor

from lrframe import UserError
from lrframe_rpca.functional import clip
from lrframe_rpca.online import sweep
from lrframe_rpca.solver import Decomposition, as_matrix, decompose


@torch.no_grad()
def decompose_nonnegative(
    x: Tensor | npt.ArrayLike,
    *,
    rank: int | None = None,
    rank_weight: float | None = None,
    sparsity_weight: float | None = None,
    tolerance: float = 2e-2,
    max_iterations: int = 500,
) -> Decomposition:
    """Minimise ½‖X - SU - O‖² + λ*/2(‖S‖² + ‖U‖²) + λ‖O‖₁ over S, U, O ≥ 0, to a local optimum.

    The arguments are those of `decompose`, whose result gives the starting point and whatever is
    left unset, except that `tolerance` is on an iteration's step over the misfit that is left.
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
    threshold, low_rank = signed.sparsity_weight, signed.low_rank
    cleaned = low_rank + clip(x - low_rank, threshold, nonnegative=True)

    generator = torch.Generator().manual_seed(0)
    atoms = cleaned[torch.randperm(len(x), generator=generator)[:rank]].clamp(min=0) + threshold
    atoms *= torch.rand(atoms.shape, generator=generator).to(x) + 0.5  # equal atoms stay equal
    codes = x.new_zeros(rank, len(x))  # transposed, as `sweep` takes it
    ridge = rank_weight * torch.eye(rank).to(x)
    iterations, rests, previous = 0, 0, low_rank
    # A robust step is no longer than λ, so the factors first come to rest on the signed solver's
    # cleaned data. Then the outliers are free to move too, until the factors rest again.
    while rests < 2 and iterations < max_iterations:
        iterations += 1
        if rests:
            ahead = previous.lerp(low_rank, 1.7)
            cleaned = ahead + clip(x - ahead, threshold, nonnegative=True)
        codes = sweep(atoms @ atoms.T + ridge, atoms @ cleaned.T, codes, nonnegative=True)
        # The penalty is least when each atom is as long as its codes.
        balance = (codes.norm(dim=1) / atoms.norm(dim=1)).sqrt()[:, None]
        balance = torch.where(balance > 0, balance, 1)
        codes, atoms = codes / balance, atoms * balance
        atoms = sweep(codes @ codes.T + ridge, codes @ cleaned, atoms, nonnegative=True)
        low_rank, previous = codes.T @ atoms, low_rank
        step = low_rank.dist(previous)
        rests += bool(step <= tolerance * low_rank.dist(cleaned) + 1e-5 * low_rank.norm())

    lengths, order = atoms.norm(dim=1).sort(descending=True)
    kept = order[lengths > 1e-4 * lengths[0]]
    offset = torch.zeros_like(signed.offset)
    weights = (rank_weight, threshold)
    return Decomposition(
        x, codes[kept].T, atoms[kept], offset, *weights, iterations, rests == 2, None, True
    )
