"""The exact projection of new samples onto a fixed dictionary."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from lrframe import UserError
from lrframe_rpca.functional import clip, whitening


class Projection(NamedTuple):
    """Codes (n, q), the iterations that the slowest row took, and which rows converged (n,)."""

    codes: Tensor
    iterations: int
    converged: Tensor


class _State(NamedTuple):
    codes: Tensor  # (n, q)
    ahead: Tensor  # (n, q), where momentum carries the codes
    threshold: Tensor  # (n, 1)
    age: Tensor  # (n, 1), steps since momentum was restarted
    done: Tensor  # (n, 1)


class Projector:
    """The paper's iteration, with restarted momentum and a threshold that shrinks to λ.

    The arguments are those of `project`, and `white` is the dictionary's `whitening`.
    """

    def __init__(
        self,
        dictionary: Tensor,
        white: Tensor,
        rank_weight: Tensor | float,
        sparsity_weight: Tensor | float,
        nonnegative: bool,
        tolerance: float,
        max_iterations: int = 1000,
    ) -> None:
        self.dictionary, self.inverse = dictionary, white @ white.T
        self.lengths = dictionary.norm(dim=1) / math.sqrt(dictionary.shape[1])
        self.rank_weight, self.sparsity_weight = rank_weight, sparsity_weight
        self.nonnegative, self.tolerance = nonnegative, tolerance
        self.rounding, self.max_iterations = 4 * torch.finfo(white.dtype).eps, max_iterations

    def _begin(self, x: Tensor, start: Tensor | None) -> _State:
        age = x.new_zeros(x.shape[0], 1)
        distance = x.nan_to_num(0.0).abs().mean(1, keepdim=True) if start is None else age
        codes = x.new_zeros(x.shape[0], len(self.dictionary)) if start is None else start
        return _State(codes, codes.clone(), distance.clamp(min=self.sparsity_weight), age, age > 0)

    def _advance(self, x: Tensor, state: _State, iteration: Tensor | int) -> _State:
        codes, ahead, threshold, age, _ = state
        residual = torch.addmm(x, ahead, self.dictionary, alpha=-1)
        noise = clip(residual, threshold, self.nonnegative)
        force = noise @ self.dictionary.T - self.rank_weight * ahead
        step = force @ self.inverse
        step = step.maximum(-ahead) if self.nonnegative else step
        new = ahead + step
        moved, size = ((part * self.lengths).norm(dim=1, keepdim=True) for part in (step, new))
        done = moved <= self.tolerance * threshold + self.rounding * size
        done = done & (threshold <= self.sparsity_weight)

        age = (age + 1) * ((force * (new - codes)).sum(1, keepdim=True) >= 0)
        ahead = new + age / (age + 3) * (new - codes)
        # No step is longer than the threshold. So a row that is far off raises its own at first,
        # and lowers it only as it settles.
        highest = threshold * (1 + 2 * (iteration < 40))
        threshold = (6 * moved).clamp(0.3 * threshold, highest).clamp(min=self.sparsity_weight)
        return _State(new, ahead, threshold, age, done)

    def solve(self, x: Tensor, start: Tensor | None) -> Projection:
        """Iterate on each row until it is done, and no longer."""
        state, iteration = self._begin(x, start), 0
        result, rows = state.codes.clone(), torch.arange(len(x), device=x.device)
        while len(rows) and iteration < self.max_iterations:
            state, iteration = self._advance(x, state, iteration), iteration + 1
            if state.done.any():
                result[rows] = state.codes
                left = (~state.done[:, 0]).nonzero()[:, 0]
                x, rows, state = x[left], rows[left], _State(*(part[left] for part in state))
        result[rows] = state.codes
        converged = torch.ones(len(result), dtype=torch.bool, device=result.device)
        return Projection(result, iteration, converged.index_fill(0, rows, False))

    def traced(self, x: Tensor, start: Tensor | None) -> Tensor:
        """The codes of `solve`, from a loop of fixed shapes that can be exported."""

        def unfinished(iteration: Tensor, *state: Tensor) -> Tensor:
            return (iteration < self.max_iterations) & ~state[-1].all()

        def advance(iteration: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
            old = _State(*parts)
            codes, *rest, done = self._advance(x, old, iteration)
            return iteration + 1, old.codes.where(old.done, codes), *rest, old.done | done

        first = x.new_zeros((), dtype=torch.long)
        codes: Tensor = torch.while_loop(unfinished, advance, (first, *self._begin(x, start)))[1]
        return codes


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

    The low-rank part is ``codes @ dictionary``, and the outliers are `shrink` of the rest.

    Args:
        x: Samples (n, m), NaN where unobserved.
        dictionary: Atoms (q, m).
        rank_weight: λ*.
        sparsity_weight: λ.
        nonnegative: Keep codes and outliers at or above 0.
        start: Codes to start from. Rows that already meet the tolerance cost one iteration.
        tolerance: A row is done when a step moves its low-rank part by less than this times λ.
        max_iterations: The limit for each row.
    """
    x, dictionary = torch.as_tensor(x), torch.as_tensor(dictionary)
    if x.ndim != 2 or x.shape[1:] != dictionary.shape[1:] or x.isinf().any():
        raise UserError(
            f"atoms of shape {tuple(dictionary.shape)} need rows of {dictionary.shape[-1]} values, "
            f"none infinite; got shape {tuple(x.shape)} with {int(x.isinf().sum())} infinite."
        )
    white, weights = whitening(dictionary, rank_weight, nonnegative), (rank_weight, sparsity_weight)
    projector = Projector(dictionary, white, *weights, nonnegative, tolerance, max_iterations)
    return projector.solve(x.to(dictionary), start)
