"""From a table's cells to `Rows`, a block at a time, whatever format they came in."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrframe.data import limits
from lrframe.data.readers import cells
from lrframe.data.readers.header import FIRST_ROWS, Roles
from lrframe.data.rows import Rows
from lrframe.data.spelling import fold
from lrframe.data.store import cuts, store
from lrframe.errors import UserError, listing

_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?")
_CACHED_CELLS = 2**18  # turned from columns into rows at a time


def in_blocks(table: pa.Table) -> list[pa.Table]:
    return [table[cut] for cut in cuts(len(table), 4 * table.num_columns)]


def without_blank_rows(block: pa.Table) -> pa.Table:
    """For text from spreadsheets, which save the empty rows between and below the data."""
    blank = np.ones(len(block), bool)
    for column in block.columns:
        blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not blank.any():
            return block
    if between := int(blank[: np.flatnonzero(~blank).max(initial=0)].sum()):
        warnings.warn(f"{between} rows with no value in any column are left out.", stacklevel=2)
    return block.filter(~blank)


def to_rows(blocks: Iterable[pa.Table], roles: Roles) -> Rows:
    """Measurements pass straight through to `store`. Other columns are judged as a whole."""
    blocks = filter(len, blocks)
    first = next(blocks, None)
    if first is None:
        raise UserError(f"{roles.origin} holds no data.")
    measured = roles.measurements(lambda i: (cell.as_py() for cell in first[i][:FIRST_ROWS]))
    kept: dict[int, list[pa.Array]] = defaultdict(list)
    with np.errstate(over="ignore"):  # `require_finite` names a value too large for float32
        x = store(_split(chain([first], blocks), roles, measured, kept), np.float32)
    others = {index: pa.chunked_array(pieces) for index, pieces in kept.items()}
    _require_no_totals(others.values(), roles.origin)

    late, categories = _remaining_inputs(others, roles)
    used = [index for index in roles.features if index in late or index not in others]
    if not used:
        raise UserError(
            f"{roles.origin} has no column to learn from among {listing(roles.names)}. "
            "Check --data.delimiter, or name them with --data.features."
        )
    if late:
        place = {index: place for place, index in enumerate([*measured, *late])}
        order = [place[index] for index in used]
        x = store(
            np.column_stack([x[cut], *(values[cut] for values in late.values())])[:, order]
            for cut in cuts(len(x), 4 * len(used))
        )
    y = [cells.label(others[index], roles.decimal) for index in roles.labels]
    return Rows(
        x,
        np.stack(y, axis=1) if y else None,
        roles.origin,
        columns=tuple(roles.names[index] for index in used),
        categories=categories,
        label_names=tuple(roles.names[index] for index in roles.labels),
        carried={
            roles.names[index] or f"column{index + 1}": cells.as_given(column)
            for index, column in others.items()
            if index not in late
            and index not in roles.labels
            and (roles.names[index] or column.null_count < len(column))
        },
    )


def _split(
    blocks: Iterable[pa.Table], roles: Roles, measured: list[int], kept: dict[int, list[pa.Array]]
) -> Iterator[np.ndarray]:
    """Each block's measurements as a matrix. Its other columns are added to `kept`."""
    others, above = sorted(set(range(len(roles.names))) - set(measured)), 0
    for block in blocks:
        for index in others:
            kept[index] += cells.tidy(block[index], roles.where(index)).chunks
        numbers = block.select(measured)
        if measured and all(map(pa.types.is_floating, numbers.schema.types)):
            for batch in numbers.to_batches(_CACHED_CELLS // len(measured) + 64):
                yield np.asarray(batch.to_tensor(null_to_nan=True))
        else:
            matrix = np.empty((len(block), len(measured)), np.float32, order="F")
            for place, index in enumerate(measured):
                column = cells.tidy(block[index], roles.where(index))
                matrix[:, place] = cells.numbers(column, roles.decimal, roles.where(index), above)
            yield matrix
        above += len(block)


def _remaining_inputs(
    columns: dict[int, pa.ChunkedArray], roles: Roles
) -> tuple[dict[int, np.ndarray], dict[str, tuple[str, ...]]]:
    """The values of those features that are not ids, and the categories behind any codes."""
    inputs, categories = {}, {}
    for index in (index for index in roles.features if index in columns):
        column, where = columns[index], roles.where(index)
        may_be_id = not roles.declared and index not in roles.categorical
        if index in roles.categorical or cells.is_wordy(column, roles.decimal):
            if may_be_id and cells.names_rows(column):
                continue
            values, found = cells.categories(column, where)
            if len(found) > limits.CATEGORIES:
                raise UserError(
                    f"{where} has {len(found):,} categories; the limit is {limits.CATEGORIES:,}. "
                    "Leave it out with --data.carry."
                )
            categories[roles.names[index]] = found
        else:
            values = cells.numbers(column, roles.decimal, where)
            if may_be_id and cells.counts_rows(values):
                continue
        inputs[index] = values.astype(np.float32)
    return inputs, categories


def _require_no_totals(columns: Iterable[pa.ChunkedArray], origin: str) -> None:
    for column in columns:
        cell = str(column[-1].as_py())
        if _TOTAL.fullmatch(fold(cell)) and pc.index(column, cell).as_py() == len(column) - 1:
            raise UserError(f"{origin}: the last row, marked {cell!r}, is not a sample. Remove it.")
