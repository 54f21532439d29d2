"""`Ladder`: its network from the options, the training step, outputs and scores."""

import copy
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics.functional.classification import multiclass_accuracy

from lrframe import (
    Batch,
    DataModule,
    DataSpec,
    Phase,
    Rows,
    UserError,
    configuring,
    distributed,
    registry,
)
from lrframe.nn import build_encoder
from lrframe_ladder import choose
from lrframe_ladder.earlier import start_from
from lrframe_ladder.functional import pseudo_label_cost
from lrframe_ladder.inputs import Inputs, Pool, arranged_shape, distort, patch
from lrframe_ladder.layers import Backbone, Dense, Layer, make_layer
from lrframe_ladder.network import LadderNetwork, Pass
from lrframe_ladder.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The statistics and averages for prediction change slowly, so their extra pass can be rare.
_TRACK_EVERY = 5
_PRETRAINED_RATE = 1 / 50
_PATCH = 0.4  # of an image's side, at full strength
_POOL_ROWS, _POOL_VALUES = 8192, 2**22  # at most, so that seeking neighbours stays cheap
_SURVEYED = 2000  # rows


class Ladder(Options):
    """A classifier that also learns from unlabelled rows, by denoising each of its layers.

    With no labels at all, it learns an embedding and to denoise its input.
    """

    datamodule = "SemiSupervisedDataModule"
    accepts_missing = True
    monitor = ("error", "min")
    control = "supervised"
    files = ("start_from",)

    # The network.

    def build(self, spec: DataSpec) -> None:
        self._choose(choose.defaults(self, arranged_shape(spec.shape)))
        self.check_against_data()
        self.inputs = Inputs(spec.shape, self.chosen("scaling"))
        layers = self._layers()
        self._choose({"denoising_weights": choose.denoising_weights(layers, bool(spec.classes), 1)})
        weights = self._weights(len(layers))
        lowest = next((level for level, weight in enumerate(weights) if weight), len(weights))
        if self.encoder and lowest == 0:
            raise UserError("no decoder leads through --model.encoder: the input's weight is 0.")
        if not spec.classes and lowest == len(weights):
            raise UserError("without labels, only denoising can train, and it is switched off.")
        self.network = LadderNetwork(
            layers,
            classifies=bool(spec.classes),
            noise=(self.chosen("input_noise"), self.chosen("noise")),
            decoded=len(weights) - lowest,
            combinator=self._combinator,
            tied=self.tied,
            leak=self.leak,
        )
        self.average = copy.deepcopy(self.network).requires_grad_(False) if self.averaging else None
        self.scored = ("prediction",) if spec.classes else ()

    def _combinator(self, units: int) -> torch.nn.Module:
        make = registry.load("combinators", self.combinator)
        with configuring("--model.combinator_options"):
            combinator: torch.nn.Module = make(units, **self.combinator_options or {})
        return combinator

    def _choose(self, values: dict[str, Any]) -> None:
        # A saved model keeps the choices it was trained with.
        self.facts = {k: v for k, v in values.items() if getattr(self, k) is None} | self.facts

    def _layers(self) -> list[Layer]:
        shape, classes = self.inputs.shape, len(self.spec.classes)
        layers: list[Layer] = []
        specs = list(self.chosen("hidden"))
        if classes:
            specs.append(classes if self.head == "dense" else "mean")
        if self.encoder:
            shape = self.spec.shape if len(self.spec.shape) == 2 else shape  # grey, or a window
            encoder = build_encoder(self.encoder, shape, **self.encoder_options or {})
            layers.append(Backbone(shape, encoder, self.pretrained))
        elif specs and isinstance(specs[0], int):
            shape = (math.prod(shape),)  # each pixel is then a unit, with its own combinator
        for spec in specs:
            layers.append(make_layer(layers[-1].above if layers else shape, spec))
        if classes and layers[-1].above != (classes,):
            raise UserError(f"--model.head mean needs a last hidden layer of {classes} channels.")
        if not layers or len(layers[-1].above) > 1:
            raise UserError("without labels, --model.hidden must end in a width or `mean`.")
        return layers

    def _weights(self, layers: int) -> list[float]:
        """The weight of each level's denoising cost."""
        weights = list(self.chosen("denoising_weights"))
        if len(weights) not in (1, layers + 1):
            raise UserError(
                f"--model.denoising_weights has {len(weights)} values, but needs {layers + 1}: "
                f"the input and {layers} layers. One value is the top layer's alone."
            )
        padded = [0.0] * (layers + 1 - len(weights)) + weights
        return [weight * self.denoising for weight in padded]

    def prepare(self, data: DataModule) -> None:
        rows, layers = data.rows[data.main], [level.layer for level in self.network.levels]
        if self.start_from:
            start_from(self, self.start_from)
        else:
            self.inputs.fit(rows)
            if isinstance(layers[0], Backbone) and layers[0].pretrained:
                layers[0].encoder.load_pretrained()
        if self.denoising_weights is None:
            variance = float(
                self.inputs(rows.tensor(rows.spaced(1000))).var(0, correction=0).mean()
            )
            weights = choose.denoising_weights(layers, self.network.classifies, variance)
            self.facts["denoising_weights"] = weights
        if self.neighbors is None and self.spec.classes and isinstance(layers[0], Dense):
            self.facts["neighbors"] = choose.neighbors(self._make_pool())
        if self.average is not None:
            self.average.load_state_dict(self.network.state_dict())

    @property
    def predictor(self) -> LadderNetwork:
        return self.network if self.average is None else self.average

    # Training.

    def on_train_start(self) -> None:
        if self.chosen("neighbors"):
            self._pool = Pool(self._make_pool())

    def _make_pool(self) -> Tensor:
        """The scaled rows among which neighbours are sought."""
        rows = self.data.rows[self.data.main]
        count = min(_POOL_ROWS, -(-_POOL_VALUES // math.prod(rows.shape)))
        pool: Tensor = self.inputs(rows.tensor(rows.spaced(count)).to(self.device))
        return pool

    def phases(self) -> Sequence[Phase]:
        return [Phase("train", self.chosen("steps"), schedule=self.schedule)]

    def schedule(self, progress: float) -> float:
        return min(1.0, (1 - progress) / self.decay_fraction) if self.decay_fraction else 1.0

    def optimizer(self) -> torch.optim.Optimizer:
        first = self.network.levels[0].layer
        slow = list(first.parameters()) if isinstance(first, Backbone) and first.pretrained else []
        fast = [p for p in self.network.parameters() if not any(p is q for q in slow)]
        slow_rate = self.learning_rate * _PRETRAINED_RATE
        groups: list[dict[str, Any]] = [{"params": fast}, {"params": slow, "lr": slow_rate}]
        return torch.optim.Adam(groups if slow else fast, lr=self.learning_rate, fused=True)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        network, few, many = self.network, batch.get("labeled"), batch[self.data.main]
        pseudo = self.chosen("pseudo_label_weight") if few else 0
        taught = self.chosen("teacher_targets")
        passes: dict[str, Pass] = {}
        if few:
            seen = self.inputs(few["x"])
            passes["labeled"] = self._noisy(seen, few["total"])
        if network.rungs or pseudo:
            x = self.inputs(many["x"])
            among = self.chosen("neighbors")
            near = self._pool.neighbour(x, many["total"], among) if among else x
            passes["noisy"] = self._noisy(near, many["total"])
            # Labelled batches are even, so where the others are not, theirs are the statistics.
            seen = x if self.even_classes or not few else seen
        if network.rungs and not taught:
            passes["clean"] = Pass(x)
        self._track(seen)
        network.encode(list(passes.values()), rate=0)
        if pseudo or (network.rungs and taught):
            with torch.no_grad():
                passes["teacher"] = self.predictor(x)

        terms: dict[str, tuple[float, Tensor]] = {}
        if few:
            entropy = F.cross_entropy(passes["labeled"].h, few["y"], reduction="none")
            terms["cross_entropy"] = 1, distributed.mean(entropy)
        if pseudo:
            logits = passes["noisy"].h, passes["teacher"].h
            cost = pseudo_label_cost(*logits, self.pseudo_label_threshold)
            terms["pseudo_label"] = pseudo, cost
        if network.rungs:
            weights = self._weights(len(network.levels))
            costs = network.costs(passes["noisy"], passes["teacher" if taught else "clean"])
            terms |= {f"denoising_{i}": (weights[i], costs[i]) for i in sorted(costs)}
        loss = torch.stack([weight * cost.float() for weight, cost in terms.values()]).sum()
        return {"loss": loss, **{name: cost for name, (_, cost) in terms.items()}}

    def _noisy(self, x: Tensor, rows: int) -> Pass:
        """A pass over `x`, this rank's shard of `rows`, distorted if that is asked for."""
        if (strength := self.chosen("augment")) or self.flip:
            x = patch(distort(x, rows, strength, self.flip), rows, _PATCH * strength)
        return Pass(x, rows)

    @torch.no_grad()
    def _track(self, x: Tensor) -> None:
        """Update the average of the weights, and the statistics for prediction."""
        step = self.global_step
        if step >= 10 * _TRACK_EVERY and step % _TRACK_EVERY:
            return
        early = 4 / (step + 4)  # forgets the random start soon
        if self.average is not None:
            rate = min(1, max(early, _TRACK_EVERY / (self.averaging * self.plan.steps)))
            for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(now, rate)
        self.predictor.track(x, max(0.1, early))

    # Using the model.

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        network = self.predictor
        clean = network(self.inputs(x))
        if network.classifies:
            probabilities = clean.h.float().softmax(1)
            confidence, prediction = probabilities.max(1)
            return {
                "prediction": prediction,
                "confidence": confidence,
                "probabilities": probabilities,
            }
        outputs = {"embedding": clean.h}
        if self.denoises_input:
            outputs["denoised"] = self.inputs.inverse(network.decode(clean, None)[-1])
        return outputs

    @property
    def denoises_input(self) -> bool:
        return len(self.network.rungs) > len(self.network.levels)

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        if not (classes := len(self.spec.classes)):
            return {}
        each = multiclass_accuracy(outputs["prediction"], y, classes, average=None)
        overall = multiclass_accuracy(outputs["prediction"], y, classes, average="micro")
        return {"error": 1 - float(overall), "balanced_error": 1 - float(each[y.unique()].mean())}

    def survey(self, data: DataModule) -> Tensor:
        """The probabilities (rows, classes) of rows spread evenly through the training data."""
        rows = data.rows[data.main]
        some = Rows(rows.x[rows.spaced(_SURVEYED)])
        return torch.cat([outputs["probabilities"] for outputs in self.outputs(some)])

    def measure(self, data: DataModule) -> dict[str, float]:
        if not self.spec.classes:
            return {}
        confidence, prediction = self.survey(data).max(1)
        largest = float(prediction.bincount().max()) / len(prediction)
        return {"confidence": float(confidence.mean()), "largest_class": largest}

    def baselines(self) -> dict[str, dict[str, Any]]:
        if hasattr(self, "spec") and not self.spec.classes:
            return {}
        return {"supervised": {"denoising": False, "pseudo_label_weight": 0.0, "start_from": None}}

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        from lrframe_ladder.figures import figures

        return figures(self, data)
