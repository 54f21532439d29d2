"""The fixed front of the network: from rows in the user's units to what the autoencoder sees."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import Rows, UserError, configuring
from lrframe.nn import Encoder, Scale, build_encoder, channels_first, plausible_range
from lrframe_dscnet.functional import in_blocks, length, principal_axes, unit

_ORIENTATIONS = 8
_PIXELS_PER_CELL = 4
_ROWS_AT_ONCE = 64
# Columns whose spreads differ this much are taken to be in different units.
_UNLIKE_UNITS = 20


class Gradients(Encoder):
    """Histograms of edge orientation on a grid, each at its own contrast, and coarse colour.

    They change little with lighting or small shifts. Takes pixels from 0 to 1.
    """

    across: Tensor
    down: Tensor
    directions: Tensor

    def __init__(self, shape: Sequence[int], grid: int = 16) -> None:
        super().__init__()
        if grid < 1:
            raise UserError(f"the grid of gradients must be at least 1, not {grid}.")
        channels, *sides = channels_first(torch.empty(0, *shape)).shape[1:]
        self.size = [min(side, _PIXELS_PER_CELL * grid) for side in sides]
        self.shrinks = self.size != sides
        for name, side in zip(("down", "across"), self.size, strict=True):
            cells = min(grid, side)
            distance = (
                (torch.arange(side) + 0.5) * cells / side - torch.arange(cells)[:, None] - 0.5
            )
            window = (-2 * distance.square()).exp() * (distance.abs() < 3)
            self.register_buffer(name, window / window.sum(1, keepdim=True), persistent=False)
        # A gradient counts for an orientation as far as it lies within one step of it.
        step = 2 * math.pi / _ORIENTATIONS
        angles = torch.arange(_ORIENTATIONS) * step
        directions = [angles.cos(), angles.sin(), torch.full_like(angles, -math.cos(step))]
        self.register_buffer("directions", torch.stack(directions, 1), persistent=False)
        maps = _ORIENTATIONS + (channels if channels > 1 else 0)
        self.out_features = maps * len(self.down) * len(self.across)

    def forward(self, x: Tensor) -> Tensor:
        images = channels_first(x)
        if self.shrinks:
            images = F.interpolate(images, self.size, mode="bilinear", antialias=True)
        images = images.clamp(min=0).sqrt()  # lifts the shadows
        grey = images.mean(1, keepdim=True)
        padded = F.pad(grey, (1, 1, 1, 1), mode="replicate")
        dx = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
        dy = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
        slopes = torch.cat([dx, dy, (dx * dx + dy * dy).sqrt()], 1).flatten(2)
        # The margin keeps rounding errors at zero, where the square root below would magnify them.
        edges = (self.directions @ slopes - 1e-5).relu().unflatten(2, self.size)
        cells = self._pool(edges)
        contrast = cells.square().sum(1, keepdim=True).sqrt()
        cells = (cells / (contrast + 0.2 * contrast.mean((2, 3), keepdim=True) + 1e-9)).sqrt()
        if images.shape[1] > 1:
            cells = torch.cat([cells, 2 * self._pool(images - grey)], 1)
        return cells.flatten(1)

    def _pool(self, maps: Tensor) -> Tensor:
        return self.down @ (maps @ self.across.T)


class Features(nn.Module):
    """Maps (rows, *shape) to (rows, width), whatever the scale of the input.

    Args:
        shape: One input row.
        kind: `raw`, `gradients` or a registered encoder, which stays frozen.
        options: For that encoder.
        center: Subtract the mean row.
        dimensions: Project on at most this many principal axes.
        length_power: A row's length, relative to the typical one, is raised to this power.
        as_image: Keep the pixels as they lie, channels first, for convolutions.
        unused: The places in a row to leave out.
    """

    limits: Tensor
    divisor: Tensor
    mean: Tensor
    axes: Tensor
    typical: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        kind: str,
        options: dict[str, Any],
        center: bool,
        dimensions: int | None,
        length_power: float,
        as_image: bool = False,
        unused: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.kind, self.center = kind, center
        self.length_power, self.as_image = length_power, as_image
        self.encoder: Encoder | None = None
        size = math.prod(shape)
        if kind != "raw":
            self.scale = Scale(shape)
            self.encoder = _frozen_encoder(kind, shape, options)
            size = self.encoder.out_features
        kept = size if dimensions is None or as_image else min(size, dimensions)
        # With a constant beside them, centred rows keep their distance from the centre when scaled
        # to unit length, and affine subspaces become linear ones.
        self.lifts = center and kind == "raw" and not as_image
        self.width = kept + self.lifts
        self.unused, self.clamps = list(unused), kind == "raw" and len(shape) == 1
        self.register_buffer("limits", torch.zeros(2, size if self.clamps else 0))
        self.register_buffer("divisor", torch.ones(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("axes", torch.zeros(size, kept if kept < size else 0))
        self.register_buffer("typical", torch.ones(()))

    @torch.no_grad()
    def fit(self, rows: Rows, sample: np.ndarray, standardize: bool | None) -> Tensor:
        """Take statistics from the rows numbered in `sample`, and give those rows' features."""
        if self.encoder is not None:
            self.scale.fit_range(rows)
            self.encoder.load_pretrained()
        x = torch.cat(list(self._extracted(rows, sample)))
        if self.clamps:  # or one row of -9999 would flatten all the others
            self.limits.copy_(torch.stack(plausible_range(x)))
            self.limits[:, self.unused] = 0
            x = x.clamp(*self.limits)
        if self.encoder is None:
            self.divisor.copy_(_divisors(x, rows, standardize))
        scaled = x / self.divisor
        if self.center:
            self.mean.copy_(scaled.mean(0))
            scaled -= self.mean
        if self.axes.numel():
            axes, _ = principal_axes(scaled if self.lifts else unit(scaled), self.axes.shape[1])
            self.axes[:, : axes.shape[1]] = axes
        self.typical.copy_(length(scaled).square().mean().sqrt().clamp(min=1e-12))
        return in_blocks(self._project, x, rows.batch_size)

    @torch.no_grad()
    def of_all(self, rows: Rows) -> Tensor:
        """The features of all rows, on the module's device: (N, width)."""
        return torch.cat([self._project(x) for x in self._extracted(rows)])

    def forward(self, x: Tensor) -> Tensor:
        return self._project(self._extract(x))

    def _extracted(self, rows: Rows, index: np.ndarray | None = None) -> Iterator[Tensor]:
        return (self._extract(x.to(self.mean.device)) for x in rows.batches(index))

    def _extract(self, x: Tensor) -> Tensor:
        if self.encoder is None:
            return (channels_first(x) if self.as_image else x).flatten(1)
        return in_blocks(self.encoder.eval(), self.scale(x), _ROWS_AT_ONCE)

    def _project(self, x: Tensor) -> Tensor:
        x = x.clamp(self.limits[0], self.limits[1]) if self.clamps else x
        x = (x / self.divisor - self.mean) / self.typical
        if self.axes.numel():
            x = x @ self.axes
        if self.lifts:
            x = F.pad(x, (0, 1), value=1.0)
        return unit(x) * length(x).clamp(min=1e-3) ** self.length_power


def _frozen_encoder(kind: str, shape: Sequence[int], options: dict[str, Any]) -> Encoder:
    if kind != "gradients":
        return build_encoder(kind, shape, **options).requires_grad_(False)
    with configuring("--model.feature_options"):
        return Gradients(shape, **options)


def _divisors(x: Tensor, rows: Rows, standardize: bool | None) -> Tensor:
    """What to divide the columns of `x` by: each its own spread, or all the same number."""
    # The range keeps a column that is almost constant from being blown up.
    spread = x.double().std(0, correction=0).maximum((x.amax(0).double() - x.amin(0)) / 8)
    varying = spread[spread > 0]
    if standardize is None and len(varying):
        unlike = varying.max() > _UNLIKE_UNITS * varying.median()
        standardize = len(rows.shape) == 1 and bool(rows.columns or unlike)
    whole = x.abs().max().clamp(min=1e-30)
    return torch.where(spread > 0, spread, whole) if standardize else whole
