"""Files of arrays: NumPy, MATLAB and HDF5. Nothing in them is ever unpickled."""

import math
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from lrframe.data import limits
from lrframe.data.options import ReadOptions, as_list
from lrframe.data.rows import Rows
from lrframe.data.store import BLOCK_BYTES, is_small, store
from lrframe.errors import MissingLabel, UserError, listing, reading, unknown


def read_npy(path: Path, options: ReadOptions) -> Rows:
    """One array of inputs, mapped and not loaded."""
    with reading(path):
        x = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    if options.label:
        raise MissingLabel(f"{path} holds one array, and so no label {options.label!r}.")
    return Rows(x)


def read_npz(path: Path, options: ReadOptions) -> Rows:
    with reading(path, BadZipFile, zlib.error), ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        return choose(names, lambda name: _unpack(archive, f"{name}.npy"), path, options)


def _unpack(archive: ZipFile, name: str) -> np.ndarray:
    size = archive.getinfo(name).file_size
    limits.require_unpacked(archive.filename, size)
    with archive.open(name) as member:
        short = np.lib.format.read_magic(member) == (1, 0)
        header = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
        shape, fortran, dtype = header[not short](member)
        if dtype.hasobject:
            raise ValueError(f"{name} holds Python objects. Save it as numbers or `astype(str)`")
        if math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"{name} is cut short")
        if is_small(size):
            member.seek(0)
            return np.lib.format.read_array(member)
        pieces = iter(lambda: member.read(BLOCK_BYTES), b"")
        data = store(np.frombuffer(piece, np.uint8) for piece in pieces)
        return np.ndarray(shape, dtype, data, order="F" if fortran else "C")


def read_mat(path: Path, options: ReadOptions) -> Rows:
    """Variables by name, and fields of a struct as `struct.field`."""
    from scipy.io import loadmat, matlab, whosmat

    with reading(path, matlab.MatReadError, zlib.error, IndexError, TypeError):
        if matlab.matfile_version(path)[0] == 2:  # version 7.3
            from lrframe.data.readers import hdf5

            rows = hdf5.read(path, options)
        else:
            size = sum(8 * math.prod(shape) for _, shape, _ in whosmat(path))
            limits.require_unpacked(path, size, limits.MATLAB_BYTES)
            variables = {k: v for k, v in loadmat(path).items() if not k.startswith("__")}
            arrays = dict(_fields(variables))
            rows = choose(arrays, arrays.__getitem__, path, options)
    # MATLAB has no vectors, only 1 x n and n x 1 matrices.
    if rows.y is not None and rows.y.shape == (1, len(rows)):
        return replace(rows, y=rows.y[0])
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


def choose(
    names: Collection[str], load: Callable[[str], np.ndarray], path: Path, options: ReadOptions
) -> Rows:
    """The inputs and labels among a file's arrays. Only those are loaded."""
    features, labels = options.features, as_list(options.label)
    if options.part:
        features, *labels = options.part.split(",")
    labels = labels or [name for name in names if name == "y" != features]
    others = [name for name in names if name not in labels]
    if isinstance(features, str):
        if features not in names:
            raise unknown("array", features, names, str(path))
    elif "x" in names or len(others) == 1:
        features = "x" if "x" in names else others[0]
    else:
        raise UserError(
            f"{path} has no array 'x'. It holds {listing(names)}: name the inputs with "
            f"--data.features and the labels with --data.label, or write {path}:INPUTS,LABELS."
        )
    for name in labels:
        if name not in names:
            raise MissingLabel(unknown("label array", name, names, str(path)))
    y = [np.array(load(name)) for name in labels]
    return Rows(load(features), np.column_stack(y) if len(y) > 1 else next(iter(y), None))
