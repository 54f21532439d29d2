"""Room for inputs that may be larger than memory."""

import tempfile
from collections.abc import Iterable
from itertools import chain

import numpy as np

IN_MEMORY_BYTES = 2**27
BLOCK_BYTES = 2**23


def store(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Blocks of rows as one array: in memory if it is small, else mapped from a temporary file."""
    blocks = iter(blocks)
    held: list[np.ndarray] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += block.nbytes
        if size > IN_MEMORY_BYTES:
            break
    else:
        return np.ascontiguousarray(np.concatenate(held)) if held else np.empty(0)
    rows = 0
    # The file has no name, so it goes when the array does, however the process ends.
    with tempfile.TemporaryFile() as file:
        for block in chain(held, blocks):
            file.write(np.ascontiguousarray(block).data)
            rows += len(block)
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "r", shape=(rows, *block.shape[1:])))


def cuts(rows: int, row_bytes: int) -> list[slice]:
    """`rows` rows cut into blocks of a modest size. There is always one."""
    size = max(1, BLOCK_BYTES // max(row_bytes, 1))
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]
