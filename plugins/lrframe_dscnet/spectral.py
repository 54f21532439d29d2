"""Spectral clustering in bounded time. Random numbers come from torch's generator."""

import math

import numpy as np
import torch
from torch import Tensor

from lrframe_dscnet.functional import unit

_MOST_ROUNDS = 12
_MOST_DEGREE = 60
_TOLERANCE = 2e-4
# Smaller eigenvalues than this are zero for all that 32-bit floats can tell.
_FLOOR = 1e-5


def spectrum(affinity: Tensor, count: int, rough: bool = False) -> tuple[Tensor, Tensor]:
    """The normalised Laplacian's `count` least eigenvalues, rising, and their vectors (N, count).

    `affinity` (N, N) is dense or sparse. This is Chebyshev-filtered subspace iteration: as a block
    method it finds the repeated eigenvalues of a disconnected graph, on which Lanczos stalls, and
    its work has a fixed bound. `rough` stops once the values, not yet the vectors, are good.
    """
    rows = affinity.shape[0]
    scale = (affinity @ torch.ones(rows, 1, device=affinity.device)).clamp(min=1e-20).rsqrt()

    def multiply(x: Tensor) -> Tensor:
        return (affinity @ (scale * x)).mul_(scale)

    block = torch.randn(rows, min(rows, count + max(10, count // 2))).to(scale)
    cut, tolerance = 0.0, _TOLERANCE * (10 if rough else 1)
    for _ in range(_MOST_ROUNDS):
        # The filter damps [-1, cut]. It may grow by e^9 at 1, lest rounding drown the rest.
        center, radius = (cut - 1) / 2, (cut + 1) / 2
        degree = min(_MOST_DEGREE, int(9 / math.acosh((1 - center) / radius)))
        before, block = block, multiply(block).sub_(block, alpha=center).div_(radius)
        for _ in range(degree - 1):
            after = multiply(block).sub_(block, alpha=center).mul_(2 / radius).sub_(before)
            before, block = block, after
        basis = torch.linalg.qr(block).Q.contiguous()
        image = multiply(basis)
        values, rotation = torch.linalg.eigh(basis.T @ image)
        block = basis @ rotation
        if (image @ rotation - block * values)[:, -count:].norm(dim=0).max() < tolerance:
            break
        cut = min(max(float(values[0]), -0.9), 1 - 1e-3)
    return (1 - values.flip(0)[:count]).clamp(min=0), block.flip(1)[:, :count]


def separation(values: Tensor, clusters: int) -> float:
    """How clearly a graph falls into `clusters`: the next eigenvalue over the mean of theirs."""
    inside = values[:clusters].mean()
    return float((values[min(clusters, len(values) - 1)] - inside) / (inside + _FLOOR))


def largest_jump(values: Tensor) -> tuple[int, float]:
    """The count, from 2 up, after which the rising eigenvalues jump the most, and by how much.

    Plain differences favour the most clusters and ratios favour two; this measure lies between.
    """
    if len(values) < 3:
        return len(values), 0.0
    counts = torch.arange(2, len(values), device=values.device)
    jumps = (values + _FLOOR).pow(1 / 3).diff()[1:] * counts.sqrt()
    return int(counts[jumps.argmax()]), float(jumps.max())


def embedding(values: Tensor, vectors: Tensor, clusters: int) -> Tensor:
    """Unit rows for k-means. Vectors past `clusters` count as far as no gap sets them apart.

    With them, a handful of outliers can own an eigenvector without two true clusters merging.
    """
    weights = ((values[clusters - 1] + _FLOOR) / (values + _FLOOR)).clamp(max=1).sqrt()
    return unit(vectors * weights)


def kmeans(points: Tensor, clusters: int) -> Tensor:
    """A cluster number (N,) for each of `points` (N, d): the best of 10 starts."""
    from sklearn.cluster import KMeans

    model = KMeans(clusters, n_init=10, random_state=int(torch.randint(2**31, ())))
    return torch.from_numpy(model.fit_predict(points.cpu().numpy()).astype(np.int64)).to(
        points.device
    )
