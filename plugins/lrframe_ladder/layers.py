"""The maps between a ladder's levels: up for the encoder, down for the decoder.

Images are (rows, height, width, channels) throughout. Units are then always the last axis, and
convolutions get their fastest memory layout.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import UserError
from lrframe.nn import Encoder, linear

Shape = tuple[int, ...]
LayerSpec = int | Literal["pool", "mean"] | dict[str, int | str]


class Layer(nn.Module):
    """Maps rows of shape `below` to rows of shape `above`."""

    weight: Tensor | None

    def __init__(self, below: Shape, above: Shape, weight: Shape = ()) -> None:
        super().__init__()
        self.below, self.above = below, above
        values = torch.randn(weight) / math.prod(weight[1:]) ** 0.5 if weight else None
        self.register_parameter("weight", None if values is None else nn.Parameter(values))

    def up(self, passes: list[Tensor], rate: float | None) -> list[Tensor]:
        """Map each pass. `rate` is that of `Norm`."""
        return [self(h) for h in passes]

    def down(self, z: Tensor, weight: Any) -> Tensor:
        """Map back, with a weight shaped like the layer's own if it has one."""
        raise NotImplementedError


class Dense(Layer):
    def __init__(self, below: Shape, units: int) -> None:
        super().__init__(below, (units,), (units, math.prod(below)))

    def up(self, passes: list[Tensor], rate: float | None) -> list[Tensor]:
        assert self.weight is not None
        if len(passes) == 1:
            return [linear(passes[0].flatten(1), self.weight)]
        # One large product is faster than three, and makes one gradient.
        product = linear(torch.cat(passes).flatten(1), self.weight)
        return list(product.split([len(h) for h in passes]))

    def down(self, z: Tensor, weight: Tensor) -> Tensor:
        return linear(z, weight.T).reshape(-1, *self.below)


class Conv(Layer):
    def __init__(
        self, below: Shape, conv: int, kernel: int = 3, stride: int = 1, padding: str = "same"
    ) -> None:
        self.stride = stride
        self.padding = {"valid": 0, "same": kernel // 2, "full": kernel - 1}[padding]
        sides = [divmod(side + 2 * self.padding - kernel, stride) for side in below[:2]]
        self.unreached = [remainder for _, remainder in sides]
        above = (*(steps + 1 for steps, _ in sides), conv)
        super().__init__(below, above, (conv, below[2], kernel, kernel))

    def forward(self, h: Tensor) -> Tensor:
        assert self.weight is not None
        return F.conv2d(h.movedim(3, 1), self.weight, None, self.stride, self.padding).movedim(1, 3)

    def down(self, z: Tensor, weight: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.unreached
        return F.conv_transpose2d(z.movedim(3, 1), weight, None, *geometry).movedim(1, 3)


class Pool(Layer):
    """The maximum of each 2 by 2 block. The decoder copies a value back to its block."""

    def __init__(self, below: Shape) -> None:
        super().__init__(below, (-(-below[0] // 2), -(-below[1] // 2), below[2]))

    def forward(self, h: Tensor) -> Tensor:
        return F.max_pool2d(h.movedim(3, 1), 2, ceil_mode=True).movedim(1, 3)

    def down(self, z: Tensor, weight: None) -> Tensor:
        copied = F.interpolate(z.movedim(3, 1), scale_factor=2).movedim(1, 3)
        return copied[:, : self.below[0], : self.below[1]]


class Mean(Layer):
    """The mean of each channel over the image."""

    def __init__(self, below: Shape) -> None:
        super().__init__(below, below[2:])

    def forward(self, h: Tensor) -> Tensor:
        return h.mean((1, 2))

    def down(self, z: Tensor, weight: None) -> Tensor:
        return z[:, None, None].expand(-1, *self.below)


class Backbone(Layer):
    """Any registered encoder as one layer. Nothing can be decoded through it.

    Its own batch norms learn their statistics from clean passes only or, if `pretrained`, keep
    the published ones.
    """

    def __init__(self, below: Shape, encoder: Encoder, pretrained: bool) -> None:
        super().__init__(below, (encoder.out_features,))
        self.encoder, self.pretrained = encoder, pretrained and encoder.has_pretrained
        self.norms = [
            m for m in encoder.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)
        ]

    def up(self, passes: list[Tensor], rate: float | None) -> list[Tensor]:
        self.encoder.train(rate is not None and not self.pretrained)
        for norm in self.norms:
            norm.momentum = rate
        return [self.encoder(h) for h in passes]


def make_layer(below: Shape, spec: Any) -> Layer:
    """The layer for an entry of `--model.hidden`."""
    try:
        if isinstance(spec, int) and spec > 0:
            return Dense(below, spec)
        if len(below) != 3 and not isinstance(spec, int):
            raise UserError(
                f"--model.hidden: {spec} takes images, but gets rows of shape {below}. "
                "--data.shape folds flat rows into images."
            )
        if not isinstance(spec, Mapping):
            return {"pool": Pool, "mean": Mean}[spec](below)
        if any(isinstance(value, int) and value < 1 for value in spec.values()):
            raise KeyError
        layer = Conv(below, **spec)
    except (KeyError, TypeError):
        raise UserError(
            f"--model.hidden: {spec} is no layer. Give a width, pool, mean, or "
            "{conv: CHANNELS, kernel: 3, stride: 1, padding: same, valid or full}."
        ) from None
    if min(layer.above) < 1:
        raise UserError(f"--model.hidden: {spec} leaves nothing of images of shape {below}.")
    return layer
