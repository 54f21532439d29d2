"""Alignment losses, found by name in the entry-point group `lrframe.alignments`.

An entry takes its options as keywords and gives an `Alignment`.
"""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from lrframe_rsd import functional


class Alignment(Protocol):
    @property
    def weight(self) -> float:
        """The factor on the loss, unless the user gives another."""

    def __call__(self, source: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss and its terms by name, for the features (rows, width) of two global batches."""


@dataclass(frozen=True)
class RSD:
    """The subspace distance, and the basis mismatch penalty.

    Args:
        mismatch: The penalty's weight beside the distance (t2).
        rank: The most directions to compare. Never more than half the feature width, for larger
            subspaces must meet, and subspaces as wide as the features are always equal.
    """

    weight = 0.01
    mismatch: float = 0.1
    rank: int = 36

    def __post_init__(self) -> None:
        if not (isinstance(self.rank, int) and self.rank >= 1 and self.mismatch >= 0):
            raise ValueError("rank must be a whole number from 1, and mismatch 0 or more.")

    def __call__(self, source: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        rank = functional.telling_rank(source, self.rank)
        distance, mismatch = functional.distance_and_mismatch(source, target, rank)
        return distance + self.mismatch * mismatch, {"rsd": distance, "mismatch": mismatch}


@dataclass(frozen=True)
class DareGram:
    """DARE-GRAM: the angles between the inverse Gram matrices, and the gap between their scales.

    Args:
        share: The share of the Gram matrices' trace to keep (T).
        scale: The scale term's weight beside the angle term (gamma / alpha).
    """

    weight = 0.5
    share: float = 0.99
    scale: float = 0.001

    def __post_init__(self) -> None:
        if not (0 < self.share <= 1 and self.scale >= 0):
            raise ValueError("share must be above 0 and at most 1, and scale 0 or more.")

    def __call__(self, source: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        angle, scale = functional.inverse_gram_distances(source, target, self.share)
        return angle + self.scale * scale, {"gram_angle": angle, "gram_scale": scale}


@dataclass(frozen=True)
class MMD:
    """The maximum mean discrepancy, which unlike RSD also pulls on the scale of the features."""

    weight = 1.0

    def __call__(self, source: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        discrepancy = functional.mean_discrepancy(source, target)
        return discrepancy, {"mmd": discrepancy}
