"""Input scaling that is fitted on training rows and saved with the model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lrframe.data.rows import Rows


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
        low, high = self._survey(rows)
        self.offset.fill_(low.min())
        self.spread.fill_(high.max() - low.min() if high.max() > low.min() else 1)

    def fit_standard(self, rows: Rows) -> Tensor:
        """Give each feature zero mean and unit variance, as suits the columns of a table.

        Returns which features vary. The others keep a spread of 1.
        """
        low, high = self._survey(rows)
        squares = sum((x.double() - self.mean).square().nansum(0) for x in rows.batches())
        self.offset.copy_(self.mean)
        self.spread.copy_(torch.where(high > low, (squares / self._count).sqrt(), 1))
        return high > low

    def _survey(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """Set the mean, and give each feature's least and greatest value."""
        sums = torch.zeros_like(self.mean, dtype=torch.float64)
        self._count = torch.zeros_like(sums)
        low, high = torch.full_like(self.mean, torch.inf), torch.full_like(self.mean, -torch.inf)
        for x in rows.batches():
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
