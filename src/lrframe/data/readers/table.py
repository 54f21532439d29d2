"""What a table's cells mean: which columns are inputs, labels or ids, and of what type."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrframe.data.options import ReadOptions, as_list, fold
from lrframe.data.rows import Rows
from lrframe.errors import MissingLabel, UserError, listing, unknown

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MISSING = r"^(|na|n/a|nan|null|#n/a)$"
# Numbers with separators, units or signs that a cell must not be guessed from.
_NUMBER_LIKE = r"^[(\-+−$€£ ]*\d[\d.,' \x{a0}\x{202f}]*(e[+-]?\d+)?[ \x{a0}]?[%$€£)\-]?$"  # noqa: RUF001
_TIME = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d)"
_ID_NAME = re.compile(r"|id|index|unnamed: \d+|.*[ _.-]id|date|time|datetime|timestamp")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?")
_ENOUGH_ROWS = 20  # to tell an id from a measurement by its values
_MOST_CATEGORIES = 1000


@dataclass(frozen=True)
class Roles:
    """Column names, and the positions of those with a stated role."""

    names: list[str]
    labels: list[int]
    features: list[int]
    categorical: set[int]
    declared: bool  # the user listed the features, so none is taken for an id


def is_number(text: str) -> bool:
    return re.match(_NUMBER, text.strip(), re.IGNORECASE) is not None


def read_frame(frame: Any, options: ReadOptions) -> Rows:
    """A pandas DataFrame."""
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise UserError(f"the DataFrame cannot be read: {error}") from error
    origin = "the DataFrame"
    return to_rows(table, column_roles(table.column_names, options, origin), options, origin)


def column_roles(header: list[str], options: ReadOptions, origin: str) -> Roles:
    names = [" ".join(name.split()) for name in header]
    if twice := [name for name, n in Counter(map(fold, names)).items() if name and n > 1]:
        raise UserError(f"{origin} has more than one column named {listing(twice)}. Rename them.")
    position = {fold(name): index for index, name in enumerate(names)}

    def find(wanted: str | list[str] | None, kind: str, error: type[UserError]) -> list[int]:
        if lacking := [name for name in as_list(wanted) if fold(name) not in position]:
            more = f" Also absent: {listing(lacking[1:])}." if lacking[1:] else ""
            if any(map(is_number, names)):
                more += " If the file has no header, pass --data.header false."
            raise error(f"{unknown(kind, lacking[0], names, origin)}{more}")
        return [position[fold(name)] for name in as_list(wanted)]

    labels = find(options.label, "label column", MissingLabel)
    features = find(options.features, "column", UserError)
    if both := set(labels) & set(features):
        raise UserError(f"{listing(names[i] for i in both)} cannot be both a label and a feature.")
    if not features:
        left_out = {*labels, *find(options.carry, "column", UserError)}
        features = [index for index in range(len(names)) if index not in left_out]
    categorical = set(find(options.categorical, "column", UserError))
    return Roles(names, labels, features, categorical, bool(options.features))


def to_rows(table: pa.Table, roles: Roles, options: ReadOptions, origin: str) -> Rows:
    columns = _without_blank_rows([_tidy(column) for column in table.columns])
    if not len(columns[0]):
        raise UserError(f"{origin} holds no data.")
    _require_sound_end(columns, origin)
    inputs: dict[int, np.ndarray] = {}
    categories: dict[str, tuple[str, ...]] = {}
    for index in roles.features:
        name, column = roles.names[index], columns[index]
        guess = not roles.declared and index not in roles.categorical
        if guess and _ID_NAME.fullmatch(fold(name)):
            continue
        where = f"{origin}: column {name!r}"
        numbers = None if index in roles.categorical else _numbers(column, options.decimal, where)
        if numbers is not None:
            if not (guess and _counts_rows(numbers)):
                inputs[index] = numbers
            continue
        codes, found = _categories(column)
        if guess and _names_rows(column, len(found)):
            continue
        if len(found) > _MOST_CATEGORIES:
            raise UserError(
                f"{where} has {len(found)} categories; the limit is {_MOST_CATEGORIES}. "
                "Leave it out with --data.carry."
            )
        inputs[index], categories[name] = codes, found
    if not inputs:
        raise UserError(
            f"{origin} has no column to learn from among {listing(roles.names)}. "
            "Check --data.delimiter, or name them with --data.features."
        )
    y = [_label(columns[index], options.decimal) for index in roles.labels]
    used = {*inputs, *roles.labels}
    return Rows(
        np.ascontiguousarray(np.stack(list(inputs.values()), dtype=np.float32).T),
        np.stack(y, axis=1) if y else None,
        origin,
        columns=tuple(roles.names[index] for index in inputs),
        categories=categories,
        label_names=tuple(roles.names[index] for index in roles.labels),
        carried={
            name or f"column{index + 1}": _text(column).to_numpy()
            for index, (name, column) in enumerate(zip(roles.names, columns, strict=True))
            if index not in used and (name or column.null_count < len(column))
        },
    )


def _is_numeric(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()).fill_null("")


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without its outer spaces, and null for a blank."""
    if _is_numeric(column):
        return column
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def _require_sound_end(columns: list[pa.ChunkedArray], origin: str) -> None:
    """Refuse two things that parse cleanly: a row of totals, and a quote that swallows the rest."""
    rows = len(columns[0])
    for column in columns:
        cell = str(column[-1].as_py())
        if _TOTAL.fullmatch(fold(cell)) and pc.index(column, cell).as_py() == rows - 1:
            raise UserError(f"{origin}: the last row, marked {cell!r}, is not a sample. Remove it.")
    if "\n" in cell:
        raise UserError(
            f"{origin}: the last cell, in row {rows}, runs over several lines. "
            "A quote there is probably never closed."
        )


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    # Spreadsheets save empty rows as bare delimiters. A DataFrame's rows are all meant.
    if any(_is_numeric(column) or not column.null_count for column in columns):
        return columns
    filled = np.any([column.is_valid().to_numpy() for column in columns], axis=0)
    return [column.filter(filled) for column in columns]


def _matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(_text(column), pattern, ignore_case=True)
    return np.asarray(found.to_numpy())


def _with_points(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    if decimal == ".":
        return column
    # Beside decimal commas a point groups thousands: spoil it, so that it is refused.
    return pc.replace_substring(pc.replace_substring(column, ".", "'"), ",", ".")


def _numbers(column: pa.ChunkedArray, decimal: str, where: str) -> np.ndarray | None:
    """The column as numbers, NaN where missing, or None if it holds no number at all."""
    cells = column if _is_numeric(column) else _with_points(column, decimal)
    with suppress(pa.ArrowInvalid):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
    number = _matches(cells, _NUMBER)
    bad = ~number & ~_matches(cells, _MISSING)
    if not bad.any():
        return np.asarray(pc.if_else(number, cells, None).cast(pa.float64()).to_numpy())
    if not number.any() and (
        _matches(column, _TIME).any() or not _matches(column, _NUMBER_LIKE).any()
    ):
        return None
    row = int(np.argmax(bad))
    cell = column[row].as_py()
    remedy = (
        "For decimal commas, pass --data.decimal ','; remove any thousands separators."
        if "," in cell and decimal == "."
        else "Fix or blank the cell, or name the column in --data.categorical or --data.carry."
    )
    raise UserError(f"{where} holds numbers, but row {row + 1} is {cell[:60]!r}. {remedy}")


def _categories(column: pa.ChunkedArray) -> tuple[np.ndarray, tuple[str, ...]]:
    """A code for each row, NaN where blank, and the categories that the codes stand for."""
    encoded = _text(column).combine_chunks().dictionary_encode()
    spellings = [re.sub(r"^(-?\d+)\.0+$", r"\1", fold(s)) for s in encoded.dictionary.to_pylist()]
    found = tuple(sorted(set(spellings) - {""}))
    code = {category: float(index) for index, category in enumerate(found)}
    return np.array([code.get(s, np.nan) for s in spellings])[encoded.indices.to_numpy()], found


def _counts_rows(numbers: np.ndarray) -> bool:
    """Whether whole numbers only ever rise, or are a shuffled count."""
    if len(numbers) < _ENOUGH_ROWS or not np.array_equal(numbers, np.round(numbers)):
        return False
    if (np.diff(numbers) > 0).all():
        return True
    return bool(np.ptp(numbers) + 1 == len(numbers) == len(np.unique(numbers)))


def _names_rows(column: pa.ChunkedArray, distinct: int) -> bool:
    """Whether text is times, or too varied to be categories."""
    filled = len(column) - column.null_count
    varied = filled >= _ENOUGH_ROWS and distinct > 0.8 * filled
    return varied or bool(_matches(column, _TIME).sum() == filled)


def _label(column: pa.ChunkedArray, decimal: str) -> np.ndarray:
    text = _text(column)
    if not _is_numeric(column):
        pointed = _with_points(text, decimal)
        text = pc.if_else(_matches(pointed, _NUMBER), pointed, text)
        if decimal == "," and (_matches(column, _NUMBER) & ~_matches(pointed, _NUMBER)).any():
            text = pointed
    return np.asarray(text.to_numpy().astype(str))
