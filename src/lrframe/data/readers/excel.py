"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
import pyarrow as pa

from lrframe.data import limits
from lrframe.data.options import ReadOptions
from lrframe.data.readers.header import TITLE, column_names, column_roles
from lrframe.data.readers.table import in_blocks, to_rows
from lrframe.data.rows import Rows
from lrframe.errors import UserError, listing, reading, unknown

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+(\d+))"')


def read(path: Path, options: ReadOptions) -> Rows:
    """The sheet named by `part`, or the only visible one with anything in it."""
    with reading(path, BadZipFile, KeyError, SyntaxError):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_unpacked(path, size, limits.WORKBOOK_BYTES)
        values = _values(path, options)
    lines = [[_text(value, options.decimal) for value in row] for row in values]
    lines = [line for line in lines if any(cell.strip() for cell in line)]
    if not lines:
        raise UserError(f"{path} holds no data.")
    width = max(map(len, lines))
    limits.require_unpacked(path, width * len(lines) * 8, limits.WORKBOOK_BYTES)
    columns = [column for column in zip_longest(*lines, fillvalue="") if any(column)]
    names, has_header = column_names([column[0] for column in columns], options, str(path))
    table = pa.table([pa.array(column[has_header:], pa.string()) for column in columns], names)
    return to_rows(in_blocks(table), column_roles(names, options, str(path)))


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


def _values(path: Path, options: ReadOptions) -> list[list[Any]]:
    """The rows below `skip_rows`. Two things that would pass for blanks are refused."""
    with _sheet(path, options.part, results=False) as sheet:
        with sheet._get_source() as xml:  # openpyxl tells of merged cells only if it loads all
            for cells, last_row in _MERGED.findall(xml.read()):
                if int(last_row) > options.skip_rows:
                    raise UserError(
                        f"{path}: the cells {cells.decode()} are merged. Give each row and "
                        f"column its own value. {TITLE}"
                    )
        values = [list(row) for row in sheet.iter_rows(options.skip_rows + 1, values_only=True)]
    if any(_is_formula(value) for row in values for value in row):
        with _sheet(path, options.part, results=True) as sheet:
            for row, cells in zip(values, sheet.iter_rows(options.skip_rows + 1), strict=True):
                for place, cell in enumerate(cells):
                    if cell.value is None and cell.data_type == "n" and row[place] is not None:
                        raise UserError(
                            f"{path}: the formula in {cell.coordinate} has no saved result. "
                            "Open the workbook in a spreadsheet program, and save it."
                        )
                    row[place] = cell.value
    return values


def _is_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


@contextmanager
def _sheet(path: Path, name: str | None, results: bool) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it cannot keep
        book = openpyxl.load_workbook(path, read_only=True, data_only=results, keep_links=False)
        with closing(book):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # a wrong saved size would cut rows off
            if name is None:
                filled = [title for title, sheet in sheets.items() if _shows_data(sheet)]
                if len(filled) > 1:
                    raise UserError(
                        f"{path} has the sheets {listing(filled)}. Choose one: {path}:{filled[0]}"
                    )
                name = (filled or list(sheets))[0]
            if name not in sheets:
                raise unknown("sheet", name, sheets, str(path))
            yield sheets[name]


def _shows_data(sheet: Any) -> bool:
    cells = (value for row in sheet.values for value in row)
    return sheet.sheet_state == "visible" and any(value is not None for value in cells)
