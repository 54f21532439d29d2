"""Distances between the features (rows, width) of a source batch and of a target batch.

All take any floating type, work in float64, and give finite values and bounded gradients.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lrframe_rsd.linalg import DAMPING, root, svd


class Subspaces(NamedTuple):
    """How the spans of two batches lie to each other. Shapes do not depend on their ranks.

    Args:
        cosines: Of the principal angles (k,), in falling order.
        source_weights: The source's principal vectors in its own basis (k, k), as columns (P^s).
        target_weights: The same for the target (P^t).
        either: Whether at least one side has each dimension (k,).
        both: Whether both sides have it (k,).
    """

    cosines: Tensor
    source_weights: Tensor
    target_weights: Tensor
    either: Tensor
    both: Tensor

    def sines(self) -> Tensor:
        return root(1 - self.cosines.square()) * self.either

    def mismatch(self) -> Tensor:
        gaps = (self.source_weights.abs() - self.target_weights.abs()) * self.both
        norm: Tensor = gaps.norm()
        return norm


def compare(source: Tensor, target: Tensor, rank: int | None = None) -> Subspaces:
    """Compare the spans of the rows, each cut to its `rank` strongest directions if given."""
    size = rank or min(max(len(source), len(target)), source.shape[1])
    (source_basis, in_source), (target_basis, in_target) = (
        _basis(features, size) for features in (source, target)
    )
    # Between orthogonal spans even the largest cosine is only rounding.
    source_weights, cosines, target_weights = svd(source_basis.T @ target_basis, scale=1.0)
    either, both = in_source | in_target, in_source & in_target
    return Subspaces(cosines * both, source_weights, target_weights, either, both)


def telling_rank(features: Tensor, most: int) -> int:
    """The largest rank up to `most` at which two such batches need share no direction."""
    return max(1, min(most, len(features), features.shape[1] // 2))


def _basis(features: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Orthonormal columns (width, size), zero beyond the numerical rank, and which are real."""
    basis, strengths, _ = svd(features.T)
    real = _above_rounding(strengths, features.dtype)
    spare = (0, size - len(real))  # negative padding cuts
    return F.pad(basis * real, spare), F.pad(real, spare)


def _above_rounding(strengths: Tensor, dtype: torch.dtype) -> Tensor:
    return strengths > strengths[0] * max(torch.finfo(dtype).eps / 2, 1e-6)


def _like(value: Tensor, features: Tensor) -> Tensor:
    return value.to(torch.promote_types(features.dtype, torch.float32)).to(features.device)


def principal_angles(source: Tensor, target: Tensor, rank: int | None = None) -> Tensor:
    """The angles in radians, rising. A dimension that one side lacks gives a right angle."""
    pair = compare(source, target, rank)
    return _like(torch.atan2(pair.sines()[pair.either], pair.cosines[pair.either]), source)


def subspace_distance(source: Tensor, target: Tensor, rank: int | None = None) -> Tensor:
    """The representation subspace distance (RSD): the sum of the principal angles' sines."""
    return _like(compare(source, target, rank).sines().sum(), source)


def basis_mismatch(source: Tensor, target: Tensor, rank: int | None = None) -> Tensor:
    """The basis mismatch penalty (BMP): the Frobenius norm of |P^s| - |P^t|."""
    return _like(compare(source, target, rank).mismatch(), source)


def distance_and_mismatch(
    source: Tensor, target: Tensor, rank: int | None = None
) -> tuple[Tensor, Tensor]:
    """RSD and BMP from one set of decompositions."""
    pair = compare(source, target, rank)
    return _like(pair.sines().sum(), source), _like(pair.mismatch(), source)


def inverse_gram_distances(source: Tensor, target: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """DARE-GRAM's angle and scale terms, for batches of equal size.

    With G = [1, F]^T [1, F] cut to the k eigenvalues that hold `share` of the trace on both sides,
    these are the mean of 1 - cos between matching columns of the two pseudo-inverses, and the
    norm of the difference of the eigenvalues over k.
    """
    sides = [svd(F.pad(features, (1, 0), value=1).T)[:2] for features in (source, target)]
    eigenvalues = torch.stack([strengths.square() for _, strengths in sides])
    before = eigenvalues.cumsum(1) - eigenvalues
    kept = (before < share * eigenvalues.sum(1, keepdim=True)).any(0)
    # Row i of V / lambda is column i of the pseudo-inverse in the basis V, so no G is formed.
    columns = []
    for (vectors, strengths), values in zip(sides, eigenvalues, strict=True):
        relative = (values / values[0]).clamp(min=DAMPING**2)
        used = kept & _above_rounding(strengths, source.dtype)
        columns.append(F.normalize(vectors * used / relative, dim=1, eps=DAMPING))
    turned = columns[0] @ (sides[0][0].T @ sides[1][0])
    cosines = (turned * columns[1]).sum(1)
    # 1 - cos, except that a feature dead on both sides costs nothing.
    lengths = torch.maximum(*(side.square().sum(1) for side in columns))
    scale = ((eigenvalues[0] - eigenvalues[1]) * kept).norm() / kept.sum()
    return _like((lengths - cosines).mean(), source), _like(scale, source)


def mean_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """The squared maximum mean discrepancy (MMD), averaged over five Gaussian kernels.

    Their widths run from a quarter to four times the mean squared distance between rows.
    """
    rows = torch.cat([source, target])
    rows = (rows.cpu() if rows.is_mps else rows).double()
    rows = rows - rows.mean(0)
    products = rows @ rows.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    floor = torch.finfo(source.dtype).tiny
    decay = -squares / squares.mean().clamp(min=floor)
    kernel = torch.stack([(decay * 2.0**power).exp() for power in range(-2, 3)]).mean(0)
    signs = rows.new_full((len(rows),), -1 / len(target))
    signs[: len(source)] = 1 / len(source)
    return _like(signs @ kernel @ signs, source)
