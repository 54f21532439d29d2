"""The batch solver's state, and the steps that it takes."""

import math

import torch
from torch import Tensor

from lrframe_rpca.projection import project


class Factors:
    """The low-rank part as ``offset + left @ right``, improved by block coordinate descent.

    ``right`` has orthonormal rows. A few more than the rank are kept, so that the rank can grow.
    """

    def __init__(self, x: Tensor, max_rank: int, center: bool) -> None:
        self.x, self.max_rank, self.center = x, max_rank, center
        self.gaps = bool(x.sum().isnan())
        self.generator = torch.Generator().manual_seed(0)
        self.left, self.right = x.new_zeros(len(x), 0), x.new_zeros(0, x.shape[1])
        self.previous = self.ahead = (self.left, self.right)
        self.offset, self.residual = x.new_zeros(x.shape[1]), torch.empty_like(x)

    @property
    def rank(self) -> int:
        return self.left.shape[1]

    def look_ahead(self, momentum: float) -> Tensor:
        """The residual (n, m) at the extrapolated point from which the next step starts."""
        left = torch.cat([(1 + momentum) * self.left, -momentum * self.previous[0]], 1)
        self.ahead = (left, torch.cat([self.right[: self.rank], self.previous[1]]))
        torch.addmm(self.x, *self.ahead, alpha=-1, out=self.residual)
        return self.residual.sub_(self.offset) if self.center else self.residual

    def noise(self, threshold: float) -> Tensor:
        """Take the outliers out of the last residual, in place."""
        self.residual.clamp_(-threshold, threshold)
        return self.residual.nan_to_num_(0.0) if self.gaps else self.residual

    def step(self, rank_weight: float, threshold: float) -> tuple[float, float]:
        """Update outliers, codes and atoms. Returns the rms change, overall and at its worst."""
        noise, (left, right), basis = self.noise(threshold), self.ahead, self._basis()
        drift = noise.mean(0) if self.center else torch.zeros_like(self.offset)
        if self.center:
            self.offset += drift
            noise -= drift
        # One subspace iteration on x - outliers, which is left @ right + noise and never formed.
        span = torch.linalg.qr(torch.addmm(left @ (right @ basis.T), noise, basis.T)).Q
        reduced = torch.addmm(span.T @ left @ right, span.T, noise)
        vectors, values, rotation = (
            part.to(noise.dtype) for part in torch.linalg.svd(reduced.T.double(), False)
        )
        values = values - rank_weight
        rank = min(int((values > 0).sum()), self.max_rank)
        self.previous = old_left, old_right = self.left, self.right[: self.rank]
        self.left, self.right = span @ rotation[:rank].T * values[:rank], vectors.T

        by_row = self.left - old_left @ (old_right @ vectors[:, :rank])
        by_column = span.T @ self.left @ self.right[:rank] - span.T @ old_left @ old_right
        rows = (by_row / threshold).square().sum(1) / noise.shape[1]
        columns = (by_column / threshold).square().sum(0) / len(noise) + (drift / threshold) ** 2
        return math.sqrt(columns.mean()), math.sqrt(max(rows.max(), columns.max()))

    def rescue(self, rank_weight: float, threshold: float) -> None:
        """Solve afresh for the rows and columns that a shrinking threshold has left behind.

        They show as outliers from end to end, and would creep back by λ or less per iteration.
        """
        self.look_ahead(0.0)
        full = self.noise(threshold).div_(threshold).square_()
        seen = ~self.x.isnan() if self.gaps else self.x.new_ones(1, 1)
        rows, columns = (full.mean(k) > 0.7 * seen.float().mean(k) for k in (1, 0))
        if not self.rank or not (rows.any() or columns.any()):
            return
        codes, atoms = self.balanced()
        weights = (rank_weight, threshold)
        codes[rows] = project(self.x[rows] - self.offset, atoms, *weights).codes
        behind = self.x[:, columns] - self.offset[columns]
        atoms[:, columns] = project(behind.T, codes.T, *weights).codes.T
        basis, triangle = torch.linalg.qr(atoms.T)
        self.left, self.right[: self.rank] = codes @ triangle.T, basis.T
        self.previous = (self.left, self.right[: self.rank])

    def _basis(self) -> Tensor:
        width = min(self.rank + max(6, self.rank // 2), self.max_rank + 2, *self.x.shape)
        if width <= len(self.right):
            return self.right[:width]
        fresh = torch.randn(width - len(self.right), self.x.shape[1], generator=self.generator)
        return torch.cat([self.right, fresh.to(self.x)])

    def spectral_norm(self, threshold: float) -> float:
        """That of the final noise outside the factors' spans, by Lanczos iteration."""
        self.look_ahead(0.0)
        noise = self.noise(threshold).div_(threshold)
        left, right = torch.linalg.qr(self.left).Q, self.right[: self.rank]
        noise.addmm_(left, left.T @ noise, alpha=-1).addmm_(noise @ right.T, right, alpha=-1)
        noise = noise if len(noise) >= noise.shape[1] else noise.T
        basis = torch.randn(noise.shape[1], 1, generator=self.generator).to(noise)
        for _ in range(min(20, noise.shape[1] - 1)):
            basis = torch.linalg.qr(torch.cat([basis, noise.T @ (noise @ basis[:, -1:])], 1)).Q
        return float(torch.linalg.matrix_norm(noise @ basis, 2)) * threshold

    def balanced(self) -> tuple[Tensor, Tensor]:
        """Codes and dictionary with equal norms, as the factorised problem has them."""
        root = self.left.double().norm(dim=0).sqrt().to(self.left.dtype)
        return self.left / root, self.right[: self.rank] * root[:, None]
