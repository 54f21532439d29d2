"""What to look at after a fit: the split of some rows, and the scores against the alarm."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from lrframe import Rows

if TYPE_CHECKING:
    from lrframe_rpca.method import RPCAEncoder

_MOST_ROWS = 400
_EXAMPLES = 6


def figures(model: "RPCAEncoder", rows: Rows) -> dict[str, Figure]:
    index = model.fit_index()
    if model.spec.info.get("kind") == "sound":  # a spectrogram has to be unbroken
        index = np.arange(min(len(rows), _MOST_ROWS))
    index = index[:: -(-len(index) // _MOST_ROWS)]
    x = rows.tensor(index)
    with torch.no_grad():  # the pipeline itself, which never updates the dictionary
        batches = [model.pipeline(part.to(model.device)) for part in x.split(16)]
    found = {name: torch.cat([batch[name] for batch in batches]).cpu() for name in batches[0]}
    drawn = {"scores": _scores(index, found["score"], model.facts["alarm_threshold"])}
    if not model.pipeline.detector.pictures:
        return drawn | {"split": _matrices(model, x, found)}
    if "aligned" in found:
        drawn["mean_image"] = _pictures(
            {"mean": torch.stack([x.nanmean(0), found["aligned"].nanmean(0)])},
            ["before alignment", "after alignment"],
        )
    # From the calmest row to the most unusual.
    chosen = found["score"].argsort()[torch.linspace(0, len(x) - 1, _EXAMPLES).long()]
    found = {"input": x, **found, "sparse": found["sparse"].abs(), "mask": found["mask"].float()}
    shown = [name for name in ("input", "aligned", "low_rank", "sparse", "mask") if name in found]
    titles = [f"row {index[row] + 1}" for row in chosen.tolist()]
    return drawn | {"split": _pictures({name: found[name][chosen] for name in shown}, titles)}


def _scores(index: np.ndarray, scores: Tensor, threshold: float) -> Figure:
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(index + 1, scores, ".", markersize=4)
    axes.axhline(threshold, color="tab:red", label="alarm threshold")
    axes.set(xlabel="training row", ylabel="score", yscale="symlog", ylim=(0, None))
    axes.legend()
    return figure


def _pictures(lines: dict[str, Tensor], titles: list[str]) -> Figure:
    """A line of images (n, h, w[, c]) for each name, all on the first line's scale."""
    first = next(iter(lines.values())).nan_to_num(0.0)
    low, span = float(first.min()), float(first.max() - first.min()) or 1.0
    side = 1.8 * min(first.shape[1] / first.shape[2], 2)
    figure = Figure(figsize=(1.8 * len(titles), side * len(lines) + 0.3), layout="constrained")
    grid = figure.subplots(len(lines), len(titles), squeeze=False)
    for line, (name, images) in zip(grid, lines.items(), strict=True):
        levels = {"mask": images, "sparse": images / span}.get(name, (images - low) / span)
        if levels.ndim == 4 and levels.shape[3] != 3:
            levels = levels.mean(3)
        for axes, image in zip(line, levels.nan_to_num(0.0).clamp(0, 1), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[])
        line[0].set_ylabel(name.replace("_", "-"))
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, size=9)
    return figure


def _matrices(model: "RPCAEncoder", x: Tensor, found: dict[str, Tensor]) -> Figure:
    """The rows side by side: scaled columns, or a spectrogram in decibels."""
    pipeline, names = model.pipeline, model.spec.feature_names
    center, scale = pipeline.center.cpu(), pipeline.scale.cpu()
    parts = {
        "input": (x.flatten(1) - center) / scale,
        "low-rank": (found["low_rank"].flatten(1) - center) / scale,
        "sparse": found["sparse"].flatten(1) / scale,
    }
    colours, low, high, unit = "RdBu_r", -5.0, 5.0, "scaled value"
    if sound := model.spec.info.get("kind") == "sound":
        decade = 20 / model.spec.info["power"]
        parts = {name: decade * part.clamp(min=1e-6).log10() for name, part in parts.items()}
        high = float(parts["input"].max())
        colours, low, unit = "magma", high - 60, "dB"
    figure = Figure(figsize=(9, 7), layout="constrained")
    grid = figure.subplots(3, sharex=True)
    for axes, (name, part) in zip(grid, parts.items(), strict=True):
        image = axes.imshow(part.T, colours, aspect="auto", vmin=low, vmax=high, origin="lower")
        axes.set(title=name, ylabel="frequency bin" if sound else "column")
        if 0 < len(names) <= 15:
            axes.set_yticks(range(len(names)), names, size=7, parse_math=False)
    grid[-1].set_xlabel("sampled training row")
    figure.colorbar(image, ax=grid, label=unit)
    return figure
