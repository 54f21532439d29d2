"""`report.html`: one page about a finished run, which loads nothing from elsewhere."""

import base64
import csv
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from lrframe.files import write_text
from lrframe.method import Method
from lrframe.run.folder import RunFolder
from lrframe.run.loggers import without_secrets
from lrframe.run.summary import data_lines, short

_PACKAGES = ("lrframe", "torch", "lightning", "numpy")
_MOST_POINTS = 400


@dataclass(frozen=True)
class Curve:
    """A metric over the run's steps, as points in a 100 by 100 box."""

    name: str
    points: str
    low: float
    high: float
    last: float
    logarithmic: bool


def write_report(
    model: Method, folder: RunFolder, results: dict[str, Any], figures: dict[str, Path]
) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("lrframe.run", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["short"] = short
    steps = max(results["steps"], 1)
    config = without_secrets(yaml.safe_load(folder.config.read_bytes()))
    page = pages.get_template("report.html").render(
        name=folder.path.absolute().name,
        results=results,
        main_score=model.monitor and model.monitor[0],
        curves=_curves(folder.metrics, steps),
        phase_changes=sorted({100 * end / steps for end in model.plan.ends if 0 < end < steps}),
        figures={k: base64.b64encode(path.read_bytes()).decode() for k, path in figures.items()},
        data=data_lines(model.data),
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
        versions={"Python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
    )
    write_text(folder.report, page)


def _curves(metrics: Path, steps: int) -> list[Curve]:
    series: dict[str, list[tuple[float, float]]] = {}
    lines = metrics.read_text("utf-8").splitlines() if metrics.is_file() else []
    for row in csv.DictReader(lines):
        step = float(row.pop("step"))
        for name, cell in row.items():
            if cell and not name.startswith("final/") and np.isfinite(float(cell)):
                series.setdefault(name, []).append((step, float(cell)))
    return [_curve(name, np.array(points), steps) for name, points in series.items()]


def _curve(name: str, points: np.ndarray, steps: int) -> Curve:
    groups = np.array_split(points, min(len(points), _MOST_POINTS))
    at, values = np.array([group.mean(0) for group in groups]).T
    low, high = values.min(), values.max()
    logarithmic = 0 < 30 * low < high and not name.endswith("learning_rate")
    heights = np.log(values) if logarithmic else values
    span = np.ptp(heights)
    y = 100 * (heights.max() - heights) / span if span else np.full(len(at), 50)
    pairs = [f"{100 * a / steps:.2f},{b:.2f}" for a, b in zip(at, y, strict=True)]
    # The last point twice, so that a lone one still draws as a dot.
    return Curve(name, " ".join([*pairs, pairs[-1]]), low, high, points[-1, 1], logarithmic)
