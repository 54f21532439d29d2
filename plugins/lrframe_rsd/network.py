"""One regressor, with normalisation statistics for each of two domains."""

import copy
from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from lrframe.nn import Encoder, GlobalBatchNorm, Scale

Domain = Literal["source", "target"]


class Branch(nn.Module):
    """One domain's way from rows in the user's units to features (rows, width)."""

    def __init__(self, shape: Sequence[int], encoder: Encoder) -> None:
        super().__init__()
        self.scale, self.encoder = Scale(shape), encoder

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.encoder(self.scale(x))
        return features

    @torch.no_grad()
    def settle(self, batches: Iterable[Tensor]) -> None:
        """Make each batch norm's statistics their mean over `batches`, at the present weights."""
        norms = [module for module in self.modules() if isinstance(module, GlobalBatchNorm)]
        momenta, training = [norm.momentum for norm in norms], self.training
        self.eval()
        for norm in norms:
            norm.train().reset_running_stats()
            norm.momentum = None
        for x in batches:
            self(x)
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum
        self.train(training)


class Regressor(nn.Module):
    """Two branches that share every parameter and no statistic, and a linear head.

    The head works on standardised labels, and starts by predicting their centre.
    """

    centre: Tensor
    spread: Tensor
    correction: Tensor

    def __init__(self, branch: Branch, outputs: int) -> None:
        super().__init__()
        self.source = branch
        self.target = copy.deepcopy(branch, {id(p): p for p in branch.parameters()})
        self.head = nn.Linear(branch.encoder.out_features, outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("centre", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))
        # Added to the target's predictions, in the user's units.
        self.register_buffer("correction", torch.zeros(outputs))

    def fit_labels(self, y: Tensor) -> None:
        """Take the labels' centre and spread from `y` (rows, outputs)."""
        self.centre.copy_(y.median(0).values)
        self.spread.copy_(y.double().std(0, correction=0))

    def standardized(self, y: Tensor) -> Tensor:
        return (y - self.centre) / torch.where(self.spread > 0, self.spread, 1)

    def values(self, features: Tensor) -> Tensor:
        """Predictions (rows, outputs) in the user's units."""
        values: Tensor = self.head(features).float() * self.spread + self.centre
        return values
