"""The ladder's mathematics, as functions of tensors."""

import torch
from torch import Tensor

from lrframe import distributed
from lrframe.nn import moments

EPS = 1e-10


def gaussian_combinator(z: Tensor, u: Tensor, weights: Tensor) -> Tensor:
    """The denoised `z`: (z - m(u)) v(u) + m(u), with m and v each a sigmoid(b u + c) + d u + e.

    Args:
        z: Noisy activations (rows, units).
        u: The signal from the layer above (rows, units).
        weights: (2, 5, units): a to e for m, then for v.
    """
    m, v = (
        torch.addcmul(e, d, u).addcmul(a, torch.addcmul(c, b, u).sigmoid())
        for a, b, c, d, e in weights
    )
    return torch.addcmul(m, z - m, v)


def denoising_cost(denoised: Tensor, clean: Tensor, rescale: bool) -> Tensor:
    """The mean squared error over rows and units, (rows, units) -> ().

    With `rescale`, `clean` is a layer's pre-activation p and each unit's error is measured in
    its standard deviations. That is the paper's ((denoised - mean) / std - z)^2, because
    z = (p - mean) / std.
    """
    errors = distributed.mean((denoised - clean).square())
    return (errors / (moments(clean)[1] + EPS) if rescale else errors).mean()
