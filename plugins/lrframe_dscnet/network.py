"""Autoencoders whose codes cannot shrink."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from lrframe import UserError
from lrframe.nn import channels_first
from lrframe_dscnet.functional import length, unit

_WIDTHS = {"residual": (256,), "conv": (10, 20, 30), "mlp": (512, 128)}


class Autoencoder(nn.Module):
    """Maps the direction of each row (n, width) and passes its length through.

    The paper's loss falls for nothing when codes shrink while the decoder grows. Here a code is as
    long as its row whatever the weights are. With no layers, this is the identity.
    """

    def __init__(self, encoder: nn.Module | None = None, decoder: nn.Module | None = None) -> None:
        super().__init__()
        self.encoder = nn.Identity() if encoder is None else encoder
        self.decoder = nn.Identity() if decoder is None else decoder

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Codes (n, d), and the root mean square (n,) of each before its length was restored."""
        latent = self.encoder(_unit_entries(x)).float()
        return unit(latent) * length(x), length(latent.detach())[:, 0] / math.sqrt(latent.shape[1])

    def decode(self, codes: Tensor) -> Tensor:
        rows: Tensor = self.decoder(_unit_entries(codes)).float()
        return rows * (length(codes) / math.sqrt(rows.shape[1]))


def _unit_entries(x: Tensor) -> Tensor:
    return unit(x) * math.sqrt(x.shape[1])


class Residual(nn.Module):
    """x + MLP(x), which starts as the identity."""

    def __init__(self, width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.layers = _linear_layers([width, *hidden, width])
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.layers(x)
        return x + change


def build(
    kind: str,
    shape: Sequence[int],
    width: int,
    widths: Sequence[int] | None = None,
    kernels: Sequence[int] | None = None,
) -> Autoencoder:
    """The autoencoder `kind` for `width` features a row. Only `conv` needs the rows' `shape`."""
    if kind == "none":
        return Autoencoder()
    widths = widths or _WIDTHS[kind]
    if kind == "residual":  # exact from the start, so it needs no pre-training
        return Autoencoder(Residual(width, widths), Residual(width, widths))
    if kind == "mlp":
        sizes = [width, *widths]
        return Autoencoder(_linear_layers(sizes), _linear_layers(sizes[::-1]))
    kernels = kernels or [3] * len(widths)
    if len(kernels) != len(widths):
        raise UserError(f"--model.kernels needs {len(widths)} values, one for each width.")
    return _convolutional(channels_first(torch.empty(0, *shape)).shape[1:], widths, kernels)


def _linear_layers(sizes: Sequence[int]) -> nn.Sequential:
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _convolutional(
    shape: Sequence[int], channels: Sequence[int], kernels: Sequence[int]
) -> Autoencoder:
    """Stride-2 convolutions with ReLU on flattened (channels, height, width), and their mirror."""
    depth, *sides = shape
    encoder: list[nn.Module] = [nn.Unflatten(1, tuple(shape))]
    decoder: list[nn.Module] = []
    for width, kernel in zip(channels, kernels, strict=True):
        down = nn.Conv2d(depth, width, kernel, 2, kernel // 2)
        regained = (1 - sides[0] % 2, 1 - sides[1] % 2)
        up = nn.ConvTranspose2d(width, depth, kernel, 2, kernel // 2, output_padding=regained)
        for layer in (down, up):
            _initialize(layer)
        encoder += [down, nn.ReLU(inplace=True)]
        decoder = [up, nn.ReLU(inplace=True), *decoder]
        depth, sides = width, [-(-side // 2) for side in sides]
    network = Autoencoder(
        nn.Sequential(*encoder, nn.Flatten()),
        nn.Sequential(nn.Unflatten(1, (depth, *sides)), *decoder[:-1], nn.Flatten()),
    )
    return network.to(memory_format=torch.channels_last)


@torch.no_grad()
def _initialize(layer: nn.Conv2d | nn.ConvTranspose2d) -> None:
    # On inputs that are never negative, a filter with a negative sum is dead from the start, and
    # the paper's layers have as few as three filters. So each gets a small positive sum.
    weight = nn.init.xavier_uniform_(layer.weight)
    inputs = (0, 2, 3) if layer.transposed else (1, 2, 3)
    weight += 0.1 * weight.std(correction=0) - weight.mean(inputs, keepdim=True)
    if layer.bias is not None:
        layer.bias.zero_()
