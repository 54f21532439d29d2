"""Matrix products at the processor's full speed.

torch hands float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which
torch also ships, uses it on any maker's, and is twice as fast there.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_KERNEL = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_WORTHWHILE = 1_000_000  # multiplications; below it, the call through Python outweighs the gain


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        if not (weight.is_contiguous() or weight.T.is_contiguous()):
            weight = weight.contiguous()  # other strides would get a slow reference kernel
        product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
        return product

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        by_x = linear(gradient, weight.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return by_x, None
        # In the weight's own layout, or autograd would copy it into that.
        by_rows = weight.is_contiguous()
        return by_x, linear(gradient.T, x.T) if by_rows else linear(x.T, gradient.T).T


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T`, as `F.linear` gives it: (rows, inputs), (outputs, inputs)."""
    suited = (
        _HAS_KERNEL
        and not (torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"))
        and x.is_cpu
        and x.ndim == 2
        and x.dtype == weight.dtype == torch.float32
        and len(x) * weight.numel() >= _WORTHWHILE
    )
    return _Linear.apply(x, weight) if suited else F.linear(x, weight)
