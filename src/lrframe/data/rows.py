"""`Rows`: one split, as a reader gives it."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from lrframe.data.spec import DataSpec
from lrframe.errors import UserError

# Given where to write, the input rows and the model's spec: a context that takes batches of
# named outputs in order.
Writer = Callable[
    [Path, "Rows", DataSpec], AbstractContextManager[Callable[[dict[str, np.ndarray]], None]]
]

_BATCH_VALUES = 2**21
_BATCH_ROWS = 1024
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Array(Protocol):
    """A numpy array, or anything that fetches rows on demand by an array of row numbers."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: np.ndarray, /) -> np.ndarray: ...


def spaced(rows: int, most: int) -> np.ndarray:
    """At most `most` of the numbers of `rows` rows, evenly spread and in order."""
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(int)


def take(array: Array, index: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array[index], dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Rows:
    """Inputs, perhaps with labels.

    Args:
        x: Inputs (rows, ...) in the user's units. NaN is a missing value.
        y: Labels (rows,) or (rows, outputs). NaN or an empty string is a blank.
        origin: Where the rows came from, for messages.
        columns: A table's name for each column of `x`.
        categories: For each categorical column, the text that its codes in `x` stand for.
        label_names: A table's name for each column of `y`.
        carried: Text or numbers (rows,) to copy to the output, such as ids and file names.
        extras: Further arrays (rows, ...) that join `x` in training batches, such as `clean`.
        writer: Writes outputs to a folder in the source's own form, such as frames or sound.
        digest: Identifies the contents of an `x` that is read on demand, so that it need not be.
        info: Plain facts about the source for its writer and for methods, such as a sample rate.
        resized: If images were resized without being asked for, which file differed and how.
    """

    x: Array
    y: np.ndarray | None = None
    origin: str = "the array"
    columns: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    label_names: tuple[str, ...] = ()
    carried: Mapping[str, np.ndarray] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    writer: Writer | None = None
    digest: str | None = None
    info: Mapping[str, Any] = field(default_factory=dict)
    resized: str = ""

    def __len__(self) -> int:
        return self.x.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return tuple(self.x.shape[1:])

    def tensor(self, index: np.ndarray | None = None) -> Tensor:
        """A float32 copy of the rows at `index`, or of all rows."""
        return take(self.x, np.arange(len(self)) if index is None else index)

    def spaced(self, most: int) -> np.ndarray:
        return spaced(len(self), most)

    @property
    def batch_size(self) -> int:
        """How many rows make a batch of a modest size in memory."""
        return max(1, min(_BATCH_ROWS, _BATCH_VALUES // math.prod(self.shape)))

    def stretches(self) -> list[range]:
        """All row numbers in order, cut into such batches."""
        size = self.batch_size
        return [range(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def batches(self, index: np.ndarray | None = None) -> Iterator[Tensor]:
        """The rows at `index`, or all rows in order, a batch at a time."""
        index, size = np.arange(len(self)) if index is None else index, self.batch_size
        return (self.tensor(index[start : start + size]) for start in range(0, len(index), size))

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the inputs, the labels or their names do."""
        names = (self.x.shape, self.columns, dict(self.categories), self.label_names, self.digest)
        digest = hashlib.sha256(repr(names).encode())
        if self.digest is None:
            for rows in self.stretches():
                digest.update(np.ascontiguousarray(self.x[np.arange(rows.start, rows.stop)]).data)
        if self.y is not None:
            digest.update(self.y.tobytes())
        return digest.hexdigest()[:32]

    def require_finite(self, allow_missing: bool) -> None:
        if not isinstance(self.x, np.ndarray) or self.x.dtype.kind != "f":
            return
        for rows in self.stretches():
            values = self.x[rows.start : rows.stop].reshape(len(rows), -1)
            size = np.abs(values, dtype=np.result_type(values, np.float32))
            bad = size > _FLOAT32_MAX if allow_missing else ~(size <= _FLOAT32_MAX)
            if bad.any():
                row, column = np.argwhere(bad)[0]
                place = (
                    f"column {self.columns[column]!r}" if self.columns else f"value {column + 1}"
                )
                problem = (
                    "is missing (NaN), which this method cannot take"
                    if np.isnan(values[row, column])
                    else f"is {values[row, column]}, which is infinite in 32-bit floats"
                )
                raise UserError(
                    f"{self.origin}: row {rows[row] + 1}, {place} {problem}. Fix or remove it."
                )


class Joined:
    """Several arrays read as one, end to end, without copying them."""

    def __init__(self, parts: Sequence[Array]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self.starts[-1]), *parts[0].shape[1:])

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        rows = np.empty((len(index), *self.shape[1:]), np.float32)
        for part, start, stop in zip(self.parts, self.starts, self.starts[1:], strict=False):
            inside = (start <= index) & (index < stop)
            if inside.any():
                rows[inside] = part[index[inside] - start]
        return rows
