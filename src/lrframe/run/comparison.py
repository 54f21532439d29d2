"""A method's runs beside those of its baselines: a table, a plot and a verdict."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from lrframe.method import Method

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Comparison:
    """The same seeds of each variant, the method's own first.

    Args:
        values: For each variant and each score or measure, a value per seed.
        split: The labelled split that was scored, or None for label-free measures.
        monitor: The score to rank by, and its better direction.
        control: The baseline that is the method switched off.
    """

    values: dict[str, dict[str, np.ndarray]]
    split: str | None
    monitor: tuple[str, str] | None
    control: str | None

    @classmethod
    def of(cls, model: Method, runs: dict[str, list[dict[str, Any]]]) -> "Comparison":
        """From each variant's `results.json`s."""
        scores = next(iter(runs.values()))[0]["scores"]
        ranked = [name for name in scores if model.monitor and model.monitor[0] in scores[name]]
        # `val` comes last, because it chose each run's best step.
        split = min(ranked, key=lambda name: {"test": 0, "val": 2}.get(name, 1), default=None)
        values = {}
        for variant, results in runs.items():
            rows = [run["scores"][split] if split else run["measures"] for run in results]
            names = dict.fromkeys(name for row in rows for name in row)
            values[variant] = {k: np.array([row.get(k, np.nan) for row in rows]) for k in names}
        return cls(values, split, model.monitor if split else None, model.control)

    @property
    def names(self) -> list[str]:
        """The scores or measures, the main one first."""
        found = [name for values in self.values.values() for name in values]
        return list(dict.fromkeys([*(self.monitor or ())[:1], *found]))

    def table(self) -> str:
        rows = [["", *self.names]]
        for variant, values in self.values.items():
            rows.append([variant, *(_spread(values[k]) if k in values else "" for k in self.names)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def figure(self) -> Figure:
        """Each seed as a dot, over the mean and standard deviation."""
        names, count = self.names[: 1 if self.monitor else 4], len(self.values)
        figure = Figure((2.5 + 3.5 * len(names), 1.2 + 0.5 * count), layout="constrained")
        panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
        for axes, name in zip(panels, names, strict=True):
            for place, values in enumerate(self.values.values()):
                seeds, colour = values.get(name, np.array([np.nan])), "grey" if place else "C0"
                axes.errorbar(seeds.mean(), place, xerr=_deviation(seeds), fmt="|", ms=18, c=colour)
                axes.plot(seeds, [place] * len(seeds), "o", alpha=0.5, c=colour)
            axes.set_xlabel(name, parse_math=False)
        if self.monitor:
            better = "lower" if self.monitor[1] == "min" else "higher"
            panels[0].set_xlabel(f"{names[0]} on the {self.split} rows ({better} is better)")
        panels[0].set(yticks=range(count), yticklabels=list(self.values), ylim=(count - 0.5, -0.5))
        return figure

    def verdict(self) -> str:
        if self.monitor is None:
            return "No verdict: there are no labels to score by. Give some as --data.test."
        (score, direction), (method, *baselines) = self.monitor, self.values
        own, sign = self.values[method][score], 1 if direction == "max" else -1
        gains = {name: sign * (own - self.values[name][score]) for name in baselines}
        rival = min(gains, key=lambda name: gains[name].mean())
        if self.control in gains and gains[self.control].mean() < 0:
            rival = self.control
        gain, clear = gains[rival].mean(), _is_clear(gains[rival])
        if gain < 0 and rival == self.control:
            finding = "did harm" if clear else "did harm on average"
        elif gain < 0:
            finding = "loses to a baseline" if clear else "is behind a baseline on average"
        elif gain > 0:
            finding = "beats every baseline" if clear else "is ahead of every baseline on average"
        else:
            finding = "ties with its best baseline"
        doubt = "" if clear or not gain else f", which {_seeds(len(own))} cannot tell from chance"
        return (
            f"{method} {finding}: {self.split} {score} {own.mean():.4g} against "
            f"{self.values[rival][score].mean():.4g} for {rival}{doubt}."
        )


def _is_clear(gains: np.ndarray) -> bool:
    """A paired t-test, since a seed gives every variant the same labels and batches."""
    if len(gains) < 2:
        return False
    margin = stats.t.ppf((1 + _CONFIDENCE) / 2, len(gains) - 1) / math.sqrt(len(gains))
    return bool(abs(gains.mean()) > margin * _deviation(gains))


def _deviation(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else 0.0


def _spread(values: np.ndarray) -> str:
    return f"{values.mean():.4g}" + (f" +- {_deviation(values):.2g}" if len(values) > 1 else "")


def _seeds(count: int) -> str:
    return "one seed" if count == 1 else f"{count} seeds"
