"""The ladder network of Rasmus et al. (2015): one encoder and one decoder for any layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe.nn import moments, normalize, row_noise
from lrframe_ladder.functional import EPS, denoising_cost
from lrframe_ladder.layers import Backbone, Layer


class Norm(nn.Module):
    """Gives each unit zero mean and unit variance.

    With no `rate` it uses the stored statistics, so that a row does not depend on its batch.
    Otherwise it uses the batch's, and moves the stored ones towards them at that rate.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(units))

    def forward(self, p: Tensor, rate: float | None) -> Tensor:
        if rate is None:
            gain = (self.variance + EPS).rsqrt()
            return torch.addcmul(-self.mean * gain, p, gain)
        flat = p.flatten(0, -2)
        if rate:
            mean, variance = moments(flat.to(self.mean.dtype))
            self.mean.lerp_(mean, rate)
            self.variance.lerp_(variance, rate)
        return normalize(flat, EPS).view_as(p)


class Level(nn.Module):
    """A step of the encoder: a layer, its norm, and the activation that follows the noise.

    Args:
        leak: The slope of the ReLU below zero. None gives logits: no ReLU, but a gain.
    """

    def __init__(self, layer: Layer, leak: float | None) -> None:
        super().__init__()
        units = layer.above[-1]
        self.layer, self.norm, self.leak = layer, Norm(units), leak
        self.shift = nn.Parameter(torch.zeros(units))
        self.gain = nn.Parameter(torch.ones(units)) if leak is None else None

    def activate(self, z: Tensor) -> Tensor:
        h = z + self.shift.to(z.dtype)
        if self.gain is not None:
            return h * self.gain
        return F.leaky_relu_(h, self.leak) if self.leak else h.relu_()


class Rung(nn.Module):
    """A step of the decoder: the way down through the layer above, a norm and a combinator."""

    def __init__(self, combinator: nn.Module, units: int, like: Tensor | None) -> None:
        super().__init__()
        self.combinator, self.norm, self.weight = combinator, Norm(units), None
        if like is not None:
            fan_in = len(like) * math.prod(like.shape[2:])
            self.weight = nn.Parameter(torch.randn_like(like) / fan_in**0.5)


@dataclass
class Pass:
    """A batch on its way up.

    Args:
        h: The latest activation: first the input, and in the end the logits or the embedding.
        rows: For a noisy pass, the rows of the global batch of which `h` is a shard.
    """

    h: Tensor
    rows: int | None = None

    def __post_init__(self) -> None:
        self.p: list[Tensor] = []  # at each level, input first: before the norm
        self.z: list[Tensor] = []  # and after the norm and the noise

    def reach(self, p: Tensor, z: Tensor, noise: float) -> Tensor:
        if self.rows is not None and noise:
            z = z.add(row_noise(z, self.rows), alpha=noise)
        self.p.append(p)
        self.z.append(z)
        return z


class LadderNetwork(nn.Module):
    """An encoder, and a decoder for its top levels. Level 0 is the input.

    Args:
        layers: From the input up.
        classifies: Whether the last layer gives logits, or else an embedding.
        noise: Its standard deviation at the input, and at the other levels.
        decoded: How many levels, from the top, the decoder has: 1 makes the Gamma model.
        combinator: Makes a combinator for a number of units.
        tied: Whether the decoder uses the encoder's weights, transposed.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        classifies: bool,
        noise: tuple[float, float],
        decoded: int,
        combinator: Callable[[int], nn.Module],
        tied: bool = False,
        leak: float = 0.0,
    ) -> None:
        super().__init__()
        self.classifies, self.noise, self.tied = classifies, noise, tied
        # A whole encoder has its own last activation, and an embedding needs none.
        leaks: list[float | None] = [1 if isinstance(one, Backbone) else leak for one in layers]
        leaks[-1] = None if classifies else 1
        self.levels = [Level(*pair) for pair in zip(layers, leaks, strict=True)]
        steps: list[tuple[int, Tensor | None]] = [(layers[-1].above[-1], None)]
        steps += [(one.below[-1], None if tied else one.weight) for one in reversed(layers)]
        self.rungs = [Rung(combinator(units), units, like) for units, like in steps[:decoded]]
        self.encoder, self.decoder = nn.ModuleList(self.levels), nn.ModuleList(self.rungs)

    def encode(self, passes: Sequence[Pass], rate: float | None) -> None:
        """Take the passes to the top together, each with its own statistics. See `Norm`."""
        for one in passes:
            x = one.h.flatten(1).unflatten(1, self.levels[0].layer.below)
            one.h = one.reach(x, x, self.noise[0])
        for level in self.levels:
            ps = level.layer.up([one.h for one in passes], rate)
            for one, p in zip(passes, ps, strict=True):
                one.h = level.activate(one.reach(p, level.norm(p, rate), self.noise[1]))

    def decode(self, noisy: Pass, rate: float | None) -> list[Tensor]:
        """The denoised z of each level that the decoder has, from the top down."""
        denoised: list[Tensor] = []
        for depth, rung in enumerate(self.rungs):
            if depth == 0:
                u = noisy.h.softmax(1) if self.classifies else noisy.h
            else:
                layer = self.levels[-depth].layer
                u = layer.down(denoised[-1], layer.weight if self.tied else rung.weight)
            denoised.append(rung.combinator(noisy.z[-1 - depth], rung.norm(u, rate)))
        return denoised

    def costs(self, noisy: Pass, clean: Pass) -> dict[int, Tensor]:
        """The denoising cost of each decoded level, by its number."""
        levels = zip(range(len(self.levels), -1, -1), self.decode(noisy, 0), strict=False)
        return {i: denoising_cost(denoised, clean.p[i], rescale=i > 0) for i, denoised in levels}

    def forward(self, x: Tensor, rate: float | None = None) -> Pass:
        """The clean pass."""
        self.encode([clean := Pass(x)], rate)
        return clean

    @torch.no_grad()
    def track(self, x: Tensor, rate: float) -> None:
        """Move the stored statistics towards those of a clean pass over `x`."""
        clean = self(x, rate)
        if not self.classifies:  # a classifier predicts without its decoder
            self.decode(clean, rate)
