"""How to read a data source."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from lrframe.errors import UserError


@dataclass(frozen=True)
class ReadOptions:
    """Options for readers. Each reader uses those that apply to its format.

    Args:
        label: The label column or columns of a table, or the labels in a file of arrays.
        features: The columns to learn from, or the inputs in a file of arrays.
        part: A workbook's sheet, or INPUTS,LABELS in a file of arrays. For one file, write
            FILE:PART.
        carry: Columns to copy to the output and not learn from, such as ids and times.
        categorical: Columns that hold categories although they look like numbers.
        shape: The shape of one row: flat rows are folded to it, and images are resized to it
            ([height, width] for grey, [height, width, 3] for colour).
        order: How flat rows fold into `shape`: C is row by row, F column by column (MATLAB).
        delimiter: What separates a table's cells. By default, found from its first line.
        decimal: A table's decimal mark.
        header: Whether a table's first line names the columns. Needed only if it is all numbers.
        skip_rows: Lines to skip above a table's header, such as a title.
        encoding: A table's text encoding, such as cp1252 or utf-16.
        root: The folder that named data sets are read from, and downloaded to if absent.
        reader: The registered reader to use. By default, chosen by the file's suffix.
        reader_options: Further options for that reader or named data set.
    """

    label: str | list[str] | None = None
    features: str | list[str] | None = None
    part: str | None = None
    carry: str | list[str] | None = None
    categorical: str | list[str] | None = None
    shape: list[int] | None = None
    order: Literal["C", "F"] = "C"
    delimiter: str | None = None
    decimal: Literal[".", ","] = "."
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"
    root: str = "~/.cache/lrframe"
    reader: str | None = None
    reader_options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.skip_rows < 0:
            raise UserError(f"--data.skip_rows is 0 or more, not {self.skip_rows}.")
        if min(self.shape or [1]) < 1:
            raise UserError(f"the sizes in --data.shape are 1 or more, not {self.shape}.")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "ReadOptions":
        """The read options among a data module's options."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})


def as_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])
