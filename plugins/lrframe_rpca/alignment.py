"""One geometric warp per image, chosen to lower the robust PCA objective.

A warp is a matrix (2, 3) from a position in the aligned image to one in the input. Positions are
(x, y) from the image's centre, in units of half its longer side.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lrframe_rpca.images import planes
from lrframe_rpca.solver import MAD_TO_SIGMA, decompose

_SHIFTS = [[0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]]
_TURN_AND_ZOOM = [[0, -1, 0, 1, 0, 0], [1, 0, 0, 0, 1, 0]]
_SHEARS = [[0, 1, 0, 1, 0, 0], [1, 0, 0, 0, -1, 0]]
_DIRECTIONS = {
    "translation": _SHIFTS,
    "similarity": _SHIFTS + _TURN_AND_ZOOM,
    "affine": _SHIFTS + _TURN_AND_ZOOM + _SHEARS,
}
# Coarse to fine: the blur as a share of the image's side, the atoms allowed, and the warp's free
# parameters. More atoms any sooner would explain the misalignment itself.
_LEVELS = ((1 / 20, 1, 3), (1 / 40, 1, 4), (1 / 80, 1, 6), (1 / 160, 1, 6), (0.0, 3, 6))
# Limits under which no warp can collapse: a quarter of the side, and about 25 degrees.
_BOUNDS = (0.5, 0.5, 0.45, 0.35, 0.2, 0.2)


class Warper:
    """Warps rows that are flattened images of one `shape`, by parameters (n, k) of one `family`."""

    def __init__(self, shape: tuple[int, ...], family: str) -> None:
        self.shape, self.half = shape, max(shape[:2]) / 2
        self.directions = torch.tensor(_DIRECTIONS[family], dtype=torch.float32).view(-1, 2, 3)
        y, x = ((torch.arange(side) - (side - 1) / 2) / self.half for side in shape[:2])
        self.positions = torch.stack(
            [*torch.meshgrid(x, y, indexing="xy"), torch.ones(shape[:2])], -1
        )
        # The subject is in the middle. Its outline and the background often move another way.
        self.focus = (-2 * ((x / x[0]) ** 2 + (y[:, None] / y[0]) ** 2)).exp()

    def matrices(self, warps: Tensor) -> Tensor:
        """The warps (n, 2, 3). All parameters 0 is the identity."""
        moved = torch.einsum("nk,kij->nij", warps, self.directions.to(warps))
        return moved + torch.eye(2, 3).to(warps)

    def in_pixels(self, warps: Tensor) -> Tensor:
        """The warps (n, 2, 3) with their shifts in pixels."""
        return self.matrices(warps) * warps.new_tensor([1, 1, self.half])

    def _grid(self, warps: Tensor) -> Tensor:
        grid = torch.einsum("nij,hwj->nhwi", self.matrices(warps), self.positions.to(warps))
        return grid * warps.new_tensor([2 * self.half / side for side in self.shape[1::-1]])

    def _planes(self, rows: Tensor) -> Tensor:
        return planes(rows.unflatten(1, self.shape))

    def __call__(self, x: Tensor, warps: Tensor) -> Tensor:
        """The rows (n, m), warped. The edge pixels extend beyond the image."""
        warped = F.grid_sample(self._planes(x), self._grid(warps), "bilinear", "border", False)
        return warped.movedim(1, -1).flatten(1)

    def band(self, x: Tensor, blur: float) -> Tensor:
        """The rows at one scale, without fine detail or the slow shading that lighting brings."""
        if not blur:
            return x
        images, width = self._planes(x.nan_to_num(0.0)), 2 * self.half * blur
        passed = _blurred(images, width) - _blurred(images, 3 * width)
        return passed.movedim(1, -1).flatten(1)

    def step(
        self, x: Tensor, warps: Tensor, atoms: Tensor, encode: Callable[[Tensor], Tensor], free: int
    ) -> Tensor:
        """One reweighted Gauss-Newton step on the codes and the warps' first `free` parameters."""
        aligned = self(x, warps)
        low_rank = encode(aligned) @ atoms
        residual = aligned - low_rank
        # Cauchy weights at each image's own noise level, which is high while it is far off.
        level = MAD_TO_SIGMA * residual.abs().nanmedian(1, keepdim=True).values
        level = level.maximum(residual.abs().nanmean(1, keepdim=True)) + 1e-12
        places = ((self._grid(warps).abs().amax(-1) < 1) * self.focus.to(x)).flatten(1)
        weights = places.repeat_interleave(x.shape[1] // places.shape[1], 1)
        weights = (weights / (1 + (residual / level).square())).nan_to_num(0.0)

        # The slopes come from the low-rank part, where the edges of an occlusion cannot pull.
        down, across = torch.gradient(self._planes(low_rank), spacing=1 / self.half, dim=(2, 3))
        inverse = torch.linalg.inv(self.matrices(warps)[:, :, :2])
        slopes = torch.einsum("nchwi,nij->nhwcj", torch.stack([across, down], -1), inverse)
        directions = self.directions[:free].to(x)
        motions = torch.einsum("kij,hwj->khwi", directions, self.positions.to(x))
        jacobian = sum(slopes[:, None, ..., i] * motions[..., i, None] for i in range(2))
        design = torch.as_tensor(jacobian).flatten(2)
        design = torch.cat([design, atoms.expand(len(x), -1, -1)], 1)
        weighted = design * weights[:, None]
        normal = weighted @ design.mT
        normal.diagonal(dim1=1, dim2=2).mul_(1.001).add_(1e-12)
        change: Tensor = torch.linalg.solve(normal, weighted @ residual.nan_to_num(0.0)[..., None])
        moved = warps.clone()
        moved[:, :free] -= change[:, : len(directions), 0].clamp(-0.05, 0.05)
        bounds = warps.new_tensor(_BOUNDS[: warps.shape[1]])
        return moved.clamp(-bounds, bounds)

    def descend(
        self,
        x: Tensor,
        warps: Tensor,
        atoms: Tensor,
        steps: int,
        free: int,
        encode: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Several steps against fixed atoms. Without an encoder, codes are least squares."""
        inverse = torch.linalg.pinv(atoms)
        size = max(1, 2**20 // x.shape[1])
        parts = []
        for rows, part in zip(x.split(size), warps.split(size), strict=True):
            for _ in range(steps):
                part = self.step(
                    rows, part, atoms, encode or (lambda y: y.nan_to_num(0.0) @ inverse), free
                )
            parts.append(part)
        return torch.cat(parts)

    def align_together(self, x: Tensor) -> Tensor:
        """Warps (n, k) that make the rows most nearly low-rank, with the identity as their mean."""
        warps = x.new_zeros(len(x), len(self.directions))
        for blur, rank, free in _LEVELS:
            passed = self.band(x, blur)
            for _ in range(4):
                found = decompose(
                    self(passed, warps),
                    rank=min(rank, len(x) // 2),
                    debias=True,
                    tolerance=0.05,
                    max_iterations=15,
                )
                warps = self.descend(passed, warps, found.dictionary, 3, free)
                # Otherwise all images zoom into one flat patch, which has rank 1.
                warps = warps - warps.mean(0)
        return warps

    def align_to(self, x: Tensor, atoms: Tensor, encode: Callable[[Tensor], Tensor]) -> Tensor:
        """Warps (n, k) that bring each new row to a dictionary, ending through its encoder."""
        warps = x.new_zeros(len(x), len(self.directions))
        for blur, rank, free in _LEVELS:
            warps = self.descend(self.band(x, blur), warps, self.band(atoms[:rank], blur), 8, free)
        return self.descend(x, warps, atoms, 3, free, encode)


def _blurred(images: Tensor, width: float) -> Tensor:
    """A Gaussian blur of (n, c, h, w), as two matrix products, renormalised at the edges."""

    def matrix(side: int) -> Tensor:
        index = torch.arange(side).to(images)
        distances = (index[:, None] - index).square() / (2 * width**2)
        # The cap keeps the far tail out of the denormal range, where arithmetic is slow.
        return (-distances.clamp(max=math.log(1e12))).softmax(1)

    return matrix(images.shape[2]) @ images @ matrix(images.shape[3]).T
