"""A constructor's options: their names, their allowed values, and their plain form for saving."""

import inspect
import math
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from lrframe.errors import UserError

_TESTS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


@dataclass(frozen=True)
class Range:
    """The finite numbers that an option, or each item of it, may take."""

    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None

    def __contains__(self, value: float) -> bool:
        limits = self._limits().items()
        return math.isfinite(value) and all(_TESTS[kind](value, limit) for kind, limit in limits)

    def __str__(self) -> str:
        return " and ".join(f"{kind.replace('_', ' ')} {n}" for kind, n in self._limits().items())

    def _limits(self) -> dict[str, float]:
        return {kind: limit for kind, limit in vars(self).items() if limit is not None}


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The constructor's named parameters, following `**kwargs` into the base classes."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" not in vars(base):
            continue
        own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        for parameter in own:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                found.setdefault(parameter.name, parameter)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in own):
            break
    return found


def option_names(cls: type) -> list[str]:
    return list(parameters(cls))


def check_values(model: object, ranges: Mapping[Range, Sequence[str]]) -> None:
    """Refuse an option outside its range, or outside the `Literal` that annotates it."""
    for name, parameter in parameters(type(model)).items():
        value, choices = getattr(model, name), _choices(parameter.annotation)
        if choices and value not in choices:
            known = ", ".join(str(choice) for choice in choices if choice is not None)
            raise UserError(f"--model.{name} must be one of {known}, not {value!r}.")
    for allowed, names in ranges.items():
        for name in names:
            value = getattr(model, name)
            if value is not None and not all(item in allowed for item in np.ravel(value)):
                raise UserError(f"--model.{name} must be {allowed}, not {value}.")


def _choices(annotation: Any) -> list[Any]:
    """The values of a `Literal`, perhaps with None. Empty for any other type."""
    kinds = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
    if not all(kind is NoneType or get_origin(kind) is Literal for kind in kinds):
        return []
    return [choice for kind in kinds for choice in get_args(kind) or [None]]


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
