"""HDF5 files, which MATLAB's are from version 7.3."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lrframe.data import limits
from lrframe.data.options import ReadOptions
from lrframe.data.readers.arrays import choose
from lrframe.data.rows import Rows
from lrframe.data.store import cuts, is_small, store
from lrframe.errors import UserError, reading


def read(path: Path, options: ReadOptions) -> Rows:
    """Data sets by their path, `group/name`, or in a MATLAB file `struct.field`."""
    found: dict[str, h5py.Dataset] = {}

    def note(name: str, item: Any) -> None:
        # MATLAB keeps the contents of cells under #refs#.
        if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
            found[name.replace("/", ".") if path.suffix.lower() == ".mat" else name] = item

    with reading(path), h5py.File(path, "r") as file:
        file.visititems(note)  # follows no link to another file
        return choose(found, lambda name: _load(found[name], f"{path}: {name!r}"), path, options)


def _load(data: h5py.Dataset, where: str) -> np.ndarray:
    if data.external or data.is_virtual:
        raise UserError(f"{where} is kept in other files. Give the file that holds its values.")
    limits.require_unpacked(where, data.nbytes)
    if h5py.check_string_dtype(data.dtype):
        return np.asarray(data.asstr("utf-8")[()], str)
    kind = data.attrs.get("MATLAB_class")
    if kind in (b"char", b"cell"):
        return _matlab_text(data, where)
    if data.dtype.kind not in "biuf" or (kind and kind.decode() not in _MATLAB_NUMBERS):
        raise UserError(f"{where} is not an array of real numbers or of text.")
    if is_small(data.nbytes):
        array: np.ndarray = data[()]
    else:  # copied in order, since rows drawn at random from compressed chunks come very slowly
        array = store(data[cut] for cut in cuts(len(data), data.nbytes // len(data)))
    return array if kind is None else array.T  # MATLAB writes its axes in reverse


_MATLAB_NUMBERS = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _matlab_text(data: h5py.Dataset, where: str) -> np.ndarray:
    """The rows of a character matrix, or the texts in a cell array."""
    if data.attrs.get("MATLAB_empty"):
        return np.array([""])
    if data.attrs["MATLAB_class"] == b"char":
        return np.array(
            [row.astype("<u2").tobytes().decode("utf-16").strip() for row in data[()].T]
        )
    cells = [data.file[reference] for reference in data[()].flat]
    if any(cell.attrs.get("MATLAB_class") != b"char" for cell in cells):
        raise UserError(f"{where} is a cell array of something other than text.")
    return np.array([_load(cell, where)[0] for cell in cells]).reshape(data.shape).T
