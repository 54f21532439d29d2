"""What to look at after training a ladder."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from lrframe import DataModule, Method, Rows
from lrframe_ladder.network import Pass

if TYPE_CHECKING:
    from lrframe_ladder.method import Ladder

_MOST_NAMED = 30
_SHOWN = 8  # samples


def figures(model: "Ladder", data: DataModule) -> dict[str, Figure]:
    drawn = {}
    if model.spec.classes:
        splits = data.scoring_splits()
        if name := next((name for name in ("test", "val", "unlabeled") if name in splits), None):
            drawn["confusion"] = confusion(model, splits[name], name)
        drawn["predictions"] = predictions(model, model.survey(data))
    if model.network.rungs:
        rows = data.rows[data.main]
        drawn |= denoising(model, rows.tensor(rows.spaced(100)).to(model.device))
    return drawn


@torch.no_grad()
def denoising(model: "Ladder", x: Tensor) -> dict[str, Figure]:
    """The decoder at work on one batch, with the noise of training."""
    network, clean = model.predictor, Pass(model.inputs(x))
    noisy, shape = Pass(clean.h, len(x)), model.inputs.shape
    model.reseed(4)
    network.encode([noisy, clean], rate=0)
    drawn = {"costs": costs(network.costs(noisy, clean))}
    if model.denoises_input:
        stages = clean.p[0], noisy.z[0], network.decode(noisy, 0)[-1]
        drawn["denoised"] = samples(*(s.reshape(-1, *shape)[:_SHOWN].cpu() for s in stages))
    return drawn


def costs(by_level: dict[int, Tensor]) -> Figure:
    figure = Figure(figsize=(4, 3), layout="constrained")
    axes = figure.subplots()
    levels = sorted(by_level)
    names = [str(level or "input") for level in levels]
    axes.bar_label(axes.bar(names, [float(by_level[i]) for i in levels]), fmt="%.2g", size=8)
    axes.set(title="Denoising cost by layer", xlabel="layer", ylabel="mean squared error")
    axes.margins(y=0.1)
    return figure


def samples(*stages: Tensor) -> Figure:
    """Scaled inputs as they are, with noise, and denoised."""
    names, clean = ("input", "with noise", "denoised"), stages[0]
    figure = Figure(figsize=(7, 3), layout="constrained")
    if clean.ndim == 4:
        low, high = clean.min(), clean.max()
        for axes, name, stage in zip(figure.subplots(3), names, stages, strict=True):
            strip = ((torch.cat(list(stage), 1) - low) / (high - low + 1e-12)).clamp(0, 1)
            axes.imshow(strip if strip.shape[2] == 3 else strip[..., 0], "gray", vmin=0, vmax=1)
            axes.set(ylabel=name, xticks=[], yticks=[])
        return figure
    panels = figure.subplots(2, sharex=True)
    for row, axes in enumerate(panels[: len(clean)]):
        for name, stage, style in zip(names, stages, ("k-", "C7.", "C1-"), strict=True):
            axes.plot(stage[row], style, label=name, linewidth=1, markersize=3)
    panels[0].legend(ncols=3, fontsize=8)
    panels[1].set(xlabel="feature", ylabel="scaled value")
    return figure


def predictions(model: Method, probabilities: Tensor) -> Figure:
    confidence, predicted = probabilities.max(1)
    classes = [str(name) for name in model.spec.classes]
    shares = predicted.bincount(minlength=len(classes)) / len(predicted)
    figure = Figure(figsize=(3.2, 5.5), layout="constrained")
    above, below = figure.subplots(2)
    above.barh(range(len(classes)), shares.numpy())
    above.set(title="Predicted classes", xlabel="share of training rows")
    above.invert_yaxis()
    above.locator_params("x", nbins=3)
    if len(classes) <= _MOST_NAMED:
        above.set_yticks(range(len(classes)), _shortened(classes), parse_math=False)
    below.hist(confidence.numpy(), bins=20, range=(0, 1))
    below.set(xlabel="confidence", ylabel="rows")
    return figure


def _shortened(names: list[str]) -> list[str]:
    return [name if len(name) <= 16 else f"{name[:15]}…" for name in names]


def confusion(model: Method, rows: Rows, split: str) -> Figure:
    classes = [str(name) for name in model.spec.classes]
    predicted = torch.cat([outputs["prediction"] for outputs in model.outputs(rows)])
    counts = multiclass_confusion_matrix(
        predicted, torch.as_tensor(rows.y), len(classes), ignore_index=-1
    ).numpy()
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    figure = Figure(figsize=(6, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true", title=f"Confusion on the {split} rows")
    if len(classes) <= _MOST_NAMED:
        classes = _shortened(classes)
        turn = 90 if max(map(len, classes)) > 3 else 0
        # A class name with dollar signs is text, not mathematics.
        axes.set_xticks(range(len(classes)), classes, rotation=turn, parse_math=False)
        axes.set_yticks(range(len(classes)), classes, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            count = str(counts[row, column])
            axes.text(column, row, count, ha="center", va="center", color=colour, size=8)
    return figure
