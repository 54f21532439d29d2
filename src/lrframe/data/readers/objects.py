"""Splits given in Python: arrays, tensors and torch Datasets."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from lrframe.data.rows import Rows
from lrframe.data.store import store
from lrframe.errors import UserError


def as_array(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if hasattr(values, "toarray"):  # a sparse matrix, as scikit-learn's encoders give
        values = values.toarray()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise UserError(f"the rows do not form an array: {error}") from error


def read_dataset(dataset: Dataset[Any]) -> Rows:
    """Items `x`, `(x, y)` or `{"x": ..., "y": ...}`, each fetched once.

    A random transform is therefore drawn once, which keeps a resumed run exact.
    """
    origin = f"the {type(dataset).__name__}"
    items: Any = dataset
    if not isinstance(dataset, IterableDataset):
        items = (dataset[index] for index in range(len(items)))
    y: list[np.ndarray] = []
    x = store(_inputs(items, y, origin))
    return Rows(x, as_array(y) if y else None, origin)


def _inputs(items: Iterable[Any], y: list[np.ndarray], origin: str) -> Iterator[np.ndarray]:
    """Each item's input as a block of one row. Its label is added to `y`."""
    first = None
    for index, item in enumerate(items):
        if isinstance(item, Mapping):
            if "x" not in item:
                raise UserError(f"{origin} gives dicts with no key 'x', only {list(item)}.")
            item = tuple(item[key] for key in "xy" if key in item)
        x, *rest = item if isinstance(item, tuple) else (item,)
        y += map(as_array, rest[:1])
        row = np.array(as_array(x))[None]  # a copy, since a data set may reuse its buffer
        first = row if first is None else first
        if (row.shape, row.dtype) != (first.shape, first.dtype):
            raise UserError(
                f"{origin}: item {index} is {row.dtype} of shape {row.shape[1:]}, but the first "
                f"is {first.dtype} of shape {first.shape[1:]}."
            )
        yield row
