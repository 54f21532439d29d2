"""Batches for Lightning's loops, each rank taking its shard of a global batch."""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lrframe import distributed
from lrframe.data.rows import Array, Rows, take
from lrframe.errors import UserError

# In training, a dict for each split: `x`, `id` (row numbers), `total` (rows in the global batch),
# `y` if the method may see the labels, and the split's extras.
Batch = dict[str, Any]


class Dealer:
    """Cuts this rank's shard of a training batch from a split.

    A split is kept whole on `device` while `room` (bytes) lasts, so that a step copies no rows.
    """

    def __init__(self, device: torch.device | str = "cpu", room: int = 0) -> None:
        self.device, self.room = device, room
        self._kept: WeakKeyDictionary[Rows, dict[str, Tensor]] = WeakKeyDictionary()

    @classmethod
    def on(cls, device: torch.device) -> "Dealer":
        """Gives data a quarter of a GPU's free memory. Elsewhere it stays where it is."""
        return cls(device, torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dealer, ()  # a spawned rank makes its own

    def __call__(self, rows: Rows, index: np.ndarray) -> Batch:
        if len(index) < distributed.world_size():
            raise UserError(
                f"a batch of {len(index)} rows cannot be shared among {distributed.world_size()} "
                "devices. Use fewer devices, or a larger --data.batch_size."
            )
        mine = index[distributed.shard(len(index))]
        ids, arrays = torch.tensor(mine), {"x": rows.x, **rows.extras}
        if rows not in self._kept:
            self._kept[rows] = self._keep(rows, arrays)
        if kept := self._kept[rows]:
            ids = ids.to(self.device, non_blocking=True)
            part: Batch = {name: values[ids] for name, values in kept.items()}
        else:
            part = {name: take(array, mine) for name, array in arrays.items()}
        if rows.y is not None:
            part["y"] = torch.from_numpy(rows.y[mine])
        return part | {"id": ids, "total": len(index)}

    def _keep(self, rows: Rows, arrays: dict[str, Array]) -> dict[str, Tensor]:
        size = sum(4 * math.prod(array.shape) for array in arrays.values())
        if size > self.room:
            return {}
        self.room -= size
        kept = {name: torch.empty(a.shape, device=self.device) for name, a in arrays.items()}
        for stretch in rows.stretches():
            for name, array in arrays.items():
                kept[name][stretch.start : stretch.stop] = take(array, np.array(stretch))
        return kept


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
