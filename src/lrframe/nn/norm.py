"""Batch normalisation over the global batch, on CPUs as well as GPUs."""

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


def normalize(x: Tensor, eps: float = 1e-5) -> Tensor:
    """`x` (rows, channels, ...) with zero mean and unit variance in each channel."""
    if distributed.world_size() == 1 and len(x) > 1:
        return F.batch_norm(x, None, None, training=True, eps=eps)
    mean, variance = moments(x)
    return (x - _per_channel(mean, x)) * _per_channel((variance + eps).rsqrt(), x)


class GlobalBatchNorm(nn.modules.batchnorm._BatchNorm):
    """torch's batch norm for (rows, channels, ...), with statistics over all ranks."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or distributed.world_size() == 1:
            return super().forward(input)
        mean, variance = moments(input)
        if self.running_mean is not None and self.running_var is not None:
            assert self.num_batches_tracked is not None
            with torch.no_grad():
                count = distributed.total(mean.new_tensor(input.numel() / input.shape[1]))
                self.num_batches_tracked += 1
                rate = self.momentum or 1 / float(self.num_batches_tracked)
                self.running_mean.lerp_(mean, rate)
                self.running_var.lerp_(variance * count / (count - 1), rate)
        gain = (variance + self.eps).rsqrt()
        if not self.affine:
            return (input - _per_channel(mean, input)) * _per_channel(gain, input)
        scaled = (input - _per_channel(mean, input)) * _per_channel(gain * self.weight, input)
        return scaled + _per_channel(self.bias, input)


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
