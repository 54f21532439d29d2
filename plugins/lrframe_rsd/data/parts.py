"""What the named data sets share: part names, reader options, and the train and test split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lrframe import ReadOptions, UserError


def parse_part(name: str, part: str, domains: Sequence[str]) -> tuple[str, str]:
    """The domain and the split (`train` or `test`) of a part `DOMAIN` or `DOMAIN/SPLIT`."""
    domain, _, split = part.partition("/")
    if domain not in domains or split not in ("", "train", "test"):
        raise UserError(
            f"{name} has no part {part!r}. Write {name}:DOMAIN or {name}:DOMAIN/test, with one of "
            f"{', '.join(domains)}."
        )
    return domain, split or "train"


def settings(name: str, options: ReadOptions, **defaults: Any) -> dict[str, Any]:
    """The reader options over their `defaults`."""
    given = {key: value for key, value in (options.reader_options or {}).items() if key != "like"}
    for key, value in given.items():
        if key not in defaults:
            known = ", ".join(defaults) or "none"
            raise UserError(f"{name} has no reader option {key!r}. It has {known}.")
        if isinstance(defaults[key], int) and not (isinstance(value, int) and value >= 0):
            raise UserError(f"{name}: the reader option {key} is a whole number, not {value!r}.")
    return defaults | given


def square_side(name: str, options: ReadOptions, default: int) -> int:
    """The side of the images that --data.shape asks for, or else that the model has."""
    like = (options.reader_options or {}).get("like")
    shape = list(options.shape or like or (default, default, 3))
    if shape != [shape[0], shape[0], 3] or shape[0] < 8:
        raise UserError(f"--data.shape for {name} is [n, n, 3] with n at least 8, not {shape}.")
    return shape[0]


def in_root(options: ReadOptions, relative: str, origin: str) -> Path:
    """A file or folder below --data.root, which the user fetches from `origin`."""
    path = Path(options.root).expanduser() / relative
    if not path.exists():
        raise UserError(
            f"{path} is missing. Fetch it from {origin}, or point --data.root at the folder that "
            f"holds {relative}."
        )
    return path


def split_rows(rows: int, split: str) -> np.ndarray:
    """The row numbers of a split, rising. A fixed random fifth of the rows is `test`."""
    order = np.random.default_rng(0).permutation(rows)
    return np.sort(order[: rows // 5] if split == "test" else order[rows // 5 :])
