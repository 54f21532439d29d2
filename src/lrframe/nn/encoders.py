"""Encoders by name: networks from a row, in the user's layout, to a vector of features."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import registry
from lrframe.errors import UserError
from lrframe.nn.norm import GlobalBatchNorm

_MOST_CHANNELS = 4


class Encoder(nn.Module):
    """Maps (rows, *shape) to (rows, out_features). Its constructor takes `shape` first."""

    out_features: int

    def load_pretrained(self) -> None:
        """Fetch pretrained weights, if any. Call it in `prepare`, so that loading never does."""


def build_encoder(name: str, shape: Sequence[int], **options: Any) -> Encoder:
    """Make the registered encoder `name` or `name:variant`, such as `timm:resnet18`."""
    name, _, variant = name.partition(":")
    encoder: Encoder = registry.load("encoders", name)(shape, *filter(None, [variant]), **options)
    return encoder


def channels_first(x: Tensor) -> Tensor:
    """Images as (rows, channels, height, width), from grey, channels-last or that same layout."""
    if x.ndim == 3:
        return x[:, None]
    if x.ndim != 4:
        raise UserError(
            f"rows of shape {tuple(x.shape[1:])} are not images. Fold them with --data.shape."
        )
    return x.movedim(3, 1) if x.shape[3] <= _MOST_CHANNELS < x.shape[1] else x


class MLP(Encoder):
    """Fully connected layers of the given widths, each with batch norm and ReLU."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int] = (256, 256)) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten())
        self.out_features = math.prod(shape)
        for width in widths:
            linear = nn.Linear(self.out_features, width, bias=False)
            self.layers.extend([linear, GlobalBatchNorm(width), nn.ReLU()])
            self.out_features = width

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x)
        return features


class CNN(Encoder):
    """Stride-2 convolutions with batch norm and ReLU: 1-D on vectors, 2-D on images.

    The last map is averaged down to at most `grid` cells a side, which keeps some position.
    """

    def __init__(
        self, shape: Sequence[int], widths: Sequence[int] = (32, 64, 128), grid: int = 2
    ) -> None:
        super().__init__()
        self.flat = len(shape) == 1
        channels, *sides = self._arrange(torch.empty(0, *shape)).shape[1:]
        convolution, kernel = (nn.Conv1d, 7) if self.flat else (nn.Conv2d, 3)
        self.layers = nn.Sequential()
        for width in widths:
            layer = convolution(channels, width, kernel, 2, kernel // 2, bias=False)
            self.layers.extend([layer, GlobalBatchNorm(width), nn.ReLU()])
            channels, sides = width, [-(-side // 2) for side in sides]
        cells: Any = tuple(min(side, grid) for side in sides)
        pool = nn.AdaptiveAvgPool1d if self.flat else nn.AdaptiveAvgPool2d
        self.layers.extend([pool(cells), nn.Flatten()])
        self.out_features = channels * math.prod(cells)

    def _arrange(self, x: Tensor) -> Tensor:
        return x[:, None] if self.flat else channels_first(x)

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(self._arrange(x))
        return features


class Timm(Encoder):
    """A timm model's pooled features, for grey or RGB pixels from 0 to 1, resized to `size`."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: Sequence[int], model: str = "resnet18", size: int = 224) -> None:
        super().__init__()
        try:
            import timm
        except ImportError as error:
            raise UserError("pretrained encoders need timm: install lrframe[timm].") from error
        # Names with a source, such as hf-hub:, would download on loading a checkpoint.
        if ":" in model or not timm.is_model(model):
            raise UserError(f"timm has no model {model!r}. See `timm.list_pretrained()`.")
        if channels_first(torch.empty(0, *shape)).shape[1] not in (1, 3):
            raise UserError(f"timm models take grey or RGB images, not shape {tuple(shape)}.")
        self.name, self.size = model, size
        network: Any = timm.create_model(model, num_classes=0)
        self.network, self.out_features = network, network.head_hidden_size
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(network.pretrained_cfg[name]).view(3, 1, 1))

    def load_pretrained(self) -> None:
        import timm

        pretrained = timm.create_model(self.name, pretrained=True, num_classes=0)
        self.network.load_state_dict(pretrained.state_dict())

    def forward(self, x: Tensor) -> Tensor:
        images = F.interpolate(channels_first(x), self.size, mode="bilinear", antialias=True)
        features: Tensor = self.network((images - self.mean) / self.std)
        return features
