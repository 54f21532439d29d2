"""Robust PCA of a whole matrix, with rank and weights taken from the data unless they are given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from lrframe import UserError
from lrframe_rpca.factors import Factors
from lrframe_rpca.functional import shrink

MAD_TO_SIGMA = 1.4826
_DECAY = 0.6  # the fastest that the threshold shrinks in one iteration
_SAMPLE = 20_000  # entries from which the noise level is estimated


@dataclass(frozen=True)
class Decomposition:
    """``x ≈ low_rank + sparse``, with ``low_rank = offset + codes @ dictionary``.

    Attributes:
        x: The input (n, m).
        codes: (n, rank).
        dictionary: Atoms (rank, m), strongest first.
        offset: (m,), zero unless the solver centred the columns.
        rank_weight: λ*.
        sparsity_weight: λ.
        iterations: How many were run.
        converged: Whether the factors stopped moving before the iteration limit.
        certificate: The spectral norm of ``x - low_rank - sparse`` over λ*, leaving out the
            factors' own directions, where it is 1 at any stationary point. A converged result with
            a certificate of at most 1 solves the convex problem; more means that the rank limit
            binds. None for the non-negative problem, which has none.
    """

    x: Tensor
    codes: Tensor
    dictionary: Tensor
    offset: Tensor
    rank_weight: float
    sparsity_weight: float
    iterations: int
    converged: bool
    certificate: float | None
    nonnegative: bool = False

    @property
    def rank(self) -> int:
        """The number of atoms."""
        return len(self.dictionary)

    @property
    def low_rank(self) -> Tensor:
        """The clean part (n, m), which fills unobserved entries."""
        return torch.addmm(self.offset, self.codes, self.dictionary)

    @property
    def sparse(self) -> Tensor:
        """The outliers (n, m), 0 where unobserved."""
        return shrink(self.x - self.low_rank, self.sparsity_weight, self.nonnegative)


def as_matrix(x: Tensor | npt.ArrayLike, rank: int | None, names: Sequence[str] = ()) -> Tensor:
    """``x`` as a floating-point matrix, or an error that says why it cannot be decomposed."""
    x = x.detach() if isinstance(x, Tensor) else torch.from_numpy(np.require(x, None, ["C", "W"]))
    if x.ndim != 2 or min(x.shape) < 2:
        raise UserError(
            f"robust PCA needs at least 2 rows of at least 2 values; got shape {tuple(x.shape)}."
        )
    if rank is not None and not 1 <= rank <= min(x.shape):
        raise UserError(
            f"rank={rank} is impossible for {len(x)} rows of {x.shape[1]} values. "
            f"Choose 1 to {min(x.shape)}, or leave it unset to take it from the data."
        )
    x = (x if x.dtype == torch.float64 else x.float()).contiguous()
    if not x.sum().isfinite():
        if x.isinf().any():
            row, column = x.isinf().nonzero()[0].tolist()
            raise UserError(
                f"row {row + 1}, column {column + 1} is infinite. Write NaN for an unknown value."
            )
        if (empty := x.isnan().all(0)).any():
            column = int(empty.nonzero()[0])
            name = repr(names[column]) if names else column + 1
            raise UserError(f"column {name} is missing in every row. Leave it out.")
    return x


def typical_size(values: Tensor) -> float:
    """The median magnitude of the observed values that are not 0; 1 if there are none."""
    sizes = values.abs()
    sizes = sizes[sizes > 0]
    return float(sizes.median()) if len(sizes) else 1.0


def _momentum(iterations: int) -> float:
    """Little suits an easy problem. One that is still going after a while gains from more."""
    return min(max(0.4, 1 - 6 / (iterations + 1)), 0.95)


def _noise_edge(
    sizes: Tensor, factors: Factors, observed: float, threshold: float, ratio: float
) -> float:
    """λ*/λ just above the spectral norm that the clipped residual would have as pure noise."""
    (n, m), rank = factors.x.shape, factors.rank
    energy = float((sizes / threshold).clamp(max=1).square().mean()) * observed * n * m
    # Shrinkage leaves λ* of residual in each direction that is kept, and that is not noise.
    energy = max(energy - rank * ratio**2, 0.05 * energy)
    n, m = max(n - rank, 1), max(m - rank, 1)
    edge = 1.2 * math.sqrt(energy / (n * m)) * (math.sqrt(n) + math.sqrt(m))
    # Below principal component pursuit's ratio, one bad row or column would become an atom.
    return max(edge, math.sqrt(observed * max(factors.x.shape)))


@torch.no_grad()
def decompose(
    x: Tensor | npt.ArrayLike,
    *,
    rank: int | None = None,
    rank_weight: float | None = None,
    sparsity_weight: float | None = None,
    center: bool = False,
    debias: bool = False,
    resolution: float = 0.0,
    tolerance: float = 2e-3,
    max_iterations: int = 500,
) -> Decomposition:
    """Minimise ½‖X - L - O‖² + λ*‖L‖_nuclear + λ‖O‖₁ through its factorised form.

    λ starts high and shrinks geometrically to the noise level. Without noise it ends near the
    rounding error of ``x``'s type, and the result is principal component pursuit's.

    Args:
        x: Samples in rows (n, m), NaN where unobserved. float64 is kept; all else becomes float32.
        rank: The largest rank allowed (q). Default: half the shorter side, or all of it if
            ``rank_weight`` is given.
        rank_weight: λ*, in the data's units. Default: just enough to keep noise out of L.
        sparsity_weight: λ, in the data's units. Default: the noise's standard deviation.
            0 asks for the noiseless limit, X = L + O.
        center: Also fit an offset for each column, at no cost in rank.
        debias: With the rank found, go on at a tenth of λ*, which undoes most of the shrinkage of
            L. The certificate stays that of the convex solution.
        resolution: The step to which ``x`` was rounded; the default λ goes no lower.
        tolerance: Stop when an iteration moves L by less than this times λ (rms).
        max_iterations: The limit, for the convex solution and again for debiasing.
    """
    x = as_matrix(x, rank)
    if (rank_weight is not None and rank_weight <= 0) or (sparsity_weight or 0) < 0:
        raise UserError("rank_weight must be above 0 and sparsity_weight at least 0.")
    factors = Factors(x, rank or min(x.shape) // (1 if rank_weight else 2), center)
    sample = torch.randint(x.numel(), (_SAMPLE,), generator=factors.generator).to(x.device)
    sample = sample[~x.view(-1)[sample].isnan()]
    size = typical_size(x.view(-1)[sample])
    jitter = 30 * size * torch.finfo(x.dtype).eps  # how far rounding alone moves the worst row
    rounding = max(2 * jitter, 1e-10 * size)

    def at_rest(change: float, worst: float, threshold: float) -> bool:
        slack = jitter / threshold
        return change < tolerance + slack / 2 and worst < 10 * tolerance + slack

    threshold, ratio, worst = max(20 * size, sparsity_weight or 0), 0.0, math.inf
    weight, iterations, arrived, converged = 0.0, 0, 0, False
    while not converged and iterations < max_iterations:
        iterations += 1
        sizes = factors.look_ahead(_momentum(arrived)).view(-1)[sample].abs()
        noise = max(MAD_TO_SIGMA * float(sizes.median()), resolution)
        target = max(noise if sparsity_weight is None else sparsity_weight, rounding)
        # A step moves an entry by at most the threshold, so it waits for the slowest row or column.
        threshold = max(threshold * min(max(_DECAY, 3 * worst), 1), target)
        settled = threshold <= 1.05 * target or threshold <= 3 * rounding
        settled &= not sparsity_weight or threshold == target
        arrived += settled and iterations > 1
        edge = _noise_edge(sizes, factors, len(sample) / _SAMPLE, threshold, ratio)
        ratio = math.sqrt(ratio * edge) or edge
        weight = (
            rank_weight if rank_weight and arrived else max(ratio * threshold, rank_weight or 0)
        )
        before = factors.rank
        change, worst = factors.step(weight, threshold)
        if settled and arrived % 25 == 2:
            factors.rescue(weight, threshold)
        # The spare directions start at random and need a few iterations to find anything.
        steady = settled and arrived > 2 and iterations > 5 and factors.rank == before
        converged = steady and at_rest(change, worst, threshold)

    certificate = factors.spectral_norm(threshold) / weight
    result = Decomposition(
        x,
        *factors.balanced(),
        factors.offset,
        weight,
        threshold,
        iterations,
        converged,
        certificate,
    )
    if not debias or not (rank or factors.rank):
        return result
    factors.max_rank, weight = rank or factors.rank, weight / 10
    rested = threshold <= 3 * rounding  # without noise there is no shrinkage to undo
    while not rested and iterations < result.iterations + max_iterations:
        iterations += 1
        factors.look_ahead(_momentum(iterations - result.iterations))
        rested = at_rest(*factors.step(weight, threshold), threshold)
    codes, dictionary = factors.balanced()
    result = replace(result, codes=codes, dictionary=dictionary, rank_weight=weight)
    return replace(result, iterations=iterations, converged=converged and rested)
