"""CSV and TSV files."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from lrframe.data.options import ReadOptions
from lrframe.data.readers.cells import MISSING
from lrframe.data.readers.header import FIRST_ROWS, TITLE, column_names, column_roles
from lrframe.data.readers.table import in_blocks, to_rows, without_blank_rows
from lrframe.data.rows import Rows
from lrframe.errors import UserError

# Arrow parses on all cores only what it may hold whole, so it gets the file in pieces.
_PIECE_BYTES = 2**27


def read(path: Path, options: ReadOptions) -> Rows:
    try:
        skipped, delimiter, lines = _first_lines(path, options)
        names, has_header = column_names(lines[0], options, str(path))
        roles = column_roles(names, options, str(path))
        data = [line for line in lines[has_header:] if len(line) == len(names)]
        measured = roles.measurements(lambda index: (line[index] for line in data))
        file = _File(path, options, delimiter, len(names), skipped + has_header)
        # Arrow's parsing of numbers is several times as fast, but cannot say what it stopped at.
        with suppress(pa.ArrowInvalid):
            return to_rows(_closed(file.parsed(measured), path), roles)
        return to_rows(_closed(map(without_blank_rows, file.text()), path), roles)
    except (UnicodeError, LookupError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, csv.Error) or "straddl" in str(error):
            raise UserError(f"{path}: a quote is opened and never closed.") from error
        raise UserError(
            f"{path} cannot be read as {options.encoding.removesuffix('-sig')} text: {error}. "
            "Save it as UTF-8, or name its encoding with --data.encoding (cp1252, utf-16)."
        ) from error


def _first_lines(path: Path, options: ReadOptions) -> tuple[int, str, list[list[str]]]:
    """The count of lines before the first with cells, its delimiter, and some lines from it on."""
    with path.open(encoding=options.encoding, newline="") as file:
        for number, line in islice(enumerate(file), options.skip_rows, None):
            if line.strip(" \t\r\n,;"):
                delimiter = options.delimiter or _delimiter(line)
                if len(delimiter) != 1:
                    raise UserError(f"--data.delimiter is one character, not {delimiter!r}.")
                reader = csv.reader(chain([line], file), delimiter=delimiter, skipinitialspace=True)
                lines = [next(reader)]
                if reader.line_num > 1:
                    raise UserError(f"{path}: a column name has a line break or an open quote.")
                with suppress(csv.Error):  # a cell too long for this module, though not for Arrow
                    lines.extend(islice(reader, min(FIRST_ROWS, 10**6 // len(lines[0]) + 1)))
                if not any(map(any, lines[options.header is not False :])):
                    break
                return number, delimiter, lines
    raise UserError(f"{path} holds no data.")


def _delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]  # names and numbers hold commas more often than the others
    try:
        return sniffer.sniff(line[:4096], delimiters="\t;,|").delimiter
    except csv.Error:  # a single column
        return ","


def _closed(blocks: Iterator[pa.Table], path: Path) -> Iterator[pa.Table]:
    """The blocks, unless an open quote in the last column has swallowed the rest of the file."""
    rows, last = 0, ""
    for block in filter(len, blocks):
        rows, last = rows + len(block), str(block[-1][-1].as_py())
        yield block
    if "\n" in last or "\r" in last:
        raise UserError(
            f"{path}: the last cell, in row {rows}, runs over several lines. "
            "A quote there is probably never closed."
        )


@dataclass(frozen=True)
class _File:
    path: Path
    options: ReadOptions
    delimiter: str
    width: int
    skip: int

    def parsed(self, measured: list[int]) -> Iterator[pa.Table]:
        """Blocks with the `measured` columns as numbers. Raises ArrowInvalid on anything odd."""
        types = dict.fromkeys(map(str, range(self.width)), pa.string())
        converting = arrow_csv.ConvertOptions(
            column_types=types | dict.fromkeys(map(str, measured), pa.float32()),
            null_values=MISSING,
            decimal_point=self.options.decimal,
        )
        reading = self._reading(block_size=max(2**21, 2**11 * self.width))
        parsing = arrow_csv.ParseOptions(delimiter=self.delimiter)
        for piece in self._pieces():
            for block in in_blocks(arrow_csv.read_csv(piece, reading, parsing, converting)):
                if _may_have_blank_row(block, measured):
                    raise pa.ArrowInvalid("only text tells a blank row from one of missing values")
                yield block
            reading.skip_rows = 0

    def _pieces(self) -> Iterator[pa.NativeFile]:
        """The file in stretches of whole lines."""
        if b"\0" in "\n".encode(self.options.encoding):
            raise pa.ArrowInvalid("in UTF-16, the byte of a line break may be half a letter")
        size, start = self.path.stat().st_size, 0
        with self.path.open("rb") as lines, pa.OSFile(str(self.path)) as file:
            while start < size:
                stop = min(size, lines.seek(start + _PIECE_BYTES) + len(lines.readline()))
                yield file.get_stream(start, stop - start)
                start = stop

    def text(self) -> Iterator[pa.Table]:
        ragged: list[Any] = []

        def on_ragged(row: Any) -> str:
            if row.text.strip(f" \t{self.delimiter}"):
                ragged.append(row)
            return "error" if ragged else "skip"

        types = dict.fromkeys(map(str, range(self.width)), pa.string())
        try:
            for batch in arrow_csv.open_csv(
                self.path,
                # On one thread, because only then does Arrow know the number of a bad line.
                self._reading(block_size=2**24, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
                ),
                arrow_csv.ConvertOptions(column_types=types),
            ):
                yield pa.Table.from_batches([batch])
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            row = ragged[0]
            raise UserError(
                f"{self.path}: line {row.number} has {row.actual_columns} cells, but the first "
                f"has {self.width}: {row.text[:60]!r}. {TITLE}"
            ) from error

    def _reading(self, **settings: Any) -> arrow_csv.ReadOptions:
        # Arrow reads UTF-8, with or without a byte-order mark, without going through Python.
        encoding = "utf8" if self.options.encoding == "utf-8-sig" else self.options.encoding
        names = [str(index) for index in range(self.width)]
        return arrow_csv.ReadOptions(
            skip_rows=self.skip, column_names=names, encoding=encoding, **settings
        )


def _may_have_blank_row(block: pa.Table, measured: list[int]) -> bool:
    """Whether some row has none of its measurements."""
    for index in measured:
        if not block[index].null_count:
            return False
        block = block.filter(block[index].is_null())
    return True
