"""Turns whatever a split is given as (a path, a named data set, arrays) into `Rows`."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from lrframe import registry
from lrframe.data import labels
from lrframe.data.layout import conform
from lrframe.data.options import ReadOptions, as_list
from lrframe.data.readers.objects import as_array, read_dataset
from lrframe.data.rows import Rows
from lrframe.data.spec import DataSpec
from lrframe.data.spelling import fold
from lrframe.errors import MissingLabel, UserError, listing

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    Source = str | os.PathLike[str] | ArrayLike | Tensor | Dataset[Any] | tuple[Any, Any] | Rows
else:
    Source = str  # all that the command line can give, and so all that its parser need know


def locate(text: str) -> tuple[Path | str, str]:
    """Split `place` or `place:part` into a path or a data set's name, and the part."""
    path = Path(text).expanduser()
    if text and path.exists():
        return path, ""
    name, _, part = text.partition(":")
    if name in registry.names("datasets"):
        return name, part
    place, _, part = text.rpartition(":")
    if place and Path(place).expanduser().is_file():
        return Path(place).expanduser(), part
    raise UserError(
        f"no such file or folder: {text}. Nor is it a named data set "
        f"({', '.join(registry.names('datasets'))})."
    )


def absolute(text: str) -> str:
    """The same source, named so that it is found from any directory."""
    place, part = locate(text)
    if isinstance(place, str):
        return text
    return f"{place.absolute()}:{part}" if part else str(place.absolute())


def read(source: Source, options: ReadOptions | None = None) -> Rows:
    """Read a path, a named data set, a DataFrame, a Dataset, an array `x` or a pair `(x, y)`."""
    options = options or ReadOptions()
    rows = _open(source, options)
    if not rows.x.shape or 0 in rows.x.shape:
        raise UserError(f"{rows.origin} holds no data (its shape is {rows.x.shape}).")
    if isinstance(rows.x, np.ndarray):
        rows = _shaped(rows, rows.x, options)
    if rows.y is not None:
        y = labels.tidy(rows.y)
        if y.shape[:1] != (len(rows),):
            raise UserError(f"{rows.origin} has {len(rows)} rows but labels of shape {y.shape}.")
        rows = replace(rows, y=y)
    return rows


def read_unlabeled(source: Source, options: ReadOptions) -> Rows:
    """Read rows that may or may not have the label named in `options`."""
    try:
        return read(source, options)
    except MissingLabel:
        rows = read(source, replace(options, label=None))
        if set(map(fold, as_list(options.label))) & set(map(fold, rows.columns)):
            raise  # it has some of the labels, which would pass for inputs
        return rows


def expecting(options: ReadOptions, known: Rows | DataSpec) -> ReadOptions:
    """`options` for reading more rows like the `known` ones."""
    if folded := known.info.get("folded_columns"):
        options = replace(options, features=list(folded))
    if (known.columns or folded) and options.header is None:
        # Even a first line of numbers is then a header, for its names will be checked.
        return replace(options, header=True)
    if len(known.shape) > 1:
        return replace(
            options, reader_options={**(options.reader_options or {}), "like": known.shape}
        )
    return options


def read_like(source: Source, options: ReadOptions, spec: DataSpec, labeled: bool) -> Rows:
    """Read rows for a model that knows its data, with labels only if they are `labeled`."""
    options = expecting(options, spec)
    if spec.columns:
        label = options.label if labeled else None
        options = replace(
            options, label=label, features=list(spec.columns), categorical=list(spec.categories)
        )
    rows = conform((read if labeled else read_unlabeled)(source, options), spec)
    return replace(rows, y=labels.encode(rows, spec) if labeled else None)


def _open(source: Source, options: ReadOptions) -> Rows:
    if isinstance(source, Rows):
        return source
    if isinstance(source, tuple):
        if len(source) != 2:
            raise UserError(f"a split is x or a pair (x, y), not {len(source)} things.")
        return replace(_open(source[0], options), y=as_array(source[1]), label_names=())
    if isinstance(source, str | os.PathLike):
        return replace(_open_text(os.fspath(source), options), origin=os.fspath(source))
    if isinstance(source, Dataset):
        return read_dataset(source)
    if hasattr(source, "columns"):
        from lrframe.data.readers.columnar import read_frame

        return read_frame(source, options)
    return Rows(as_array(source))


def _open_text(text: str, options: ReadOptions) -> Rows:
    place, part = locate(text)
    if isinstance(place, str):
        return cast(Rows, registry.load("datasets", place)(part, options))
    if part:
        options = replace(options, part=part)
    name = options.reader or ("images" if place.is_dir() else place.suffix[1:].lower())
    if not options.reader and name not in registry.names("readers"):
        raise UserError(
            f"{text}: no reader for this kind of file. Convert it, or name one with "
            f"--data.reader: {listing(registry.names('readers'), 40)}."
        )
    return cast(Rows, registry.load("readers", name)(place, options))


def _shaped(rows: Rows, x: np.ndarray, options: ReadOptions) -> Rows:
    if x.dtype.kind not in "biuf":
        raise UserError(f"{rows.origin} holds values of type {x.dtype}, not real numbers.")
    x = x[:, None] if x.ndim == 1 else x
    shape = tuple(options.shape or x.shape[1:])
    if shape == x.shape[1:]:
        return replace(rows, x=x)
    if x.ndim != 2 or x.shape[1] != math.prod(shape) or rows.categories:
        raise UserError(
            f"{rows.origin} has rows of shape {x.shape[1:]}, which do not fold into "
            f"--data.shape {list(shape)}."
        )
    info = {**rows.info, "folded_columns": list(rows.columns)} if rows.columns else rows.info
    return replace(rows, x=x.reshape((len(x), *shape), order=options.order), columns=(), info=info)
