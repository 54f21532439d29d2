"""Problems so easy that any working method solves them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from lrframe import registry
from lrframe.errors import UserError
from lrframe.method import Method

_COLUMNS, _GROUPS = 24, 3


@dataclass(frozen=True)
class Problem:
    """Data for a method, and a test of what it has learnt.

    Args:
        splits: The data module's arguments. Give labels that only score too, as pairs (x, y).
        x: New rows, in an array.
        is_solved: Whether the named outputs for `x` are good.
    """

    splits: dict[str, Any]
    x: np.ndarray
    is_solved: Callable[[dict[str, np.ndarray]], bool]


def easy_problem(method: type[Method]) -> Problem:
    data = registry.load("datamodules", method.datamodule)
    for name, make in _PROBLEMS.items():
        if issubclass(data, registry.load("datamodules", name)):
            return make()
    raise UserError(f"the kit has no problem for {method.datamodule}: give one as `problem`.")


def _rows(count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows near three short lines, with each one's line and its place along it."""
    centres, directions = np.random.default_rng(0).normal(size=(2, _GROUPS, _COLUMNS))
    random, group = np.random.default_rng([1, seed]), np.arange(count) % _GROUPS
    place = random.uniform(-1, 1, count)
    x = centres[group] + 0.5 * place[:, None] * directions[group]
    return (x + 0.05 * random.normal(size=x.shape)).astype(np.float32), group, place


def _classes() -> Problem:
    x, y, _ = _rows(60, 2)
    splits = {"labeled": _rows(12, 0)[:2], "unlabeled": _rows(121, 1)[:2], "test": (x, y)}
    return Problem(splits, x, lambda outputs: (outputs["prediction"] == y).mean() > 0.9)


def _values() -> Problem:
    """The target's instrument has another gain and offset."""

    def split(count: int, seed: int, gain: float) -> tuple[np.ndarray, np.ndarray]:
        x, group, place = _rows(count, seed)
        return gain * x + (gain - 1), group + place

    x, y = split(60, 2, 1.1)
    splits = {"source": split(121, 0, 1.0), "target": split(91, 1, 1.1), "test": (x, y)}
    constant = abs(y - y.mean()).mean()
    return Problem(splits, x, lambda out: abs(out["prediction"].ravel() - y).mean() < constant / 2)


def _structure() -> Problem:
    """A `prediction` must find the groups, or a `score` the rows whose columns are shuffled."""
    x, group, _ = _rows(60, 2)
    odd = np.random.default_rng(0).permuted(x[:30], axis=0)

    def is_solved(outputs: dict[str, np.ndarray]) -> bool:
        if "prediction" in outputs:
            return bool(adjusted_rand_score(group, outputs["prediction"][: len(x)]) > 0.9)
        if "score" in outputs:
            return bool(roc_auc_score([0] * len(x) + [1] * len(odd), outputs["score"]) > 0.95)
        raise UserError("the kit judges a `prediction` or a `score`. For others, give a `problem`.")

    return Problem({"train": _rows(121, 0)[:2]}, np.concatenate([x, odd]), is_solved)


_PROBLEMS = {
    "SemiSupervisedDataModule": _classes,
    "SourceTargetDataModule": _values,
    "UnlabeledDataModule": _structure,
}
