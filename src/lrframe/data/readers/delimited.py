"""CSV and TSV files, as text cells. `table.py` decides what the cells mean."""

import csv
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from lrframe.data.options import ReadOptions
from lrframe.data.readers.table import column_roles, is_number, to_rows
from lrframe.data.rows import Rows
from lrframe.errors import UserError

_TITLE = "If a title stands above the header, pass --data.skip_rows."


def read(path: Path, options: ReadOptions) -> Rows:
    try:
        skipped, delimiter, cells = _first_line(path, options)
        has_header = _has_header(path, cells, options)
        names = cells if has_header else [f"column{index + 1}" for index in range(len(cells))]
        table = _cells(path, options, delimiter, len(names), skipped + has_header)
    except (UnicodeError, LookupError, pa.ArrowInvalid, csv.Error) as error:
        raise UserError(
            f"{path} cannot be read as {options.encoding.removesuffix('-sig')} text: {error}. "
            "Save it as UTF-8, or name its encoding with --data.encoding (cp1252, utf-16)."
        ) from error
    return to_rows(table, column_roles(names, options, str(path)), options, str(path))


def _first_line(path: Path, options: ReadOptions) -> tuple[int, str, list[str]]:
    """The lines before the first one with cells, its delimiter and its cells."""
    with path.open(encoding=options.encoding, newline="") as file:
        for number, line in islice(enumerate(file), options.skip_rows, None):
            if line.strip(" \t\r\n,;"):
                delimiter = options.delimiter or _delimiter(line)
                if len(delimiter) != 1:
                    raise UserError(f"--data.delimiter is one character, not {delimiter!r}.")
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if "\n" in cells[-1] or "\r" in cells[-1]:
                    raise UserError(f"{path}: a column name has a line break or an open quote.")
                return number, delimiter, cells
    raise UserError(f"{path} holds no data.")


def _delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]  # names and numbers hold commas more often than the others
    try:
        return sniffer.sniff(line[:4096], delimiters="\t;,|").delimiter
    except csv.Error:  # a single column
        return ","


def _has_header(path: Path, cells: list[str], options: ReadOptions) -> bool:
    if options.header is not None:
        return options.header
    if len(cells) > 2 and sum(bool(cell.strip()) for cell in cells) == 1:
        raise UserError(f"{path}: the first line names only one of its columns. {_TITLE}")
    # One text cell is allowed for, since a row of data may end in its class.
    numbers = sum(is_number(cell.replace(",", ".")) for cell in cells)
    if numbers and numbers >= sum(bool(cell.strip()) for cell in cells) - 1 and not options.label:
        raise UserError(
            f"{path}: the first line is numbers, which may be data or column names. Pass "
            "--data.header false (the columns are then column1, column2, ...) or true."
        )
    return True


def _cells(path: Path, options: ReadOptions, delimiter: str, width: int, skip: int) -> pa.Table:
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f" \t{delimiter}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    columns = [str(index) for index in range(width)]
    # Arrow reads UTF-8, with or without a byte-order mark, without going through Python.
    encoding = "utf8" if options.encoding == "utf-8-sig" else options.encoding
    try:
        return arrow_csv.read_csv(
            path,
            # On one thread, because only then does Arrow know the number of a bad line.
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=2**24,
                skip_rows=skip,
                column_names=columns,
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise UserError(
                f"{path}: line {row.number} has {row.actual_columns} cells, but the first has "
                f"{width}: {row.text[:60]!r}. {_TITLE}"
            ) from error
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            raise UserError(f"{path} holds no data.") from error
        raise
