"""The collectives that methods need. On one process they do nothing.

Compute the same global loss on every rank, unscaled. The backward pass of `total` sums over
ranks and DDP then averages, which leaves the gradient of one process with the whole batch.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

_SPIN_SECONDS = 0.02
_alone = False


@contextmanager
def alone() -> Iterator[None]:
    """Act as the only process, for work that the other ranks take no part in."""
    global _alone
    before, _alone = _alone, True
    try:
        yield
    finally:
        _alone = before


def world_size() -> int:
    joined = not _alone and dist.is_available() and dist.is_initialized()
    return dist.get_world_size() if joined else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def shard(rows: int) -> slice:
    """This rank's stretch of a global batch of `rows`. Lengths differ by at most one."""
    return slice(rows * rank() // world_size(), rows * (rank() + 1) // world_size())


def _sum_in_place(x: Tensor) -> None:
    work = dist.all_reduce(x, async_op=True)
    if x.is_cpu and hasattr(os, "sched_yield"):
        # With every core busy, a thread that sleeps on gloo wakes ten times later than this.
        deadline = time.monotonic() + _SPIN_SECONDS
        while not work.is_completed() and time.monotonic() < deadline:
            os.sched_yield()
    work.wait()


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        x = x.clone(memory_format=torch.contiguous_format)
        _sum_in_place(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return total(gradient)


def total(x: Tensor) -> Tensor:
    """The sum of `x` over ranks, with gradients."""
    return x if world_size() == 1 else _Total.apply(x)


def mean(x: Tensor) -> Tensor:
    """The mean over the rows of all ranks, with gradients: (rows, ...) -> (...)."""
    if world_size() == 1:
        return x.mean(0)
    sums = x.sum(0, dtype=torch.promote_types(x.dtype, torch.float32))
    packed = total(torch.cat([sums.flatten(), sums.new_full((1,), len(x))]))
    return (packed[:-1] / packed[-1]).view_as(sums)


def gather(x: Tensor, rows: int) -> Tensor:
    """The whole global batch of `rows` from each rank's `shard` of it, with gradients."""
    if world_size() == 1:
        return x
    whole = x.new_zeros(rows, *x.shape[1:])
    whole[shard(rows)] = x
    return total(whole)


def gather_objects(value: Any) -> list[Any]:
    """Every rank's value, in rank order."""
    if world_size() == 1:
        return [value]
    values = [None] * world_size()
    dist.all_gather_object(values, value)
    return values
