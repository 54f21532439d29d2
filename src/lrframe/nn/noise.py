"""Noise that does not depend on how a batch is shared among ranks."""

import torch
from torch import Tensor

from lrframe import distributed


def row_noise(like: Tensor, rows: int) -> Tensor:
    """Standard normal noise shaped `like` this rank's shard of a global batch of `rows`.

    A method seeds torch alike on all ranks at each step, so each draws the noise of the whole
    batch and keeps its own rows.
    """
    noise = torch.randn(rows, *like.shape[1:], dtype=like.dtype, device=like.device)
    return noise[distributed.shard(rows)]
