"""A singular value decomposition and a square root whose gradients stay bounded."""

from typing import Any

import torch
from torch import Tensor

# Gradients are exact where singular values, and the gaps between them, exceed this share of the
# largest. Below it they fade to 0, where the exact ones would grow without limit.
DAMPING = 1e-3


def _damped_inverse(x: Tensor, floor: Tensor) -> Tensor:
    return x / torch.maximum(x.square(), floor.square())


class _SVD(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, scale: float) -> tuple[Tensor, Tensor, Tensor]:
        # Apple's GPUs have no float64, and LAPACK refuses a matrix that is not finite.
        wide = (matrix.cpu() if matrix.is_mps else matrix).double().nan_to_num(0, 0, 0)
        u, s, vh = torch.linalg.svd(wide, full_matrices=False)
        ctx.save_for_backward(u, s, vh)
        ctx.dtype, ctx.device, ctx.scale = matrix.dtype, matrix.device, scale
        return u, s, vh.T

    @staticmethod
    def backward(ctx: Any, du: Tensor, ds: Tensor, dv: Tensor) -> tuple[Tensor, None]:
        u, s, vh = ctx.saved_tensors
        floor = DAMPING * s[0].clamp(min=ctx.scale)
        left, right = u.T @ du, vh @ dv
        turn_left, turn_right = left - left.T, right - right.T
        inverse = _damped_inverse(s, floor)
        # The usual formula, with 1 / (s_j^2 - s_i^2) in partial fractions so that each is damped.
        core = (
            (turn_left + turn_right) * _damped_inverse(s - s[:, None], floor)
            + (turn_left - turn_right) * _damped_inverse(s + s[:, None], floor)
        ) / 2 + ds.diag()
        core = core - left * inverse - inverse[:, None] * right.T
        gradient: Tensor = (u @ core + du * inverse) @ vh + (u * inverse) @ dv.T
        # Tiny half-precision features have gradients that their own type cannot hold.
        limit = torch.finfo(ctx.dtype).max / 16
        return gradient.clamp(-limit, limit).to(ctx.dtype).to(ctx.device), None


def svd(matrix: Tensor, scale: float = 1e-97) -> tuple[Tensor, Tensor, Tensor]:
    """U (m, k), s (k,) and V (n, k) in float64, with `matrix` (m, n) = U diag(s) V^T.

    Entries that are not finite count as 0. Damping is relative to the largest singular value, or
    to `scale` if that is larger.
    """
    factors: tuple[Tensor, Tensor, Tensor] = _SVD.apply(matrix, scale)
    return factors


def root(x: Tensor) -> Tensor:
    """The square root of `x`, or 0 below 0, with a slope of at most 1 / (2 DAMPING)."""
    value = x.detach().clamp(min=0).sqrt()
    return value + (x - x.detach()) / (2 * value.clamp(min=DAMPING))
