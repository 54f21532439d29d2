"""What to look at after adapting: the predictions, the angles, and the features by domain."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from lrframe import DataModule, Rows
from lrframe_rsd.network import DOMAINS

if TYPE_CHECKING:
    from lrframe_rsd.method import RSDAdapter

_MOST_OUTPUTS = 12
_MOST_POINTS = 2000
_MOST_VALUES = 1000  # of a row
_COLOURS = {"source": "tab:blue", "target": "tab:orange"}


def figures(model: "RSDAdapter", data: DataModule) -> dict[str, Figure]:
    source, target = (model.sample(data.rows[name], name) for name in DOMAINS)
    drawn, splits = {}, data.scoring_splits()
    if name := next((name for name in ("test", "target") if name in splits), None):
        drawn["predictions"] = predictions(model, splits[name], name)
    return drawn | {
        "spread": spread(model, data),
        "angles": angles(model, source, target),
        "features": features(model, data, [source, target]),
    }


def _panels(names: Sequence[str], title: str) -> tuple[Figure, list[Axes]]:
    """A panel for each of the first outputs."""
    names = names[:_MOST_OUTPUTS]
    across = min(len(names), 4)
    down = -(-len(names) // across)
    figure = Figure(figsize=(1 + 3.4 * across, 0.6 + 3.4 * down), layout="constrained")
    figure.suptitle(title)
    panels = [figure.add_subplot(down, across, place + 1) for place in range(len(names))]
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(name, parse_math=False)
    return figure, panels


def predictions(model: "RSDAdapter", rows: Rows, split: str) -> Figure:
    index = rows.spaced(_MOST_POINTS)
    domain = model.domain if split == "test" else "target"
    truth, predicted = np.asarray(rows.y)[index], model.predicted(rows, index, domain)
    figure, panels = _panels(model.spec.targets, f"Predicted against true, {split} rows")
    for column, axes in enumerate(panels):
        axes.scatter(truth[:, column], predicted[:, column], 8, _COLOURS["target"], alpha=0.5)
        centre = float(predicted[:, column].mean())
        axes.axline((centre, centre), slope=1, color="grey", linewidth=1)
        axes.set(xlabel="true", ylabel="predicted")
        axes.set_aspect("equal", adjustable="datalim")
    return figure


def spread(model: "RSDAdapter", data: DataModule) -> Figure:
    """It needs no target label, and shows how adapting pulls one to the other."""
    source, target = (data.rows[name] for name in DOMAINS)
    predicted = model.predicted(target, target.spaced(_MOST_POINTS), "target").numpy()
    figure, panels = _panels(model.spec.targets, "Source labels and target predictions")
    for column, axes in enumerate(panels):
        values = [np.asarray(source.y)[:, column], predicted[:, column]]
        style: dict[str, Any] = {"color": list(_COLOURS.values()), "label": DOMAINS}
        axes.hist([v.astype(float) for v in values], 25, density=True, histtype="step", **style)
        axes.set(yticks=[])
    panels[0].legend()
    return figure


def angles(model: "RSDAdapter", source: Tensor, target: Tensor) -> Figure:
    """Beside the angles between the domains, those that chance leaves within one domain."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    order = torch.randperm(len(source), generator=torch.Generator().manual_seed(0))
    one, other = source[order].chunk(2)
    for name, label, pair in (
        ("target", "source and target", (one, target)),
        ("source", "two halves of the source", (one, other)),
    ):
        degrees = model.angles(*pair).rad2deg().cpu()
        axes.plot(range(1, len(degrees) + 1), degrees, "o-", color=_COLOURS[name], label=label)
    axes.set(xlabel="principal angle", ylabel="degrees", ylim=(-2, 92))
    axes.set_title("Angles between the strongest feature directions")
    axes.legend()
    return figure


def features(model: "RSDAdapter", data: DataModule, learnt: list[Tensor]) -> Figure:
    """The domains as they come, on the source's scale, and as the head sees them."""
    scaled = model.branch("source").scaled
    given = [
        torch.cat([_thinned(scaled(x.to(model.device))) for x in rows.batches(rows.spaced(len(f)))])
        for rows, f in zip((data.rows[name] for name in DOMAINS), learnt, strict=True)
    ]
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, title, pair in zip(panels, ("Inputs", "Features"), (given, learnt), strict=True):
        both = torch.cat(pair).cpu().double()
        both = both - both.mean(0)
        squares, left = torch.linalg.eigh(both @ both.T)
        points = (left * squares.clamp(min=0).sqrt())[:, [-1, -2]]
        for name, part in zip(DOMAINS, points.split([len(x) for x in pair]), strict=True):
            axes.scatter(part[:, 0], part[:, 1], 8, _COLOURS[name], alpha=0.5, label=name)
        axes.set(xlabel="first principal component", ylabel="second", title=f"{title} by domain")
    panels[0].legend()
    return figure


def _thinned(x: Tensor) -> Tensor:
    return x.flatten(1)[:, :: x[0].numel() // _MOST_VALUES + 1]
