"""Ways to combine a noisy activation z with the signal u from above, a unit at a time.

A combinator is a module that is made from the number of units and maps (z, u), each
(..., units), to the denoised z. Register your own in the entry-point group `lrframe.combinators`.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe_ladder.functional import gaussian_combinator, vanilla_combinator


class Gaussian(nn.Module):
    """Rasmus et al.'s: the best estimate if z is Gaussian given u. It starts at zero."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(2, 5, units))
        self.weights.data[:, 1] = 1

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        return gaussian_combinator(z, u, self.weights)


class Vanilla(nn.Module):
    """Bilinear in z and u, plus a sigmoid of another such form. It starts at z + sigmoid(z)."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(2, 4, units))
        self.weights.data[:, 1] = 1
        self.gain = nn.Parameter(torch.ones(units))

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        return vanilla_combinator(z, u, self.weights, self.gain)


class MLP(nn.Module):
    """Pezeshki et al.'s small network on (u, z) for each unit.

    Args:
        hidden: The widths of its hidden layers.
        spread: The standard deviation of its starting weights (eta).
    """

    arity = 2

    def __init__(
        self, units: int, hidden: Sequence[int] = (2, 2, 2), spread: float = 0.006
    ) -> None:
        super().__init__()
        pairs = list(pairwise([self.arity, *hidden, 1]))
        self.weights = nn.ParameterList(spread * torch.randn(a, b, 1, units) for a, b in pairs)
        self.biases = nn.ParameterList(torch.zeros(b, 1, units) for _, b in pairs)

    def inputs(self, z: Tensor, u: Tensor) -> list[Tensor]:
        return [u, z]

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        values = self.inputs(z.flatten(0, -2), u.flatten(0, -2))
        for weights, total in zip(self.weights, self.biases, strict=True):
            for weight, value in zip(weights, values, strict=True):
                total = torch.addcmul(total, weight, value)
            values = list(F.leaky_relu(total, 0.1))
        denoised: Tensor = total.view_as(z)
        return denoised


class AMLP(MLP):
    """The `MLP` combinator, augmented with the product u z."""

    arity = 3

    def inputs(self, z: Tensor, u: Tensor) -> list[Tensor]:
        return [u, z, u * z]
