"""Room for inputs that may be larger than memory."""

import math
import tempfile
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

IN_MEMORY_BYTES = 2**27
BLOCK_BYTES = 2**23


def is_small(size: int) -> bool:
    """Whether so many bytes may simply be loaded."""
    return size <= IN_MEMORY_BYTES


def store(blocks: Iterable[np.ndarray], dtype: DTypeLike | None = None) -> np.ndarray:
    """Blocks of rows as one array: in memory if it is small, else mapped from a temporary file."""
    blocks = iter(blocks)
    first = next(blocks, None)
    if first is None:
        return np.empty(0)
    dtype = np.dtype(dtype or first.dtype)
    row_bytes = dtype.itemsize * math.prod(first.shape[1:])
    # Pages that are never written take no memory, and filling them saves joining the blocks.
    room = np.empty((IN_MEMORY_BYTES // max(row_bytes, 1), *first.shape[1:]), dtype)
    rows = 0
    for block in chain([first], blocks):
        if rows + len(block) > len(room):
            return _mapped(chain([room[:rows], block], blocks), dtype)
        room[rows : rows + len(block)] = block
        rows += len(block)
    room.resize((rows, *room.shape[1:]), refcheck=False)
    return room


def _mapped(blocks: Iterable[np.ndarray], dtype: np.dtype) -> np.ndarray:
    rows = 0
    # The file has no name, so it goes when the array does, however the process ends.
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)
            rows += len(block)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r", shape=(rows, *block.shape[1:])))


def cuts(rows: int, row_bytes: int) -> list[slice]:
    """`rows` rows cut into blocks of a modest size. There is always one."""
    size = max(1, BLOCK_BYTES // max(row_bytes, 1))
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]
