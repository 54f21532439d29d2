"""The robust PCA objective and its parts, as pure functions.

Samples are rows: ``x`` is (n, m), the dictionary is (q, m) with an atom per row (the paper's Uᵀ),
and codes are (n, q). NaN in ``x`` marks an unobserved entry, which adds nothing to the objective.
"""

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
    inverse: Tensor = torch.linalg.solve_triangular(lower, eye, upper=False)
    return inverse.T.to(dictionary.dtype)
