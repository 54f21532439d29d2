"""`Ladder`: options, training step, scores and baseline."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics.functional.classification import multiclass_accuracy

from lrframe import Batch, DataModule, DataSpec, Method, Rows, UserError, distributed
from lrframe.nn import Scale
from lrframe_ladder.network import LadderNetwork

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The statistics for prediction change slowly, so their extra pass need not run at every step.
_TRACK_EVERY = 5
_SURVEYED = 2000  # rows


class Ladder(Method):
    """A classifier that also learns from unlabelled rows, by denoising each of its layers.

    Args:
        hidden: The widths of the hidden layers. By default the paper's for 256 features or more,
            else 256, 128, 64.
        noise: The standard deviation of the noise at each layer (sigma).
        denoising: Whether to use the unlabelled rows. Without, only the labels train.
        denoising_weights: The weight of each layer's denoising cost (lambda): input, hidden
            layers, output. By default chosen from the number and spread of the features.
        scaling: `range` maps all inputs together to 0-1; `standard` gives each feature zero mean
            and unit variance; `auto` takes the first for images and the second for vectors.
        learning_rate: Adam's learning rate.
        decay_fraction: The last part of the run, over which the learning rate falls to 0.
        steps: The length of the run, unless --trainer.max_steps is given.
    """

    datamodule = "SemiSupervisedDataModule"
    accepts_missing = True
    monitor = ("error", "min")
    control = "supervised"

    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        noise: float = 0.3,
        denoising: bool = True,
        denoising_weights: Sequence[float] | None = None,
        scaling: Literal["auto", "range", "standard"] = "auto",
        learning_rate: float = 0.002,
        decay_fraction: float = 1 / 3,
        steps: int = 3000,
    ) -> None:
        super().__init__()
        self.hidden = hidden
        self.noise = noise
        self.denoising = denoising
        self.denoising_weights = denoising_weights
        self.scaling = scaling
        self.learning_rate = learning_rate
        self.decay_fraction = decay_fraction
        self.steps = steps

    def build(self, spec: DataSpec) -> None:
        features = math.prod(spec.shape)
        suited = (1000, 500, 250, 250, 250) if features >= 256 else (256, 128, 64)
        widths = [features, *(suited if self.hidden is None else self.hidden), len(spec.classes)]
        weights = self.denoising_weights
        if weights is not None and len(weights) != len(widths):
            raise UserError(
                f"--model.denoising_weights has {len(weights)} values, but needs "
                f"{len(widths)}: the input, {len(widths) - 2} hidden layers and the output."
            )
        if min(widths) < 1 or min(weights or [0]) < 0:
            raise UserError("--model.hidden must be positive, and denoising_weights not negative.")
        self.scale = Scale(spec.shape)
        self.network = LadderNetwork(widths, self.noise)
        self.network.decoder.requires_grad_(self.denoising)
        self.network.combinators.requires_grad_(self.denoising)

    def prepare(self, data: DataModule) -> None:
        is_image = len(self.spec.shape) > 1
        if self.scaling == "range" or (self.scaling == "auto" and is_image):
            self.scale.fit_range(data.rows["unlabeled"])
        else:
            self.scale.fit_standard(data.rows["unlabeled"])
        if self.denoising and self.denoising_weights is None:
            self.facts["denoising_weights"] = self._choose_weights(data.rows["unlabeled"])

    def _choose_weights(self, rows: Rows) -> list[float]:
        """The paper's weights, lowered for few or widely spread features.

        Costs are means over units, so the paper's 1000 would there drown the labels.
        """
        x = self._inputs(rows.tensor(np.arange(0, len(rows), len(rows) // 1000 + 1)))
        first = min(1000, x.shape[1] / max(float(x.var(0).mean()), 1e-6))
        return [round(first, 1), round(first / 100, 3), *[0.1] * (len(self.network.layers) - 1)]

    def schedule(self, progress: float) -> float:
        return min(1.0, (1 - progress) / self.decay_fraction) if self.decay_fraction else 1.0

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        labeled, rows = self._inputs(batch["labeled"]["x"]), batch["labeled"]["total"]
        if self.denoising:
            unlabeled = self._inputs(batch["unlabeled"]["x"])
            logits, costs = self.network.semi_supervised(labeled, unlabeled, rows)
        else:
            logits, costs = self.network.supervised(labeled, rows), []
        entropy = distributed.mean(F.cross_entropy(logits, batch["labeled"]["y"], reduction="none"))
        step = self.global_step
        if step < 10 * _TRACK_EVERY or step % _TRACK_EVERY == 0:
            self.network.track(labeled, rate=max(0.1, 4 / (step + 4)))
        weights = self.denoising_weights or self.facts.get("denoising_weights", [])
        return {
            "loss": entropy + sum(w * cost for w, cost in zip(weights, costs, strict=False)),
            "cross_entropy": entropy,
            **{f"denoising_{level}": cost for level, cost in enumerate(costs)},
        }

    def _inputs(self, x: Tensor) -> Tensor:
        scaled: Tensor = self.scale(x)
        return scaled.flatten(1)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        probabilities = self.network(self._inputs(x)).float().softmax(1)
        confidence, prediction = probabilities.max(1)
        return {"prediction": prediction, "confidence": confidence, "probabilities": probabilities}

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        classes = len(self.spec.classes)
        each = multiclass_accuracy(outputs["prediction"], y, classes, average=None)
        overall = multiclass_accuracy(outputs["prediction"], y, classes, average="micro")
        return {"error": 1 - float(overall), "balanced_error": 1 - float(each[y.unique()].mean())}

    def survey(self, data: DataModule) -> Tensor:
        """The probabilities (rows, classes) of rows spread evenly through the training data."""
        rows = data.rows["unlabeled"]
        index = np.arange(0, len(rows), len(rows) // _SURVEYED + 1)
        return torch.cat([out["probabilities"] for out in self.outputs(Rows(rows.x[index]))])

    def measure(self, data: DataModule) -> dict[str, float]:
        confidence, prediction = self.survey(data).max(1)
        largest = float(prediction.bincount().max()) / len(prediction)
        return {"confidence": float(confidence.mean()), "largest_class": largest}

    def baselines(self) -> dict[str, dict[str, Any]]:
        return {"supervised": {"denoising": False}}

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        from lrframe_ladder.figures import figures

        return figures(self, data, self.survey(data))
