"""Encoders by name: networks from a row, in the user's layout, to a vector of features."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import registry
from lrframe.errors import UserError, configuring
from lrframe.nn.norm import GlobalBatchNorm, with_global_norms

_MOST_CHANNELS = 4
_FAINTEST = 1e-3  # contrast below this is rounding, and is not stretched


class Encoder(nn.Module):
    """Maps (rows, *shape) to (rows, out_features). Its constructor takes `shape` first."""

    out_features: int
    has_pretrained = False

    def load_pretrained(self) -> None:
        """Fetch pretrained weights, if any. Call it in `prepare`, so that loading never does."""


def build_encoder(name: str, shape: Sequence[int], **options: Any) -> Encoder:
    """Make the registered encoder `name` or `name:variant`, such as `timm:resnet18`."""
    name, _, variant = name.partition(":")
    make = registry.load("encoders", name)
    with configuring(f"the options {options} of the encoder {name!r}"):
        encoder: Encoder = make(shape, *filter(None, [variant]), **options)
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
    Fully connected layers of the widths in `hidden` follow. With `contrast`, the network sees only
    how far each value lies from its channel's mean in that row, relative to the row's other values,
    and so is blind to tint, brightness and polarity.
    """

    def __init__(
        self,
        shape: Sequence[int],
        widths: Sequence[int] = (32, 64, 128),
        grid: int = 2,
        hidden: Sequence[int] = (),
        contrast: bool = False,
    ) -> None:
        super().__init__()
        self.contrast = contrast
        channels, *sides = self._arrange(torch.empty(0, *shape)).shape[1:]
        flat = len(sides) == 1
        convolution, kernel = (nn.Conv1d, 7) if flat else (nn.Conv2d, 3)
        self.layers = nn.Sequential()
        for width in widths:
            layer = convolution(channels, width, kernel, 2, kernel // 2, bias=False)
            self.layers.extend([layer, GlobalBatchNorm(width), nn.ReLU()])
            channels, sides = width, [-(-side // 2) for side in sides]
        cells: Any = tuple(min(side, grid) for side in sides)
        if list(cells) != sides:
            self.layers.append((nn.AdaptiveAvgPool1d if flat else nn.AdaptiveAvgPool2d)(cells))
        self.layers.append(nn.Flatten())
        self.out_features = channels * math.prod(cells)
        if hidden:
            dense = MLP([self.out_features], hidden)
            self.layers.append(dense)
            self.out_features = dense.out_features

    def _arrange(self, x: Tensor) -> Tensor:
        return x[:, None] if x.ndim == 2 else channels_first(x)

    def forward(self, x: Tensor) -> Tensor:
        x = self._arrange(x)
        features: Tensor = self.layers(_contrast(x) if self.contrast else x)
        return features


def _contrast(x: Tensor) -> Tensor:
    centred = x - x.mean(tuple(range(2, x.ndim)), keepdim=True)
    # Smoothed first, because rectified noise no longer averages out. Pooling is ten times slower.
    channels, axes = x.shape[1], x.ndim - 2
    box = x.new_full((channels, 1, *[3] * axes), 1 / 3**axes)
    gaps = (F.conv1d if axes == 1 else F.conv2d)(centred, box, padding=1, groups=channels).abs()
    spread = gaps.square().mean(tuple(range(1, x.ndim)), keepdim=True).sqrt()
    return gaps / spread.clamp(min=_FAINTEST)


class CNN1d(CNN):
    """The 1-D `CNN`, for spectra and for windows of time series. The longer axis is time."""

    def _arrange(self, x: Tensor) -> Tensor:
        if x.ndim > 3:
            raise UserError(
                f"cnn1d takes rows of shape (time,) or (time, channels), not {tuple(x.shape[1:])}."
            )
        return x[:, None] if x.ndim == 2 else x.mT if x.shape[1] > x.shape[2] else x


class _Pretrained(Encoder):
    """A published image model's pooled features, for grey or RGB pixels from 0 to 1."""

    has_pretrained = True
    mean: Tensor
    std: Tensor

    def __init__(
        self, shape: Sequence[int], network: nn.Module, size: int, pixels: Mapping[str, Any]
    ) -> None:
        super().__init__()
        if channels_first(torch.empty(0, *shape)).shape[1] not in (1, 3):
            raise UserError(f"pretrained models take grey or RGB images, not shape {tuple(shape)}.")
        self.network, self.size = with_global_norms(network), size
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(pixels[name]).view(3, 1, 1))

    def _fetch(self) -> nn.Module:
        raise NotImplementedError

    def load_pretrained(self) -> None:
        try:
            fetched = self._fetch()
        except (OSError, RuntimeError) as error:
            raise UserError(f"the pretrained weights could not be fetched: {error}") from error
        self.network.load_state_dict(with_global_norms(fetched).state_dict())

    def forward(self, x: Tensor) -> Tensor:
        images = channels_first(x)
        if images.shape[2:] != (self.size, self.size):
            shrinks = max(images.shape[2:]) > self.size
            images = F.interpolate(images, self.size, mode="bilinear", antialias=shrinks)
        features: Tensor = self.network((images - self.mean) / self.std)
        return features


class Timm(_Pretrained):
    """A timm model, on images resized to `size` pixels a side."""

    def __init__(self, shape: Sequence[int], model: str = "resnet18", size: int = 224) -> None:
        try:
            import timm
        except ImportError as error:
            raise UserError("pretrained encoders need timm: install lrframe[timm].") from error
        # Names with a source, such as hf-hub:, would download on loading a checkpoint.
        if ":" in model or not timm.is_model(model):
            raise UserError(f"timm has no model {model!r}. See `timm.list_pretrained()`.")
        network: Any = timm.create_model(model, num_classes=0)
        super().__init__(shape, network, size, network.pretrained_cfg)
        self.name, self.out_features = model, network.head_hidden_size

    def _fetch(self) -> nn.Module:
        import timm

        return timm.create_model(self.name, pretrained=True, num_classes=0)


class Torchvision(_Pretrained):
    """A torchvision classifier without its last layer, on images resized to `size` a side."""

    def __init__(self, shape: Sequence[int], model: str = "resnet18", size: int = 224) -> None:
        from torchvision import models

        if model not in models.list_models(models):
            raise UserError(
                f"torchvision has no model {model!r}. See `torchvision.models.list_models()`."
            )
        network, width = self._headless(model, None)
        super().__init__(
            shape, network, size, vars(models.get_model_weights(model).DEFAULT.transforms())
        )
        self.name, self.out_features = model, width

    def _fetch(self) -> nn.Module:
        return self._headless(self.name, "DEFAULT")[0]

    @staticmethod
    def _headless(model: str, weights: str | None) -> tuple[nn.Module, int]:
        from torchvision import models

        network = models.get_model(model, weights=weights)
        linear = [pair for pair in network.named_modules() if isinstance(pair[1], nn.Linear)]
        if not linear or hasattr(network, "aux_logits"):
            raise UserError(f"torchvision's {model} does not end in one linear layer. Use another.")
        name, last = linear[-1]
        network.set_submodule(name, nn.Identity())
        return network, last.in_features
