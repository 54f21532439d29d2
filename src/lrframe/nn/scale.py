"""Input scaling that is fitted on training rows and saved with the model."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from lrframe.data.rows import Rows

_MOST_ROWS, _MOST_VALUES = 16_384, 2**24  # to find the bulk in
_TAIL = 0.02  # the share of rows at each end that may be wild


def plausible_range(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's limits, past which a value is wild, such as -9999: (rows, ...) -> (...).

    They lie twice the bulk's width outside it. A feature that is nearly always one value has none.
    """
    if len(x) < 10:
        return torch.full_like(x[0], -torch.inf), torch.full_like(x[0], torch.inf)
    filled = x.where(~x.isnan(), x.nanmedian(0).values).nan_to_num(0)
    tail = math.ceil(_TAIL * len(x))
    low, high = (filled.kthvalue(rank, 0).values for rank in (tail + 1, len(x) - tail))
    room = torch.where(high > low, 2 * (high - low), torch.inf)
    return low - room, high + room


class Scale(nn.Module):
    """Maps inputs (rows, *shape) to a network's scale. A missing value becomes the mean."""

    offset: Tensor
    spread: Tensor
    mean: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("offset", torch.zeros(*shape))
        self.register_buffer("spread", torch.ones(*shape))
        self.register_buffer("mean", torch.zeros(*shape))

    def fit_range(self, rows: Rows) -> None:
        """Map the smallest value anywhere to 0 and the largest to 1, as suits pixels."""
        low, high = self._survey(rows.batches())
        self.offset.fill_(low.min())
        self.spread.fill_(high.max() - low.min() if high.max() > low.min() else 1)

    def fit_standard(self, rows: Rows) -> Tensor:
        """Give each feature zero mean and unit variance, as suits the columns of a table.

        Wild values count for neither. Returns which features vary; the others keep a spread of 1.
        """
        count = min(_MOST_ROWS, max(64, _MOST_VALUES // math.prod(rows.shape)))
        least, most = plausible_range(rows.tensor(rows.spaced(count)))

        def batches() -> Iterable[Tensor]:
            return (x.where((least <= x) & (x <= most), torch.nan) for x in rows.batches())

        low, high = self._survey(batches())
        squares = sum((x.double() - self.mean).square().nansum(0) for x in batches())
        self.offset.copy_(self.mean)
        self.spread.copy_(torch.where(high > low, (squares / self._count).sqrt(), 1))
        return high > low

    def _survey(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Set the mean, and give each feature's least and greatest value."""
        sums = torch.zeros_like(self.mean, dtype=torch.float64)
        self._count = torch.zeros_like(sums)
        low, high = torch.full_like(self.mean, torch.inf), torch.full_like(self.mean, -torch.inf)
        for x in batches:
            sums += x.nansum(0, dtype=torch.float64)
            self._count += len(x) - x.isnan().sum(0)
            low = low.minimum(x.nan_to_num(torch.inf).amin(0))
            high = high.maximum(x.nan_to_num(-torch.inf).amax(0))
        self.mean.copy_(sums / self._count.clamp(min=1))
        return low, high

    def forward(self, x: Tensor) -> Tensor:
        return (torch.where(x.isnan(), self.mean, x) - self.offset) / self.spread

    def inverse(self, x: Tensor) -> Tensor:
        """Back to the user's units."""
        return x * self.spread + self.offset
