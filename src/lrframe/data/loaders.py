"""Batches for Lightning's loops, each rank taking its shard of a global batch."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import torch

from lrframe import distributed
from lrframe.data.rows import Rows, take
from lrframe.errors import UserError

# In training, a dict for each split: `x`, `id` (row numbers), `total` (rows in the global batch),
# `y` if the method may see the labels, and the split's extras.
Batch = dict[str, Any]


def training_part(rows: Rows, index: np.ndarray) -> Batch:
    """This rank's shard of the rows at `index`."""
    if len(index) < distributed.world_size():
        raise UserError(
            f"a batch of {len(index)} rows cannot be shared among {distributed.world_size()} "
            "devices. Use fewer devices, or a larger --data.batch_size."
        )
    mine = index[distributed.shard(len(index))]
    part: Batch = {"x": rows.tensor(mine), "id": torch.tensor(mine), "total": len(index)}
    if rows.y is not None:
        part["y"] = torch.from_numpy(rows.y[mine])
    return part | {name: take(array, mine) for name, array in rows.extras.items()}


class TrainLoader:
    """The whole run as one epoch: batch `i` is `draw(i)`, starting from batch `start()`."""

    def __init__(self, draw: Callable[[int], Batch], start: Callable[[], int], length: int) -> None:
        self.draw, self.start, self.length = draw, start, length

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        for index in count(self.start()):
            yield self.draw(index)

    # The step is all the state there is; these tell Lightning that resuming is exact.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class EvaluationLoader:
    """Every row once, in order. Only the first `count` rows of a batch's `x` are real."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.stretches = rows, rows.stretches()

    def __len__(self) -> int:
        return len(self.stretches)

    def __iter__(self) -> Iterator[Batch]:
        for stretch in self.stretches:
            index = np.arange(stretch.start, stretch.stop)
            mine = index[distributed.shard(len(index))]
            # Networks cannot take an empty batch, so a rank with no row works on a spare one.
            x = self.rows.tensor(mine if len(mine) else index[:1])
            batch: Batch = {"x": x, "id": torch.from_numpy(mine), "count": len(mine)}
            if self.rows.y is not None:
                batch["all_y"] = torch.from_numpy(self.rows.y[index])
            yield batch
