"""What happens to rows before the ladder: scaling, whitening and augmentation."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import Rows, UserError
from lrframe.nn import Scale, channels_first, linear, row_noise

_MOST_PIXELS = 256 * 256  # a batch of larger images takes many gigabytes
_MOST_WHITENED = 8192  # values in a row; the matrix has their square
_WHITENING_ROWS = 20_000
_WHITENING_FLOOR = 0.1  # on the variances, so that noise is not blown up
_KNOTS = 4  # a side, of the elastic distortion


def _arrange(x: Tensor) -> Tensor:
    return channels_first(x).movedim(1, 3) if x.ndim in (3, 4) else x.flatten(1)


def arranged_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A row's shape inside the ladder: (features,) or (height, width, channels)."""
    arranged = tuple(_arrange(torch.empty(0, *shape)).shape[1:])
    if len(arranged) == 3 and arranged[0] * arranged[1] > _MOST_PIXELS:
        raise UserError(
            f"Ladder takes images of at most {_MOST_PIXELS:,} pixels, not of shape {shape}. "
            "Resize them with --data.shape: [64,64,3] suits two cores."
        )
    return arranged


class Inputs(nn.Module):
    """Scales rows, and lays them out as vectors or as (height, width, channels)."""

    origins: Tensor
    whitening: Tensor
    centre: Tensor

    def __init__(self, shape: tuple[int, ...], scaling: str) -> None:
        super().__init__()
        self.scale, self.scaling, self.own_shape = Scale(shape), scaling, shape
        # Where each of a row's values goes, so that it can be put back.
        places = _arrange(torch.arange(math.prod(shape)).view(1, *shape))
        self.shape = tuple(places.shape[1:])
        self.register_buffer("origins", places.flatten().argsort(), persistent=False)
        size = places.numel() if scaling == "whiten" else 0
        if size > _MOST_WHITENED:
            raise UserError(
                f"--model.scaling whiten takes rows of at most {_MOST_WHITENED} values, not {size}."
            )
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))

    def fit(self, rows: Rows) -> None:
        (self.scale.fit_standard if self.scaling == "standard" else self.scale.fit_range)(rows)
        if self.scaling == "whiten":
            x = self(rows.tensor(rows.spaced(_WHITENING_ROWS))).flatten(1)
            centred = (x - x.mean(0)).T.contiguous()
            variances, axes = torch.linalg.eigh(linear(centred, centred) / len(x))
            self.centre = x.mean(0)
            self.whitening = linear(axes * (variances + _WHITENING_FLOOR).rsqrt(), axes)

    def forward(self, x: Tensor) -> Tensor:
        x = _arrange(self.scale(x))
        if self.scaling != "whiten":
            # A rare extreme value would otherwise take up most of the denoising cost.
            return x.asinh() if self.scaling == "standard" else x
        even = F.layer_norm(x.flatten(1), self.centre.shape)  # the same contrast in every row
        return linear(even - self.centre, self.whitening).view_as(x)

    def inverse(self, x: Tensor) -> Tensor:
        """Back to the user's layout and units. Whitened rows have lost their contrast for good."""
        x = x.sinh() if self.scaling == "standard" else x
        return self.scale.inverse(x.flatten(1)[:, self.origins].unflatten(1, self.own_shape))


def distort(images: Tensor, rows: int, strength: float, flip: bool) -> Tensor:
    """Shift, turn, shear, stretch and bend (rows, height, width, channels), each at random.

    `rows` is the size of the global batch. With `flip`, half are also mirrored left to right.
    """
    images = images.movedim(3, 1)
    noise = row_noise(images.new_empty(0, 2, 4 + _KNOTS**2, dtype=torch.float32), rows)
    matrix = torch.eye(2, 3, device=images.device) + 0.12 * strength * noise[..., :3]
    if flip:
        matrix[:, 0] *= noise[:, 0, 3:4].sign()
    with torch.autocast(images.device.type, enabled=False):
        # An affine map is exact under bilinear interpolation, so it too is made at the knots.
        knots = F.affine_grid(matrix, [len(images), 1, _KNOTS, _KNOTS], align_corners=True)
        knots = knots.movedim(3, 1) + 0.1 * strength * noise[..., 4:].unflatten(2, (_KNOTS, -1))
        grid = F.interpolate(knots, images.shape[2:], mode="bilinear", align_corners=True)
        warped = F.grid_sample(images.float(), grid.movedim(1, 3), "bilinear", "border", True)
    return warped.movedim(1, 3)


def patch(images: Tensor, rows: int, size: float) -> Tensor:
    """Cover a random square, `size` of a side across, with some other part of the same image.

    That both hides strokes and adds them. `images` is (rows, height, width, channels).
    """
    centres = torch.special.ndtr(row_noise(images.new_empty(0, 2, 1, dtype=torch.float32), rows))
    down, across = (
        (torch.linspace(0, 1, side, device=images.device) - centre).abs() < size / 2
        for side, centre in zip(images.shape[1:3], centres.unbind(1), strict=True)
    )
    covered = down[:, :, None, None] & across[:, None, :, None]
    return torch.where(covered, distort(images, rows, 3, flip=True), images)


class Pool:
    """Scaled rows among which neighbours are sought."""

    def __init__(self, x: Tensor) -> None:
        self.x, self.half_squares = x, x.flatten(1).square().sum(1) / 2

    def neighbour(self, x: Tensor, rows: int, among: int) -> Tensor:
        """For each row of `x`, a shard of `rows`, a random one of its `among` nearest."""
        with torch.autocast(x.device.type, enabled=False):
            nearness = linear(x.flatten(1), self.x.flatten(1)).sub_(self.half_squares)
        near = nearness.topk(min(among, len(self.x))).indices
        return self.x[near.gather(1, row_noise(near.float(), rows).argmax(1, keepdim=True))[:, 0]]
