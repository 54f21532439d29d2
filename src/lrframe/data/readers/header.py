"""A table's header: the names of its columns, and which are inputs, labels or ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lrframe.data import limits
from lrframe.data.options import ReadOptions, as_list
from lrframe.data.readers.cells import begins_as_measurement, is_number
from lrframe.data.spelling import fold
from lrframe.errors import MissingLabel, UserError, listing, unknown

TITLE = "If a title stands above the header, pass --data.skip_rows."
FIRST_ROWS = 200  # that `Roles.measurements` looks at
_ID_NAME = re.compile(
    r"|id|index|unnamed: \d+|__index_level_\d+__|.*[ _.-]id|date|time|datetime|timestamp"
)


@dataclass(frozen=True)
class Roles:
    """Column names, and the positions of those with a stated role."""

    origin: str
    names: list[str]
    labels: list[int]
    features: list[int]
    categorical: set[int]
    declared: bool  # the user listed the features, so none is taken for an id
    decimal: str

    def where(self, index: int) -> str:
        return f"{self.origin}: column {self.names[index]!r}"

    def measurements(self, first_cells: Callable[[int], Iterable[object]]) -> list[int]:
        """The features that are surely numbers to learn from, judged by their first cells."""
        return [
            index
            for index in self.features
            if index not in self.categorical
            and begins_as_measurement(first_cells(index), self.decimal, self.declared)
        ]


def column_names(line: list[str], options: ReadOptions, origin: str) -> tuple[list[str], bool]:
    """The names of the columns from a table's first line, and whether that line is a header."""
    filled = sum(bool(cell.strip()) for cell in line)
    if options.header is False:
        return [f"column{index + 1}" for index in range(len(line))], False
    if options.header is None:
        if len(line) > 2 and filled == 1:
            raise UserError(f"{origin}: the first line names only one of its columns. {TITLE}")
        # One text cell is allowed for, since a row of data may end in its class.
        numbers = sum(is_number(cell.replace(",", ".")) for cell in line)
        if numbers and numbers >= filled - 1 and not (options.label or options.features):
            raise UserError(
                f"{origin}: the first line is numbers, which may be data or column names. Pass "
                "--data.header false (the columns are then column1, column2, ...) or true."
            )
    return line, True


def _names_an_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(fold(name)) or re.search(r"[a-z]I[dD]$", name))


def column_roles(header: list[str], options: ReadOptions, origin: str) -> Roles:
    limits.require_within(origin, len(header), limits.COLUMNS, "columns")
    names = [" ".join(name.split()) for name in header]
    folded = [fold(name) for name in names]
    if twice := [name for name, count in Counter(folded).items() if name and count > 1]:
        raise UserError(f"{origin} has more than one column named {listing(twice)}. Rename them.")
    position = {name: index for index, name in enumerate(folded)}

    def find(wanted: str | list[str] | None, kind: str, error: type[UserError]) -> list[int]:
        if lacking := [name for name in as_list(wanted) if fold(name) not in position]:
            more = f" Also absent: {listing(lacking[1:])}." if lacking[1:] else ""
            if any(map(is_number, names)):
                more += " If the file has no header, pass --data.header false."
            elif len(names) == 1 or not all(names[1:]):
                more += f" {TITLE}"
            raise error(f"{unknown(kind, lacking[0], names, origin)}{more}")
        return [position[fold(name)] for name in as_list(wanted)]

    labels = find(options.label, "label column", MissingLabel)
    features = find(options.features, "column", UserError)
    categorical = set(find(options.categorical, "column", UserError))
    if both := set(labels) & set(features):
        raise UserError(f"{listing(names[i] for i in both)} cannot be both a label and a feature.")
    if not features:
        # A carried column need not be in every file.
        left_out = {*labels, *(position.get(fold(name)) for name in as_list(options.carry))}
        features = [
            index
            for index, name in enumerate(names)
            if index not in left_out and (index in categorical or not _names_an_id(name))
        ]
    declared = bool(options.features)
    return Roles(origin, names, labels, features, categorical, declared, options.decimal)
