"""What the cells of one table column mean: numbers, categories, labels or ids."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrframe.data.spelling import fold, group
from lrframe.errors import UserError

MISSING = ("", "NA", "N/A", "n/a", "NaN", "null", "NULL", "#N/A")
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
# Numbers with separators, units or signs that a cell must not be guessed from.
_NUMBER_LIKE = r"^[(\-+−$€£ ]*\d[\d.,' \x{a0}\x{202f}]*(e[+-]?\d+)?[ \x{a0}]?[%$€£)\-]?$"  # noqa: RUF001
_WITH_UNIT = r"^[+-]?\d+[.,]?\d* ?([\pL°][\pL/]{0,5})$"
_TIME = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d)"
_ERROR = r"^#(div/0!|name\?|null!|num!|ref!|value!|spill!|calc!)$"
_ENOUGH_ROWS = 20  # to tell an id from a measurement by its values


def is_number(text: str) -> bool:
    return re.match(_NUMBER, text.strip(), re.IGNORECASE) is not None


def is_numeric(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))


def text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()).fill_null("")


def as_given(column: pa.ChunkedArray) -> np.ndarray:
    """A column to copy to the output: typed numbers as they are, anything else as text."""
    whole = is_numeric(column) and not column.null_count
    return np.asarray((column if whole else text(column)).to_numpy())


def tidy(column: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    """Numbers as they are. Anything else as text without its outer spaces, null for a blank."""
    if is_numeric(column):
        return column
    try:
        trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except pa.ArrowException as error:
        raise UserError(
            f"{where} holds {column.type}, not one number or text a row. Spread it over "
            "columns of its own, or remove it."
        ) from error
    blank = pc.equal(trimmed, "")
    return pc.if_else(blank, None, trimmed) if pc.any(blank).as_py() else trimmed


def _matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text(column), pattern, ignore_case=True).to_numpy())


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.filter(~_matches(column, f"^({'|'.join(MISSING)})$"))


def _with_points(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    if decimal == ".":
        return column
    # Beside decimal commas a point groups thousands: spoil it, so that it is refused.
    return pc.replace_substring(pc.replace_substring(column, ".", "'"), ",", ".")


def numbers(column: pa.ChunkedArray, decimal: str, where: str, above: int = 0) -> np.ndarray:
    """The column as numbers, NaN where missing. `above` counts the rows of earlier blocks."""
    cells = column if is_numeric(column) else _with_points(column, decimal)
    with suppress(pa.ArrowInvalid):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
    number = _matches(cells, _NUMBER)
    bad = ~number & ~_matches(cells, f"^({'|'.join(MISSING)})$")
    if not bad.any():
        return np.asarray(pc.if_else(number, cells, None).cast(pa.float64()).to_numpy())
    row = int(np.argmax(bad))
    cell = column[row].as_py()
    remedy = (
        "For decimal commas, pass --data.decimal ','; remove any thousands separators."
        if "," in cell and decimal == "."
        else "Fix or blank the cell, or name the column in --data.categorical or --data.carry."
    )
    raise UserError(f"{where} holds numbers, but row {above + row + 1} is {cell[:60]!r}. {remedy}")


def is_wordy(column: pa.ChunkedArray, decimal: str) -> bool:
    """Whether a column holds words or times, and nothing that was meant as a number."""
    if is_numeric(column):
        return False
    distinct = pa.chunked_array([column.unique()])
    if _matches(_with_points(distinct, decimal), _NUMBER).any():
        return False
    if not len(filled := _filled(distinct)):
        return False
    if len(filled) > 1 and _matches(filled, _WITH_UNIT).all():
        units = pc.replace_substring_regex(filled, _WITH_UNIT, r"\1")
        if len(units.unique()) == 1:
            return False
    return bool(_matches(distinct, _TIME).any() or not _matches(distinct, _NUMBER_LIKE).any())


def categories(column: pa.ChunkedArray, where: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """A code for each row, NaN where blank, and the categories that the codes stand for."""
    encoded = text(column).combine_chunks().dictionary_encode()
    written = encoded.dictionary.to_pylist()
    group(written, fold, f"{where}: the categories")
    spellings = [re.sub(r"^(-?\d+)\.0+$", r"\1", fold(cell)) for cell in written]
    found = tuple(sorted(set(spellings) - {""}))
    for category in found:
        if re.match(_ERROR, category):
            row = int(np.argmax(_matches(column, _ERROR)))
            raise UserError(
                f"{where} has the spreadsheet error {column[row].as_py()!r} in row {row + 1}. "
                "Fix or blank the cell."
            )
    code = {category: float(index) for index, category in enumerate(found)}
    return np.array([code.get(s, np.nan) for s in spellings])[encoded.indices.to_numpy()], found


def label(column: pa.ChunkedArray, decimal: str) -> np.ndarray:
    encoded = text(column).combine_chunks().dictionary_encode()
    spelt = pa.chunked_array([encoded.dictionary])
    if decimal == "," and not is_numeric(column):
        pointed = _with_points(spelt, decimal)
        numeric = _matches(pointed, _NUMBER) | _matches(spelt, _NUMBER)
        spelt = pc.if_else(numeric, pointed, spelt)
    return np.asarray(spelt.to_numpy().astype(str)[encoded.indices.to_numpy()])


def begins_as_measurement(first: Iterable[object], decimal: str, declared: bool) -> bool:
    """Whether its first cells show a column to be numbers that cannot be ids."""
    seen = set()
    for cell in first:
        if is_number(spelt := str(cell).replace(decimal, ".")):
            number = float(spelt)
            if declared or not number.is_integer() or number in seen:
                return True
            seen.add(number)
    return False


def counts_rows(values: np.ndarray) -> bool:
    """Whether whole numbers only ever rise, or are a shuffled count."""
    if len(values) < _ENOUGH_ROWS or not np.array_equal(values, np.round(values)):
        return False
    if (np.diff(values) > 0).all():
        return True
    return bool(np.ptp(values) + 1 == len(values) == len(np.unique(values)))


def names_rows(column: pa.ChunkedArray) -> bool:
    """Whether text is times, or too varied to be categories."""
    filled, distinct = len(column) - column.null_count, column.drop_null().unique()
    varied = filled >= _ENOUGH_ROWS and len(distinct) > 0.8 * filled
    return varied or bool(_matches(_filled(pa.chunked_array([distinct])), _TIME).all())
