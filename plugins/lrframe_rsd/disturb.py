"""Random changes to scaled training rows, of the kind in which domains tend to differ.

Each takes this rank's shard `x` of a global batch of `total` rows.
"""

import torch.nn.functional as F
from torch import Tensor

from lrframe.nn import channels_first, row_noise

_GAIN_SPREAD = 0.4  # of the logarithm
_BLOTCH_DEPTH = 0.1
_BLOTCHES = 6  # a side


def with_noise(x: Tensor, total: int, spread: float) -> Tensor:
    return x + spread * row_noise(x, total) if spread else x


def with_jitter(x: Tensor, total: int, strength: float) -> Tensor:
    """Images under smooth blotches of colour, and with a gain on each channel."""
    if not strength:
        return x
    x = x.clone()
    images = channels_first(x)  # a view, so that `x` keeps the user's layout

    def draw(*shape: int) -> Tensor:
        return row_noise(x.new_empty(len(x), *shape), total)

    depth = strength * _BLOTCH_DEPTH * draw(1, 1, 1)
    blotches = depth * draw(images.shape[1], _BLOTCHES, _BLOTCHES)
    images += F.interpolate(blotches, images.shape[2:], mode="bilinear")
    images *= (strength * _GAIN_SPREAD * draw(images.shape[1], 1, 1)).exp()
    return x
