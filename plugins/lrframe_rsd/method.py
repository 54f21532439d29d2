"""`RSDAdapter`: the decision to adapt, the training step, scores and baselines."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from lrframe import Batch, DataModule, DataSpec, Rows, UserError, distributed, registry
from lrframe.nn import build_encoder
from lrframe_rsd import disturb, functional, inputs, shift
from lrframe_rsd.alignments import Alignment
from lrframe_rsd.network import Branch, Domain, Regressor
from lrframe_rsd.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETTLING_ROWS = 4096
_SAMPLE_ROWS = 500
_MEASURED_RANK = 10


class RSDAdapter(Options):
    __doc__ = Options.__doc__

    datamodule = "SourceTargetDataModule"
    accepts_missing = True
    monitor = ("mae", "min")
    control = "source_only"

    def build(self, spec: DataSpec) -> None:
        self.check_options()
        name = self._encoder_name = (
            inputs.suited_encoder(spec.shape) if self.encoder == "auto" else self.encoder
        )
        if self.jitter and len(spec.shape) not in (2, 3):
            raise UserError(f"--model.jitter is for images, not rows of shape {spec.shape}.")
        with _checking("encoder_options"):
            options = inputs.suited_options(name) | (self.encoder_options or {})
            encoder = build_encoder(name, spec.shape, **options)
        if encoder.out_features < 2:
            raise UserError(
                "the encoder must give at least 2 features. See --model.encoder_options."
            )
        self.network = Regressor(Branch(spec.shape, encoder), len(spec.targets))
        self.align: Alignment | None = None
        if self.alignment is not None:
            with _checking("alignment_options"):
                make = registry.load("alignments", self.alignment)
                self.align = make(**self.alignment_options or {})

    def prepare(self, data: DataModule) -> None:
        source, target, network = data.rows["source"], data.rows["target"], self.network
        self.facts["adapted"] = self.adapt == "always"
        for rows in (source, target) if self.adapt == "always" else (source,):
            if min(len(rows), data.batch_size) < 2:
                raise UserError(f"{rows.origin}: batch norm needs at least 2 rows in a batch.")
        if self.adapt == "auto":
            share = self.facts["target_outside"] = shift.share_outside(source, target)
            self.facts["adapted"] = shift.is_another_domain(share, min(len(source), len(target)))
        if self.pretrained:
            network.source.encoder.load_pretrained()
        network.fit_labels(torch.as_tensor(source.y))
        inputs.fit_scale(network.source.scale, source, self._encoder_name, source)
        network.target.load_state_dict(network.source.state_dict())
        if self._separate:
            inputs.fit_scale(network.target.scale, target, self._encoder_name, source)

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
            # Their mean is left for `finish`: the network would only learn these rows by heart.
            terms["target_regression"] = self._cost(errors - distributed.mean(errors))
            few = batch["target_labeled"]["total"] / batch["source"]["total"]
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
            rows = [self._disturbed(branch.scale(batch[n]["x"]), batch[n]["total"]) for n in names]
            parts = branch.encoder(torch.cat(rows)).split([len(x) for x in rows])
            features.update(zip(names, parts, strict=True))
        return features

    def _disturbed(self, x: Tensor, total: int) -> Tensor:
        return disturb.with_noise(disturb.with_jitter(x, total, self.jitter), total, self.noise)

    def _errors(self, features: Tensor, part: Batch) -> Tensor:
        errors: Tensor = self.network.head(features) - self.network.standardized(part["y"])
        return errors

    def _cost(self, errors: Tensor) -> Tensor:
        return distributed.mean(errors.abs() if self.loss == "absolute" else errors.square()).mean()

    @torch.no_grad()
    def finish(self) -> None:
        rows, network = self.data.rows, self.network
        if self._separate:
            network.target.settle(self._settling(rows["target"]))
        mixed = self.facts["adapted"] and not self._separate
        network.source.settle(self._settling(rows["source"], *[rows["target"]] * mixed))
        if "target_labeled" in rows and self.adapt != "never":
            features, index = self.sample(rows["target_labeled"], "target")
            y = torch.as_tensor(rows["target_labeled"].y)[index].to(self.device)
            network.correction.copy_((y - network.values(features)).mean(0))

    def _settling(self, *splits: Rows) -> Iterator[Tensor]:
        """This rank's shards of large random batches with rows of each split."""
        orders = [torch.randperm(len(rows))[:_SETTLING_ROWS].numpy() for rows in splits]
        size = max(len(splits[0].stretches()[0]), self.data.batch_size)
        batches = -(-max(map(len, orders)) // size)
        for start in range(batches):
            parts = [rows.tensor(o[start::batches]) for rows, o in zip(splits, orders, strict=True)]
            x = torch.cat(parts)
            yield x[distributed.shard(len(x))].to(self.device)

    # Using the model.

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        values = self.network.values(self.branch(self.domain)(x))
        if self.domain == "target":
            values = values + self.network.correction
        return {"prediction": values}

    def loaded(self, changed: list[str]) -> None:
        if fixed := [name for name in changed if name in ("adapt", "statistics", "alignment")]:
            raise UserError(f"--model.{fixed[0]} cannot change in a trained model. Train again.")

    @torch.no_grad()
    def sample(self, rows: Rows, domain: Domain) -> tuple[Tensor, np.ndarray]:
        """The features of some evenly spaced rows, and the numbers of those rows."""
        index, branch = shift.spaced(rows, _SAMPLE_ROWS), self.branch(domain)
        training = branch.training
        branch.eval()
        batches = np.array_split(index, -(-len(index) // len(rows.stretches()[0])))
        features = torch.cat([branch(rows.tensor(part).to(self.device)) for part in batches])
        branch.train(training)
        return features, index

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

    def validation_step(self, batch: Batch) -> None:
        with self.serving("source"):
            super().validation_step(batch)

    def evaluate(self, rows: Rows) -> dict[str, float]:
        is_val = hasattr(self, "data") and rows is self.data.scoring_splits().get("val")
        with self.serving("source" if is_val else self.domain):
            return super().evaluate(rows)

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        errors = (outputs["prediction"].double() - y).abs().mean(0).tolist()
        each = {f"mae_{name}": e for name, e in zip(self.spec.targets, errors, strict=True)}
        return {"mae": sum(errors), **(each if len(errors) > 1 else {})}

    @torch.no_grad()
    def measure(self, data: DataModule) -> dict[str, float]:
        source, index = self.sample(data.rows["source"], "source")
        target, _ = self.sample(data.rows["target"], "target")
        errors = self.network.values(source).cpu() - torch.as_tensor(data.rows["source"].y)[index]
        return {
            "source_mae": float(errors.abs().mean(0).sum()),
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


@contextmanager
def _checking(option: str) -> Iterator[None]:
    """Blame an option if the part that it configures cannot be made."""
    try:
        yield
    except UserError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"--model.{option} cannot be used: {error}") from error
