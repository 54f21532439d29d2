"""Batch normalisation over the global batch, on CPUs as well as GPUs."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lrframe import distributed


def _per_channel(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.ndim - 2))


def _channel_mean(x: Tensor) -> Tensor:
    return distributed.mean(x if x.ndim == 2 else x.flatten(2).mean(2))


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and biased variance (channels,) of `x` (rows, channels, ...) over all ranks."""
    mean = _channel_mean(x)
    return mean, _channel_mean((x - _per_channel(mean, x)).square())


class _Normalize(torch.autograd.Function):
    """Batch norm with one exchange between ranks each way. Also gives mean, variance and count."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, eps: float) -> tuple[Tensor, ...]:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        mean, variance = (s.double() for s in torch.batch_norm_update_stats(wide, None, None, 0))
        sums = torch.stack([torch.ones_like(mean), mean, variance + mean.square()])
        count, first, second = distributed.total(sums * (x.numel() // x.shape[1]))
        statistics = first / count, (second / count - (first / count).square()).clamp(min=0), count
        mean, variance, count = (values.to(wide.dtype) for values in statistics)
        ctx.save_for_backward(x, mean, (variance + eps).rsqrt(), count)
        ctx.mark_non_differentiable(mean, variance, count)
        return F.batch_norm(x, mean, variance, eps=eps), mean, variance, count

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Tensor) -> tuple[Tensor, None]:
        x, mean, gain, count = ctx.saved_tensors
        # As the gradients of a gain and a shift, in one pass: the sums of g z and of g.
        wide, ones = x.to(mean.dtype), torch.ones_like(mean)
        _input, *sums = torch.ops.aten.native_batch_norm_backward(
            gradient.to(mean.dtype),
            wide,
            ones,
            None,
            None,
            mean,
            gain,
            True,
            0,
            [False, True, True],
        )
        slope, level = distributed.total(torch.stack(sums)) / count
        by_x = -slope * gain**2
        shift, by_x, gain = (_per_channel(v, x) for v in (-level * gain - mean * by_x, by_x, gain))
        return torch.addcmul(shift, wide, by_x).addcmul_(gradient, gain).to(x.dtype), None


def normalize(x: Tensor, eps: float = 1e-5) -> Tensor:
    """`x` (rows, channels, ...) with zero mean and unit variance in each channel."""
    if distributed.world_size() == 1 and len(x) > 1:
        return F.batch_norm(x, None, None, training=True, eps=eps)
    normalized: Tensor = _Normalize.apply(x, eps)[0]
    return normalized


class GlobalBatchNorm(nn.modules.batchnorm._BatchNorm):
    """torch's batch norm for (rows, channels, ...), with statistics over all ranks."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or distributed.world_size() == 1:
            return super().forward(input)
        results: tuple[Tensor, ...] = _Normalize.apply(input, self.eps)
        z, mean, variance, count = results
        if self.running_mean is not None and self.running_var is not None:
            assert self.num_batches_tracked is not None
            self.num_batches_tracked += 1
            rate = 1 / float(self.num_batches_tracked) if self.momentum is None else self.momentum
            self.running_mean.lerp_(mean, rate)
            self.running_var.lerp_(variance * count / (count - 1), rate)
        if not self.affine:
            return z
        return torch.addcmul(_per_channel(self.bias, z), z, _per_channel(self.weight, z))


def with_global_norms(network: nn.Module) -> nn.Module:
    """`network`, with a `GlobalBatchNorm` of the same state in place of each batch norm."""
    if not isinstance(network, nn.modules.batchnorm._BatchNorm):
        for name, child in network.named_children():
            setattr(network, name, with_global_norms(child))
        return network
    settings = network.eps, network.momentum, network.affine, network.track_running_stats
    norm = GlobalBatchNorm(network.num_features, *settings)
    norm.load_state_dict(network.state_dict(), strict=False)
    # timm's BatchNormAct2d holds its dropout and activation as children.
    after = list(network.children())
    return nn.Sequential(norm, *after) if after else norm
