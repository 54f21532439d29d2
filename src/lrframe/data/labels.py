"""From labels as users write them to class numbers and regression values."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from lrframe.data import limits
from lrframe.data.rows import Rows
from lrframe.data.spec import DataSpec
from lrframe.data.spelling import fold, group
from lrframe.errors import UserError, listing

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_NO_VALUE = re.compile(r"|na|n/a|nan|null|#n/a")
# In a table these may be a class or may mean "no label"; guessing wrong would go unnoticed.
_PLACEHOLDER = re.compile(r"|na|n/a|nan|null|\?|#n/a|#[a-z/0]+[!?]")


def tidy(y: np.ndarray) -> np.ndarray:
    """Labels as numbers or text. Among objects, None, NaN and pandas' NA become blanks."""
    if y.dtype.kind in "biufU":
        return y
    absent = [label is None or str(label == label) != "True" for label in y.flat]
    return np.where(absent, "", y.ravel()).astype(str).reshape(y.shape)


def has_labels(rows: Rows) -> bool:
    return rows.y is not None and not blank(rows.y).all()


def blank(y: np.ndarray) -> np.ndarray:
    return np.asarray(y == "" if y.dtype.kind == "U" else np.isnan(y))


def _labels(rows: Rows) -> np.ndarray:
    if rows.y is None or not has_labels(rows):
        raise UserError(
            f"{rows.origin} has no labels. Name a table's label column or an array with "
            "--data.label; a .npz holds them as `y`, and an image folder has a folder per class."
        )
    return rows.y


def _one_column(rows: Rows) -> np.ndarray:
    y = _labels(rows)
    if y.size != len(y):
        raise UserError(f"{rows.origin} has labels of shape {y.shape}; give one class per row.")
    return y.reshape(-1)


def _key(label: Any) -> Any:
    """What other spellings of a label have in common: 3 and "3.0", "Cat" and "cat"."""
    with suppress(ValueError):
        if np.isfinite(number := float(label)):
            return number
    return fold(label)


def find_classes(rows: Rows) -> tuple[Any, ...]:
    """The distinct labels in order, as whole numbers if that is how all are spelt."""
    y = _one_column(rows)
    distinct, counts = np.unique(y[~blank(y)], return_counts=True)
    found = distinct.tolist()
    limits.require_within(rows.origin, len(found), limits.CLASSES, "classes")
    if y.dtype.kind == "f" and all(label.is_integer() for label in found):
        return tuple(int(label) for label in found)
    if y.dtype.kind != "U":
        return tuple(found)
    if all(_WHOLE.fullmatch(label) for label in found):
        return tuple(sorted(int(label) for label in found))
    if not rows.label_names:  # only a table's cells are typed by hand
        return tuple(found)
    for label in filter(lambda label: _PLACEHOLDER.fullmatch(fold(label)), found):
        raise UserError(
            f"{rows.origin}: the label {label!r} in row {np.argmax(y == label) + 1} may mean "
            "that there is none. Leave the cell blank, or give the class another name."
        )
    commonest_first = [found[index] for index in np.argsort(-counts, kind="stable")]
    spellings = group(commonest_first, _key, f"{rows.origin}: the labels")
    return tuple(sorted(each[0] for each in spellings))


def class_numbers(rows: Rows, classes: tuple[Any, ...]) -> np.ndarray:
    """Each row's index into `classes` (rows,), or -1 where the label is blank."""
    y = _one_column(rows)
    exact = {str(label): number for number, label in enumerate(classes)}
    loose = {_key(label): number for number, label in enumerate(classes)}
    filled = ~blank(y)
    found, inverse = np.unique(y[filled], return_inverse=True)
    numbers = np.array([exact.get(str(c), loose.get(_key(c), -1)) for c in found.tolist()])
    if (numbers < 0).any():
        raise UserError(
            f"{rows.origin} has classes that no labelled training row has: "
            f"{listing(found[numbers < 0])}. The classes are {listing(classes)}."
        )
    result = np.full(len(y), -1)
    result[filled] = numbers[inverse]
    return result


def values(rows: Rows) -> np.ndarray:
    """Regression labels (rows, outputs), NaN where blank."""
    y = _labels(rows).reshape(len(rows), -1)
    if y.dtype.kind != "U":
        numbers = y.astype(np.float64)
    else:
        numbers = np.full(y.shape, np.nan)
        for (row, column), cell in np.ndenumerate(y):
            if isinstance(number := _key(cell), float):
                numbers[row, column] = number
            elif not _NO_VALUE.fullmatch(number):
                name = f" {rows.label_names[column]!r}" if rows.label_names else ""
                raise UserError(
                    f"{rows.origin}: the label{name} in row {row + 1} is {str(cell)!r}, "
                    "not a number."
                )
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32)
    if np.isinf(rounded).any():
        row = np.argwhere(np.isinf(rounded))[0, 0]
        raise UserError(f"{rows.origin}: the label in row {row + 1} is infinite.")
    span = np.fmax.reduce(numbers) - np.fmin.reduce(numbers)
    for column in np.flatnonzero(
        (span > 0) & (np.fmax.reduce(abs(rounded - numbers)) > span / 500)
    ):
        raise UserError(
            f"{rows.origin}: labels near {np.nanmean(numbers[:, column]):.7g} vary by only "
            f"{span[column]:.2g}, which 32-bit floats cannot resolve. Subtract a constant."
        )
    return rounded


def encode(rows: Rows, spec: DataSpec) -> np.ndarray:
    """Labels as a method takes them. With no classes or targets in `spec`, as group numbers."""
    if not spec.targets:
        return class_numbers(rows, spec.classes or find_classes(rows))
    y = values(rows)
    if y.shape[1] != len(spec.targets):
        raise UserError(
            f"{rows.origin} has {y.shape[1]} labels a row, but the training data has "
            f"{len(spec.targets)}: {listing(spec.targets)}."
        )
    return y
