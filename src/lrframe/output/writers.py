"""Writers of named outputs, a batch at a time. The file appears only when it is complete."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lrframe import registry
from lrframe.data.rows import Rows, Writer
from lrframe.data.spec import DataSpec
from lrframe.errors import UserError
from lrframe.files import atomic
from lrframe.output.kinds import column_labels

Add = Callable[[dict[str, np.ndarray]], None]

# What a spreadsheet would run, unless the whole cell is a number or a bare sign.
_FORMULA = r"^[=+\-@\t\r]"
_HARMLESS = r"(?i)^[+-]?(\d*[.,]?\d*|[\d.,]+e[+-]?\d+)$"


def choose(path: Path, rows: Rows) -> Writer:
    """The writer for a path: by its suffix, or the source's own for a folder."""
    return by_suffix(path) if path.suffix or rows.writer is None else rows.writer


def by_suffix(path: Path) -> Writer:
    suffix = path.suffix[1:].lower()
    if suffix not in registry.names("writers") or path.is_dir():
        endings = ", ".join(f".{name}" for name in registry.names("writers"))
        raise UserError(
            f"cannot write {path}: the output is a file ending in {endings} or, for images, video "
            "and sound, a folder with no suffix."
        )
    writer: Writer = registry.load("writers", suffix)
    return writer


@contextmanager
def writing(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    """Take batches of the outputs for `rows`, in order, and write them to `path`."""
    writer = choose(path, rows)
    with atomic(path) as draft, writer(draft, rows, spec) as add:
        yield add


def _carried(rows: Rows, outputs: list[str]) -> dict[str, np.ndarray]:
    """The input's own columns, renamed where an output has the name."""
    return {f"input_{k}" if k in outputs else k: values for k, values in rows.carried.items()}


@contextmanager
def write_npz(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    """Each output and each carried column as an array of that name."""
    with ExitStack() as stack:
        # Spilled to disk, so that outputs larger than memory can be written.
        spills: dict[str, tuple[IO[bytes], np.ndarray]] = {}

        def add(outputs: dict[str, np.ndarray]) -> None:
            for name, values in outputs.items():
                if name not in spills:
                    file = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                    spills[name] = file, values[:0]
                spills[name][0].write(np.ascontiguousarray(values).data)

        yield add
        archive = stack.enter_context(ZipFile(path, "w"))
        for name, (file, empty) in spills.items():
            header = np.lib.format.header_data_from_array_1_0(empty)
            header |= {"shape": (len(rows), *empty.shape[1:]), "fortran_order": False}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                file.seek(0)
                shutil.copyfileobj(file, member)
        for name, values in _carried(rows, list(spills)).items():
            safe = re.sub(r"[/\\]", "_", name)
            with archive.open(f"{safe}.npy", "w", force_zip64=True) as member:
                np.save(member, values.astype(str) if values.dtype == object else values)


@contextmanager
def write_csv(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    table_of = _tables(rows, spec)

    def add(outputs: dict[str, np.ndarray]) -> None:
        table = table_of(outputs)
        names = _as_text(pa.array(table.column_names)).to_pylist()
        table = pa.table([_as_text(column) for column in table.columns], names)
        arrow_csv.write_csv(table, file, arrow_csv.WriteOptions(include_header=not file.tell()))

    with path.open("wb") as file:
        yield add


@contextmanager
def write_parquet(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    from pyarrow import parquet

    table_of = _tables(rows, spec)
    with ExitStack() as stack:
        open_file = cache(lambda schema: stack.enter_context(parquet.ParquetWriter(path, schema)))

        def add(outputs: dict[str, np.ndarray]) -> None:
            table = table_of(outputs)
            open_file(table.schema).write(table)

        yield add


def _tables(rows: Rows, spec: DataSpec) -> Callable[[dict[str, np.ndarray]], pa.RecordBatch]:
    """Makes each batch a table: the carried columns, then one for each value of each output."""
    done = 0

    def table_of(outputs: dict[str, np.ndarray]) -> pa.RecordBatch:
        nonlocal done
        columns: dict[str, np.ndarray] = {}
        for name, values in outputs.items():
            flat = values.reshape(len(values), -1).T
            columns.update(zip(_column_names(name, values, spec), flat, strict=True))
        start, done = done, done + len(next(iter(outputs.values())))
        carried = {k: v[start:done] for k, v in _carried(rows, list(columns)).items()}
        return pa.record_batch(carried | columns)

    return table_of


def _column_names(name: str, values: np.ndarray, spec: DataSpec) -> list[str]:
    if values.ndim == 1 or (name == "prediction" and values[0].size == 1):
        return [name]
    return [f"{name}_{label}" for label in column_labels(name, values, spec)]


def _as_text(cells: pa.Array) -> pa.Array:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    if not pa.types.is_string(cells.type):
        return cells
    risky = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
