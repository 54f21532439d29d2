"""`DataSpec`: what a model knows about its data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from lrframe.errors import UserError
from lrframe.options import plain


@dataclass(frozen=True)
class DataSpec:
    """Made by a data module from the training splits, and saved with the model.

    Args:
        shape: One row as the method gets it. A categorical column counts once per category.
        columns: A table's input columns, in order.
        categories: The categories of each categorical column.
        classes: Class names as the user spelt them. Labels in a batch index into these.
        targets: The names of the values to predict, in regression.
        counts: Rows in each training split.
        info: The reader's facts about the first training split, such as a sample rate.
    """

    shape: tuple[int, ...]
    columns: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    classes: tuple[Any, ...] = ()
    targets: tuple[str, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    info: Mapping[str, Any] = field(default_factory=dict)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """A table's name for each value in a row; `column=category` for the indicators."""
        names: list[str] = []
        for column in self.columns:
            names += [f"{column}={name}" for name in self.categories.get(column, ())] or [column]
        return tuple(names)

    @property
    def indicators(self) -> list[int]:
        """The places in a table's row that mark a category."""
        kinds = self.categories
        marks = [name in kinds for name in self.columns for _ in kinds.get(name, [name])]
        return [place for place, marks_one in enumerate(marks) if marks_one]

    def require_same_layout(self, other: "DataSpec") -> None:
        for name in ("shape", "columns", "categories", "classes", "targets"):
            mine, theirs = getattr(self, name), getattr(other, name)
            if mine != theirs:
                raise UserError(f"the model was built for {name} {mine}; the data has {theirs}.")

    def to_plain(self) -> dict[str, Any]:
        return {name: plain(value, name) for name, value in asdict(self).items()}

    @classmethod
    def from_plain(cls, saved: Mapping[str, Any]) -> "DataSpec":
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved.items()
        }
        values["categories"] = {name: tuple(found) for name, found in saved["categories"].items()}
        return cls(**values)
