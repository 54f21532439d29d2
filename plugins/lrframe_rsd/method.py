"""`RSDAdapter`: the decision to adapt, the training step, scores and baselines."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from lrframe import Batch, DataModule, DataSpec, Rows, UserError, configuring, distributed, registry
from lrframe.nn import build_encoder
from lrframe_rsd import disturb, functional, inputs, shift
from lrframe_rsd.alignments import Alignment
from lrframe_rsd.network import DOMAINS, Branch, Domain, Regressor
from lrframe_rsd.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETTLING_ROWS = 4096
_SAMPLE_ROWS = 500
_MEASURED_RANK = 10


class RSDAdapter(Options):
    """A regressor that learns from a labelled source domain and serves an unlabelled target."""

    datamodule = "SourceTargetDataModule"
    accepts_missing = True
    monitor = ("mae", "min")
    control = "source_only"

    def build(self, spec: DataSpec) -> None:
        name = self.encoder
        if name == "auto":
            name = self.facts.setdefault("encoder", inputs.suited_encoder(spec.shape))
        if self.jitter and len(spec.shape) not in (2, 3):
            raise UserError(f"--model.jitter is for images, not rows of shape {spec.shape}.")
        options = inputs.suited_options(name) | (self.encoder_options or {})
        encoder = build_encoder(name, spec.shape, **options)
        if encoder.out_features < 2:
            raise UserError(
                "the encoder must give at least 2 features. See --model.encoder_options."
            )
        branch = Branch(spec.shape, encoder)
        self.network = Regressor(branch, len(spec.targets), spec.indicators)
        self.align: Alignment | None = None
        if self.alignment is not None:
            # On spectra the penalty gains nothing, and makes one seed much unlike the next.
            usual = {"mismatch": 0.0} if self.alignment == "rsd" and len(spec.shape) == 1 else {}
            with configuring("--model.alignment_options"):
                make = registry.load("alignments", self.alignment)
                self.align = make(**usual | (self.alignment_options or {}))

    def prepare(self, data: DataModule) -> None:
        source, target, network = data.rows["source"], data.rows["target"], self.network
        self.facts["adapted"] = self.adapt == "always"
        for rows in (source, target) if self.adapt == "always" else (source,):
            if min(len(rows), data.batch_size) < 2:
                raise UserError(f"{rows.origin}: batch norm needs at least 2 rows in a batch.")
        if self.adapt == "auto":
            self.facts |= shift.decide(source, target, network.marks)
        if self.pretrained:
            network.source.encoder.load_pretrained()
        network.fit_labels(source)
        domains = [source, target][: 1 + self._separate]
        scales = [network.source.scale, network.target.scale][: len(domains)]
        network.target.load_state_dict(network.source.state_dict())
        if network.source.encoder.has_pretrained or inputs.are_pixels(source):
            for scale, rows in zip(scales, domains, strict=True):
                scale.fit_range(rows)
        else:
            inputs.fit_scales(scales, domains, network.marks)

    @property
    def _separate(self) -> bool:
        return bool(self.facts["adapted"]) and self.statistics == "per_domain"

    def branch(self, domain: Domain) -> Branch:
        """The branch that serves a domain."""
        return self.network.target if domain == "target" and self._separate else self.network.source

    # Training.

    def optimizer(self) -> torch.optim.Optimizer:
        encoder = self.network.source.encoder
        gentle = {"lr": self.learning_rate / 10, "weight_decay": 0.0}
        groups: list[dict[str, Any]] = [
            {"params": self.network.head.parameters()},
            {"params": encoder.parameters()}
            | (gentle if self.pretrained and encoder.has_pretrained else {}),
        ]
        return torch.optim.AdamW(
            groups, self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def schedule(self, progress: float) -> float:
        return min(1.0, 2 * (1 - progress))

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        features = self._features(batch)
        loss = self._cost(self._errors(features["source"], batch["source"]))
        terms = {"regression": loss}
        if "target_labeled" in features:
            errors = self._errors(features["target_labeled"], batch["target_labeled"])
            count = batch["target_labeled"]["total"]
            # Their middle is left for `finish`: the network would only learn these rows by heart.
            middle = distributed.gather(errors.detach().float(), count).quantile(0.5, 0)
            terms["target_regression"] = self._cost(errors - middle)
            few = count / batch["source"]["total"]
            loss = loss + min(few, 1) * terms["target_regression"]
        whole = {
            name: distributed.gather(features[name], batch[name]["total"])
            for name in ("source", "target")
            if name in features
        }
        terms |= {f"{name}_norm": f.detach().norm(dim=1).mean() for name, f in whole.items()}
        if self.align is not None and "target" in whole:
            with torch.autocast(self.device.type, enabled=False):
                distance, parts = self.align(*_equally_many(whole["source"], whole["target"]))
            loss, terms = loss + self._weight(self.align) * distance, terms | parts
        return {"loss": loss, **terms}

    def _weight(self, alignment: Alignment) -> float:
        if self.alignment_weight is not None:
            return self.alignment_weight
        return alignment.weight / (10 if len(self.spec.shape) == 1 else 1)

    def _features(self, batch: Batch) -> dict[str, Tensor]:
        """This rank's features for each split in use. Splits that share statistics go together."""
        groups: dict[Branch, list[str]] = {self.network.source: ["source"]}
        if self.facts["adapted"]:
            groups.setdefault(self.branch("target"), []).append("target")
        if "target_labeled" in batch and self.adapt != "never":
            groups[self.branch("target")].append("target_labeled")
        features: dict[str, Tensor] = {}
        for branch, names in groups.items():
            rows = [self._disturbed(branch.scaled(batch[n]["x"]), batch[n]["total"]) for n in names]
            parts = branch.encoder(torch.cat(rows)).split([len(x) for x in rows])
            features.update(zip(names, parts, strict=True))
        return features

    def _disturbed(self, x: Tensor, total: int) -> Tensor:
        return disturb.with_noise(disturb.with_jitter(x, total, self.jitter), total, self.noise)

    def _errors(self, features: Tensor, part: Batch) -> Tensor:
        wanted = self.network.standardized(part["y"], part["x"])
        errors: Tensor = self.network.head(features) - wanted
        return errors

    def _cost(self, errors: Tensor) -> Tensor:
        return distributed.mean(errors.abs() if self.loss == "absolute" else errors.square()).mean()

    def _settle(self) -> None:
        rows, network = self.data.rows, self.network
        if self._separate:
            network.target.settle(self._settling(rows["target"]))
        mixed = self.facts["adapted"] and not self._separate
        network.source.settle(self._settling(rows["source"], *[rows["target"]] * mixed))

    @torch.no_grad()
    def finish(self) -> None:
        rows, network = self.data.rows, self.network
        self._settle()
        if "target_labeled" in rows and self.adapt != "never":
            network.correction.zero_()
            network.correction.copy_(
                self._misses(rows["target_labeled"], "target").quantile(0.5, 0)
            )

    def _misses(self, rows: Rows, domain: Domain) -> Tensor:
        """The labels of some evenly spaced rows, less their predictions."""
        index = rows.spaced(_SAMPLE_ROWS)
        return torch.as_tensor(rows.y)[index] - self.predicted(rows, index, domain)

    def _settling(self, *splits: Rows) -> Iterator[Tensor]:
        """This rank's shards of large random batches with rows of each split."""
        orders = [torch.randperm(len(rows))[:_SETTLING_ROWS].numpy() for rows in splits]
        size = max(splits[0].batch_size, self.data.batch_size)
        batches = -(-max(map(len, orders)) // size)
        for start in range(batches):
            parts = [rows.tensor(o[start::batches]) for rows, o in zip(splits, orders, strict=True)]
            x = torch.cat(parts)
            yield x[distributed.shard(len(x))].to(self.device)

    # Using the model.

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        values = self.network.values(self.branch(self.domain), x)
        if self.domain == "target":
            values = values + self.network.correction
        return {"prediction": values}

    def predicted(self, rows: Rows, index: np.ndarray, domain: Domain) -> Tensor:
        """The predictions for the rows at `index`, on the CPU."""
        with self.serving(domain):
            return torch.cat([out["prediction"] for out in self.outputs(Rows(rows.x[index]))])

    @torch.no_grad()
    def sample(self, rows: Rows, domain: Domain) -> Tensor:
        """The features of some evenly spaced rows."""
        batches, branch = rows.batches(rows.spaced(_SAMPLE_ROWS)), self.branch(domain)
        training = branch.training
        features = torch.cat([branch.eval()(x.to(self.device)) for x in batches])
        branch.train(training)
        return features

    @staticmethod
    def angles(source: Tensor, target: Tensor) -> Tensor:
        """The principal angles between the strongest directions of two samples of features."""
        rank = min(functional.telling_rank(side, _MEASURED_RANK) for side in (source, target))
        return functional.principal_angles(source, target, rank)

    # Scores. `val` holds source rows, so that no target label chooses a checkpoint.

    @contextmanager
    def serving(self, domain: Domain) -> Iterator[None]:
        """Take rows to come from `domain` for a while."""
        usual, self.domain = self.domain, domain
        try:
            yield
        finally:
            self.domain = usual

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "fit":  # or a step would be judged by stale statistics
            self._settle()

    def validation_step(self, batch: Batch) -> None:
        with self.serving("source"):
            super().validation_step(batch)

    def evaluate(self, rows: Rows) -> dict[str, float]:
        splits = self.data.scoring_splits() if hasattr(self, "data") else {}
        known: dict[str, Domain] = {"val": "source", "target": "target"}
        domain = next((d for name, d in known.items() if splits.get(name) is rows), self.domain)
        with self.serving(domain):
            return super().evaluate(rows)

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        errors = (outputs["prediction"].double() - y).abs().mean(0).tolist()
        each = {f"mae_{name}": e for name, e in zip(self.spec.targets, errors, strict=True)}
        return {"mae": sum(errors), **(each if len(errors) > 1 else {})}

    @torch.no_grad()
    def measure(self, data: DataModule) -> dict[str, float]:
        source, target = (self.sample(data.rows[name], name) for name in DOMAINS)
        return {
            "source_mae": float(self._misses(data.rows["source"], "source").abs().mean(0).sum()),
            "subspace_distance": float(self.angles(source, target).sin().sum()),
        }

    def baselines(self) -> dict[str, dict[str, Any]]:
        return {
            "constant": {"adapt": "never", "steps": 0},
            "source_only": {"adapt": "never"},
            "statistics_only": {"adapt": "always", "statistics": "per_domain", "alignment": None},
        }

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        from lrframe_rsd.figures import figures

        return figures(self, data)


def _equally_many(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both batches, the longer cut to a random choice of rows that is the same on every rank."""
    rows = min(len(source), len(target))
    source, target = (
        f if len(f) == rows else f[torch.randperm(len(f))[:rows]] for f in (source, target)
    )
    return source, target
