"""What to look at after training a ladder."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torchmetrics.functional.classification import multiclass_confusion_matrix

from lrframe import DataModule, Method, Rows

_MOST_NAMED = 30


def figures(model: Method, data: DataModule) -> dict[str, Figure]:
    """The confusion matrix of the most telling split that has labels held back, if any."""
    splits = data.scoring_splits()
    for name in ("test", "val", "unlabeled"):
        if name in splits:
            return {"confusion": confusion(model, splits[name], name)}
    return {}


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
        turn = 90 if max(map(len, classes)) > 3 else 0
        # A class name with dollar signs is text, not mathematics.
        axes.set_xticks(range(len(classes)), classes, rotation=turn, parse_math=False)
        axes.set_yticks(range(len(classes)), classes, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            count = str(counts[row, column])
            axes.text(column, row, count, ha="center", va="center", color=colour, size=8)
    return figure
