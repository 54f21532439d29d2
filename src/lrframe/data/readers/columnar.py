"""Tables whose columns come with their types: Parquet files and DataFrames."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from lrframe.data import limits
from lrframe.data.options import ReadOptions
from lrframe.data.readers.header import column_roles
from lrframe.data.readers.table import in_blocks, to_rows
from lrframe.data.rows import Rows
from lrframe.errors import UserError, reading

_BLOCK_CELLS = 2**23


def read_parquet(path: Path, options: ReadOptions) -> Rows:
    from pyarrow import parquet

    # Else Arrow holds a whole row group, which may be the whole file.
    streaming = {"pre_buffer": False, "buffer_size": 2**16}
    with reading(path, pa.ArrowException), parquet.ParquetFile(path, **streaming) as file:
        names = file.schema_arrow.names
        roles = column_roles(names, options, str(path))
        limits.require_unpacked(path, 4 * file.metadata.num_rows * len(names))
        batches = file.iter_batches(max(1, _BLOCK_CELLS // max(len(names), 1)))
        # Not `pa.table(batch)`, any one of whose columns keeps all the others in memory.
        return to_rows((pa.Table.from_batches([batch]) for batch in batches), roles)


def read_frame(frame: Any, options: ReadOptions) -> Rows:
    """A pandas DataFrame. Its index is no input."""
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise UserError(f"the DataFrame cannot be read: {error}") from error
    return to_rows(in_blocks(table), column_roles(table.column_names, options, "the DataFrame"))
