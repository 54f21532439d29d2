"""The fully connected ladder network of Rasmus et al. (2015)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe.nn import moments, normalize, row_noise
from lrframe_ladder.functional import EPS, denoising_cost, gaussian_combinator


def _weight(inputs: int, outputs: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs) / inputs**0.5)


class EncoderLayer(nn.Module):
    """A linear map, then a shift and ReLU or, at the top, a shift and gain that give logits."""

    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, units: int, top: bool) -> None:
        super().__init__()
        self.weight = _weight(inputs, units)
        self.shift = nn.Parameter(torch.zeros(units))
        self.gain = nn.Parameter(torch.ones(units)) if top else None
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(units))

    def activate(self, z: Tensor) -> Tensor:
        return (z + self.shift).relu_() if self.gain is None else self.gain * (z + self.shift)

    def forward(self, h: Tensor) -> Tensor:
        """The clean pass with stored statistics, so that a row does not depend on its batch."""
        return self.activate((F.linear(h, self.weight) - self.mean) * (self.variance + EPS).rsqrt())


class LadderNetwork(nn.Module):
    """An encoder of the given widths (input first, classes last), and its denoising decoder."""

    def __init__(self, widths: Sequence[int], noise: float) -> None:
        super().__init__()
        self.noise = noise
        top = len(widths) - 2
        self.layers = [EncoderLayer(a, b, i == top) for i, (a, b) in enumerate(pairwise(widths))]
        self.encoder = nn.Sequential(*self.layers)
        self.decoder = nn.ParameterList(_weight(above, below) for below, above in pairwise(widths))
        self.combinators = nn.ParameterList(torch.zeros(2, 5, width) for width in widths)
        for weights in self.combinators:
            weights.data[:, 1] = 1

    def forward(self, x: Tensor) -> Tensor:
        """Logits (rows, classes) for inputs (rows, features)."""
        logits: Tensor = self.encoder(x)
        return logits

    def supervised(self, labeled: Tensor, rows: int) -> Tensor:
        """The noisy logits alone, for this rank's shard of a global batch of `rows`."""
        return self._encode(labeled[:, None], 1, rows)[0][:, 0]

    def semi_supervised(
        self, labeled: Tensor, unlabeled: Tensor, rows: int
    ) -> tuple[Tensor, list[Tensor]]:
        """The labelled rows' noisy logits, and the denoising cost of each layer, input first."""
        passes = torch.stack([labeled, unlabeled, unlabeled], dim=1)
        logits, laterals, targets = self._encode(passes, 2, rows)
        costs = []
        above = logits[:, 1].softmax(1)
        for level in reversed(range(len(laterals))):
            u = above if level == len(self.decoder) else F.linear(above, self.decoder[level])
            noisy, clean = laterals[level][:, 1], targets[level][:, 2]
            above = gaussian_combinator(noisy, normalize(u, EPS), self.combinators[level])
            costs.append(denoising_cost(above, clean, rescale=level > 0))
        return logits[:, 0], costs[::-1]

    def _encode(
        self, x: Tensor, noisy: int, rows: int
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Take (rows, passes, features) up together, with noise on the first `noisy` passes.

        One matrix product then serves all passes, and normalising (rows, passes * units) gives
        each its own batch statistics. Gives the logits, and each layer's z and pre-activation.
        """

        def corrupt(z: Tensor) -> Tensor:
            noise = F.pad(row_noise(z[:, :noisy], rows), (0, 0, 0, z.shape[1] - noisy))
            return z.add(noise, alpha=self.noise)

        h = corrupt(x)
        laterals, targets = [h], [x]
        for layer in self.layers:
            p = F.linear(h, layer.weight)
            z = corrupt(normalize(p.flatten(1), EPS).view_as(p))
            h = layer.activate(z)
            laterals.append(z)
            targets.append(p)
        return h, laterals, targets

    @torch.no_grad()
    def track(self, labeled: Tensor, rate: float) -> None:
        """Move the stored statistics towards those of a clean pass over labelled rows."""
        h = labeled
        for layer in self.layers:
            p = F.linear(h, layer.weight).to(layer.mean.dtype)
            mean, variance = moments(p)
            layer.mean.lerp_(mean, rate)
            layer.variance.lerp_(variance, rate)
            h = layer.activate((p - mean) * (variance + EPS).rsqrt())
