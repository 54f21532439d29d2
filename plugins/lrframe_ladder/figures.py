"""What to look at after training a ladder."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from lrframe import DataModule, Method, Rows

_MOST_NAMED = 30


def figures(model: Method, data: DataModule, probabilities: Tensor) -> dict[str, Figure]:
    """What is predicted, after the confusion on the most telling split with labels, if any."""
    splits = data.scoring_splits()
    name = next((name for name in ("test", "val", "unlabeled") if name in splits), None)
    drawn = {"confusion": confusion(model, splits[name], name)} if name else {}
    return {**drawn, "predictions": predictions(model, probabilities)}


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
