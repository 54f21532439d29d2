"""NumPy and MATLAB files. Nothing in them is ever unpickled."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from lrframe.data.options import ReadOptions, as_list
from lrframe.data.rows import Rows
from lrframe.errors import MissingLabel, UserError, listing, unknown


def read_npy(path: Path, options: ReadOptions) -> Rows:
    """One array of inputs, mapped and not loaded."""
    with _reading(path):
        x = np.lib.format.open_memmap(path, mode="r")
    if options.label:
        raise MissingLabel(f"{path} holds one array, and so no label {options.label!r}.")
    return Rows(x)


def read_npz(path: Path, options: ReadOptions) -> Rows:
    with _reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return _choose(arrays, path, options)


def read_mat(path: Path, options: ReadOptions) -> Rows:
    """Variables by name, and fields of a struct as `struct.field`."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with _reading(path, MatReadError, NotImplementedError, IndexError, TypeError):
        variables = loadmat(path)
    arrays = dict(_fields({k: v for k, v in variables.items() if not k.startswith("__")}))
    rows = _choose(arrays, path, options)
    # MATLAB has no vectors, only 1 x n and n x 1 matrices.
    if rows.y is not None and rows.y.shape == (1, len(rows)):
        return Rows(rows.x, rows.y[0])
    return rows


def _fields(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if hasattr(value, "toarray"):
            yield prefix + name, value.toarray()
        elif value.dtype.names and value.size == 1:
            fields = {field: value.flat[0][field] for field in value.dtype.names}
            yield from _fields(fields, f"{prefix}{name}.")
        elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
            cells = [str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat]
            yield prefix + name, np.array(cells).reshape(value.shape)
        else:
            yield prefix + name, value


def _choose(arrays: Mapping[str, np.ndarray], path: Path, options: ReadOptions) -> Rows:
    names = list(arrays)
    labels = as_list(options.label) or [name for name in names if name == "y"]
    others = [name for name in names if name not in labels]
    if isinstance(options.features, str):
        x = options.features
        if x not in names:
            raise unknown("array", x, names, str(path))
    elif "x" in names or len(others) == 1:
        x = "x" if "x" in names else others[0]
    else:
        raise UserError(
            f"{path} has no array 'x'. It holds {listing(names)}: name the inputs with "
            f"--data.features and the labels with --data.label, or write {path}:INPUTS,LABELS."
        )
    for name in labels:
        if name not in names:
            raise MissingLabel(unknown("label array", name, names, str(path)))
    y = [arrays[name] for name in labels]
    return Rows(arrays[x], np.column_stack(y) if len(y) > 1 else next(iter(y), None))


@contextmanager
def _reading(path: Path, *failures: type[Exception]) -> Iterator[None]:
    failures += (ValueError, OSError, EOFError, BadZipFile, zlib.error)
    try:
        yield
    except UserError:
        raise
    except failures as error:
        raise UserError(f"{path} cannot be read as a {path.suffix} file: {error}") from error
