"""The ladder's mathematics, as functions of tensors. Units, or channels, are the last axis."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lrframe import distributed
from lrframe.nn import moments

EPS = 1e-10


def gaussian_combinator(z: Tensor, u: Tensor, weights: Tensor) -> Tensor:
    """The denoised `z`: (z - m(u)) v(u) + m(u), with m and v each a sigmoid(b u + c) + d u + e.

    Args:
        z: Noisy activations (..., units).
        u: The signal from the layer above (..., units).
        weights: (2, 5, units): a to e for m, then for v.
    """
    m, v = (
        torch.addcmul(e, d, u).addcmul(a, torch.addcmul(c, b, u).sigmoid())
        for a, b, c, d, e in weights
    )
    return torch.addcmul(m, z - m, v)


def vanilla_combinator(z: Tensor, u: Tensor, weights: Tensor, gain: Tensor) -> Tensor:
    """The denoised `z`: f + gain sigmoid(g), with f and g each a + b z + c u + d z u.

    Args:
        weights: (2, 4, units): a to d for f, then for g.
    """
    f, g = (torch.addcmul(a, c, u).addcmul(z, torch.addcmul(b, d, u)) for a, b, c, d in weights)
    return torch.addcmul(f, gain, g.sigmoid())


def denoising_cost(denoised: Tensor, clean: Tensor, rescale: bool) -> Tensor:
    """The mean squared error over rows and units, (..., units) -> ().

    With `rescale`, `clean` is a layer's pre-activation p and each unit's error is measured in
    its standard deviations. That is the paper's ((denoised - mean) / std - z)^2, because
    z = (p - mean) / std.
    """
    denoised, clean = denoised.flatten(0, -2), clean.flatten(0, -2)
    errors = distributed.mean((denoised - clean).square())
    return (errors / (moments(clean)[1] + EPS) if rescale else errors).mean()


def pseudo_label_cost(noisy: Tensor, clean: Tensor, threshold: float) -> Tensor:
    """The cross-entropy of `noisy` logits (rows, classes) with the classes `clean` is sure of."""
    confidence, guess = clean.detach().float().softmax(1).max(1)
    costs = F.cross_entropy(noisy, guess, reduction="none")
    return distributed.mean(costs * (confidence >= threshold))
