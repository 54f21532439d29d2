"""What to look at after adapting: the predictions, the angles, and the features by domain."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from lrframe import DataModule, Rows
from lrframe_rsd.shift import spaced

if TYPE_CHECKING:
    from lrframe_rsd.method import RSDAdapter

_MOST_OUTPUTS = 12
_MOST_POINTS = 2000
_COLOURS = {"source": "tab:blue", "target": "tab:orange"}


def figures(model: "RSDAdapter", data: DataModule) -> dict[str, Figure]:
    source, _ = model.sample(data.rows["source"], "source")
    target, _ = model.sample(data.rows["target"], "target")
    drawn = {"angles": angles(model, source, target), "features": features(source, target)}
    splits = data.scoring_splits()
    if name := next((name for name in ("test", "target") if name in splits), None):
        drawn["predictions"] = predictions(model, splits[name], name)
    return drawn


def predictions(model: "RSDAdapter", rows: Rows, split: str) -> Figure:
    index = spaced(rows, _MOST_POINTS)
    truth = np.asarray(rows.y)[index]
    predicted = torch.cat([out["prediction"] for out in model.outputs(Rows(rows.x[index]))])
    names = model.spec.targets[:_MOST_OUTPUTS]
    across = min(len(names), 4)
    down = -(-len(names) // across)
    figure = Figure(figsize=(1 + 3.4 * across, 0.6 + 3.4 * down), layout="constrained")
    figure.suptitle(f"Predicted against true, {split} rows")
    for column, name in enumerate(names):
        axes = figure.add_subplot(down, across, column + 1)
        axes.scatter(truth[:, column], predicted[:, column], 8, _COLOURS["target"], alpha=0.5)
        centre = float(predicted[:, column].mean())
        axes.axline((centre, centre), slope=1, color="grey", linewidth=1)
        axes.set(xlabel="true", ylabel="predicted")
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_title(name, parse_math=False)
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


def features(source: Tensor, target: Tensor) -> Figure:
    both = torch.cat([source, target]).cpu().double()
    left, strengths, _ = torch.linalg.svd(both - both.mean(0), full_matrices=False)
    points = torch.nn.functional.pad(left * strengths, (0, 1))[:, :2]
    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    for name, part in zip(_COLOURS, points.split([len(source), len(target)]), strict=True):
        axes.scatter(part[:, 0], part[:, 1], 8, _COLOURS[name], alpha=0.5, label=name)
    axes.set(xlabel="first principal component", ylabel="second", title="Features by domain")
    axes.legend()
    return figure
