"""One layout for all splits: the same shape, and table columns matched by name."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrframe.data.rows import Rows
from lrframe.data.spec import DataSpec
from lrframe.data.spelling import fold
from lrframe.data.store import cuts, store
from lrframe.errors import UserError, listing, unknown


def common_layout(splits: Sequence[Rows]) -> DataSpec:
    """The shape, columns and categories of the training splits taken together."""
    first, tables = splits[0], [rows for rows in splits if rows.columns]
    if not first.columns:
        return DataSpec(first.shape, info=first.info)
    known = [{fold(name) for name in (*rows.columns, *rows.carried)} for rows in tables]
    for rows in tables:
        for other, names in zip(tables, known, strict=True):
            if lacking := [name for name in rows.columns if fold(name) not in names]:
                raise UserError(
                    f"{other.origin} lacks the columns {listing(lacking)} of {rows.origin}. "
                    "Add them, or leave them out with --data.carry."
                )
    # A column that looks like an id in any split is learnt from in none.
    carried = {fold(name) for rows in tables for name in rows.carried}
    columns = tuple(name for name in first.columns if fold(name) not in carried)
    if not columns:
        raise UserError(f"{first.origin} has no column to learn from. See --data.features.")
    found: dict[str, set[str]] = {}
    for rows in tables:
        for name, categories in rows.categories.items():
            found.setdefault(fold(name), set()).update(categories)
    kept = {name: tuple(sorted(found[fold(name)])) for name in columns if found.get(fold(name))}
    spec = DataSpec((), columns, kept, info=first.info)
    return replace(spec, shape=(len(spec.feature_names),))


def require_carried(names: list[str], splits: Sequence[Rows]) -> None:
    """Each column that the user left out must be in some table, or a typo would leave it in."""
    known = [n for rows in splits for n in (*rows.columns, *rows.carried, *rows.label_names)]
    for name in names:
        if fold(name) not in map(fold, known):
            raise unknown("column", name, dict.fromkeys(known), "the training data")


def conform(rows: Rows, spec: DataSpec) -> Rows:
    """`rows` with their inputs laid out as `spec` says."""
    if rows.columns and spec.columns:
        if rows.columns != spec.feature_names or rows.categories:
            rows = replace(rows, x=_arrange(rows, spec), columns=spec.feature_names, categories={})
    elif rows.categories:
        raise UserError(
            f"{rows.origin} has text in the columns {listing(rows.categories)}, but the "
            "training data is an array of numbers. Leave them out with --data.carry."
        )
    if rows.shape != spec.shape:
        raise UserError(
            f"{rows.origin} has rows of shape {rows.shape}, but the training data has "
            f"{spec.shape}. The first axis counts rows; --data.shape folds flat rows and "
            "resizes images."
        )
    return rows


def _arrange(rows: Rows, spec: DataSpec) -> np.ndarray:
    """The columns in the spec's order, each categorical one as its indicators."""
    x = rows.x
    assert isinstance(x, np.ndarray)
    position = {fold(name): index for index, name in enumerate(rows.columns)}
    sources, places, start = [], [], 0
    slots: dict[int, np.ndarray] = {}  # the place of each of a column's codes, or -1
    for name in spec.columns:
        index = position[fold(name)]
        own, wanted = rows.categories.get(rows.columns[index], ()), spec.categories.get(name, ())
        if bool(own) != bool(wanted) and not np.isnan(x[:, index]).all():
            here, there = ("text", "numbers") if own else ("numbers", "text")
            raise UserError(
                f"{rows.origin}: column {name!r} holds {here}, but {there} in the training data. "
                "Fix it, or name it in --data.categorical or --data.carry."
            )
        if wanted:
            slot = {category: start + offset for offset, category in enumerate(wanted)}
            if new := [category for category in own if category not in slot]:
                warnings.warn(
                    f"{rows.origin}: column {name!r} has categories that training never saw, "
                    f"which count as blank: {listing(new)}.",
                    stacklevel=2,
                )
            slots[index] = np.array([*(slot.get(category, -1) for category in own), -1])
        else:
            sources.append(index)
            places.append(start)
        start += len(wanted) or 1

    def arrange(block: np.ndarray) -> np.ndarray:
        arranged = np.zeros((len(block), start), block.dtype)
        arranged[:, places] = block[:, sources]
        for index, table in slots.items():
            place = table[np.nan_to_num(block[:, index], nan=-1).astype(int)]
            arranged[place >= 0, place[place >= 0]] = 1
        return arranged

    return store(arrange(x[cut]) for cut in cuts(len(x), x.itemsize * start))
