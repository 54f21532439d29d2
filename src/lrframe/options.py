"""Constructor options as plain values, which is how checkpoints and run folders hold them."""

import inspect
import os
from typing import Any

import numpy as np

from lrframe.errors import UserError


def option_names(cls: type) -> list[str]:
    """The constructor's named parameters, following `**kwargs` into the base classes."""
    names: list[str] = []
    for base in cls.__mro__:
        if "__init__" not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        names += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return list(dict.fromkeys(names))


def plain(value: Any, name: str) -> Any:
    """`value` as numbers, strings, lists and dicts, which load with `weights_only=True`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [plain(item, name) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, key) for key, item in value.items()}
    raise UserError(
        f"{name} is a {type(value).__name__}, which a checkpoint cannot hold. "
        "Use plain values, and registered names for parts such as encoders."
    )
