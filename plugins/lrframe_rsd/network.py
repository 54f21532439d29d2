"""One regressor, with normalisation statistics for each of two domains."""

import copy
from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from lrframe import Rows
from lrframe.nn import Encoder, GlobalBatchNorm, Scale
from lrframe_rsd.inputs import tamed

Domain = Literal["source", "target"]
DOMAINS: tuple[Domain, Domain] = ("source", "target")


class Branch(nn.Module):
    """One domain's way from rows in the user's units to features (rows, width)."""

    def __init__(self, shape: Sequence[int], encoder: Encoder) -> None:
        super().__init__()
        self.scale, self.encoder = Scale(shape), encoder

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.encoder(self.scaled(x))
        return features

    def scaled(self, x: Tensor) -> Tensor:
        scaled: Tensor = self.scale(x)
        return tamed(scaled) if x.ndim < 4 else scaled  # pixels of a colour image are never wild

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

    The head works on standardised labels, and starts by predicting their centre. A table's
    categories, at the places `marks`, act on the labels beside the network: adapting would
    otherwise erase the effect of another mix of them.
    """

    centre: Tensor
    spread: Tensor
    correction: Tensor
    effects: Tensor

    def __init__(self, branch: Branch, outputs: int, marks: list[int]) -> None:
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
        self.marks = marks
        self.register_buffer("effects", torch.zeros(len(marks), outputs))

    def fit_labels(self, rows: Rows) -> None:
        """Take the categories' effects, and the centre and spread of what they leave."""
        y = torch.as_tensor(rows.y).double()
        if self.marks:
            x = torch.cat([x[:, self.marks] for x in rows.batches()]).double()
            centred = x - x.mean(0)
            ridged = centred.T @ centred + torch.eye(len(self.marks))
            self.effects.copy_(torch.linalg.solve(ridged, centred.T @ y))
            y = y - x @ self.effects.double()
        self.centre.copy_(y.median(0).values)
        self.spread.copy_(y.std(0, correction=0))

    def _level(self, x: Tensor) -> Tensor:
        if not self.marks:
            return self.centre
        return self.centre + (x[:, self.marks, None] * self.effects).sum(1)

    def standardized(self, y: Tensor, x: Tensor) -> Tensor:
        """What the head should give for the labels `y` of the rows `x`."""
        return (y - self._level(x)) / torch.where(self.spread > 0, self.spread, 1)

    def values(self, branch: Branch, x: Tensor) -> Tensor:
        """Predictions (rows, outputs) in the user's units."""
        values: Tensor = self.head(branch(x)).float() * self.spread + self._level(x)
        return values
