"""`DSCNet`: its phases, the closing clustering, prediction and baselines."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from lrframe import Batch, DataModule, DataSpec, Phase, UserError, distributed
from lrframe_dscnet import network, scores
from lrframe_dscnet.atlas import Atlas
from lrframe_dscnet.choose import choose_features, choose_ridge, make_features
from lrframe_dscnet.clustering import cluster
from lrframe_dscnet.features import Features
from lrframe_dscnet.functional import (
    collapsed,
    combine,
    in_blocks,
    local_coefficients,
    ridge_coefficients,
)
from lrframe_dscnet.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DSCNet(Options):
    """Groups unlabelled images or vectors by which other rows express each one."""

    scored = ("prediction",)
    monitor = ("accuracy", "max")
    control = "raw"

    def build(self, spec: DataSpec) -> None:
        self.check_rows(spec.counts["train"])
        self.atlas = Atlas()
        self.coefficients = nn.Parameter(torch.empty(0), self.self_expression == "dense")
        self._cache: Tensor | None = None
        if "features" in self.facts:  # on loading; otherwise `prepare` chooses them
            kind, center = self.facts["features"], self.facts["centered"]
            self._build_on(make_features(self, spec.shape, kind, center))

    def _build_on(self, front: Features) -> None:
        self.front = front
        self.network = network.build(
            self.autoencoder, self.spec.shape, front.width, self.widths, self.kernels
        )

    def prepare(self, data: DataModule) -> None:
        rows = data.rows["train"]
        self.check_memory(len(rows))
        front, sample = choose_features(self, rows)
        self._build_on(front)
        self._cache = sample if len(sample) == len(rows) else None
        self._fingerprint = rows.fingerprint
        self.facts |= {"features": front.kind, "centered": front.center}
        if front.unused:
            self.facts["unused"] = list(self.spec.categories)
        if self.self_expression == "dense":
            self.coefficients = nn.Parameter(torch.zeros(len(rows), len(rows)))

    # Training.

    def phases(self) -> list[Phase]:
        dense, has_weights = self.self_expression == "dense", self.autoencoder != "none"
        usual = 0 if self.autoencoder == "residual" else 2000
        pretrain = usual if self.pretrain_steps is None else self.pretrain_steps
        return [
            Phase(
                "pretrain",
                pretrain if has_weights else 0,
                self._pretrain,
                lambda: torch.optim.Adam(self.network.parameters(), self.pretrain_rate, fused=True),
                self.schedule,
            ),
            Phase(
                "finetune",
                self.finetune_steps if has_weights or dense else 0,
                self._finetune_dense if dense else self._finetune_sparse,
                schedule=self.schedule,
                enter=self._start_finetuning,
                batch_size=self.spec.counts["train"] if dense else None,
            ),
        ]

    def schedule(self, progress: float) -> float:
        return min(0.05 + 20 * progress, 1.0, 3 * (1 - progress))

    def _features(self) -> Tensor:
        """All training rows through the fixed front, computed once: (N, width)."""
        if self._cache is None:
            with self._full_precision():
                self._cache = self.front.of_all(self.data.rows["train"])
        self._cache = self._cache.to(self.device)
        return self._cache

    def _full_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, enabled=False)

    def _pretrain(self, batch: Batch) -> dict[str, Tensor]:
        x = self._features()[batch["train"]["id"]]
        codes, norms = self.network.encode(x)
        error = _squares(x - self.network.decode(codes))
        return _means(loss=error, reconstruction=error, latent_norm=norms)

    @torch.no_grad()
    def _start_finetuning(self) -> None:
        codes = self._encode_all()
        ridge = self.facts["penalty_weight"] = choose_ridge(self, codes)
        if self.self_expression == "sparse":
            self.atlas.store(codes)
            self.atlas.index(ridge)
        elif self.coefficient_start is None:
            self.coefficients.copy_(ridge_coefficients(codes, ridge, self.penalty == "l1"))
        else:
            self.coefficients.fill_(self.coefficient_start)

    def _finetune_dense(self, batch: Batch) -> dict[str, Tensor]:
        rows, total = batch["train"]["id"], batch["train"]["total"]
        x = self._features()[rows]
        codes, norms = self.network.encode(x)
        coefficients = self.coefficients[distributed.shard(total)]
        if self.penalty == "l1":
            coefficients = coefficients.scatter(1, rows[:, None], 0.0)
        size = coefficients.abs().sum(1) if self.penalty == "l1" else _squares(coefficients)
        with self._full_precision():
            expressed = coefficients @ distributed.gather(codes, total)
        return self._terms(x, codes, expressed, norms, self.facts["penalty_weight"] * size)

    def _finetune_sparse(self, batch: Batch) -> dict[str, Tensor]:
        # A row keeps the neighbours that it had on entering the phase; their codes are fresh.
        rows, atlas = batch["train"]["id"], self.atlas
        with self._full_precision():
            links = atlas.rows[atlas.links(self.neighbors, atlas.entries[rows])]
        x = self._features()[torch.cat([rows[:, None], links], 1)]
        encoded, norms = (t.unflatten(0, x.shape[:2]) for t in self.network.encode(x.flatten(0, 1)))
        codes, neighbors = encoded[:, 0], encoded[:, 1:]
        with self._full_precision():
            expressed = combine(local_coefficients(codes.detach(), neighbors.detach()), neighbors)
        return self._terms(x[:, 0], codes, expressed, norms[:, 0], torch.zeros_like(norms[:, 0]))

    def _terms(
        self, x: Tensor, codes: Tensor, expressed: Tensor, norms: Tensor, penalty: Tensor
    ) -> dict[str, Tensor]:
        reconstruction = _squares(x - self.network.decode(expressed))
        self_expression = _squares(codes - expressed)
        return _means(
            loss=self.reconstruction_weight * reconstruction + self_expression + penalty,
            reconstruction=reconstruction,
            self_expression=self_expression,
            penalty=penalty,
            latent_norm=norms,
        )

    def _encode_all(self) -> Tensor:
        features = self._features()
        codes = in_blocks(lambda x: self.network.encode(x)[0], features, 256)
        if collapsed(features, codes, self.n_clusters or 2):
            raise UserError(
                "the autoencoder collapsed: it gives different rows the same code. Lower "
                "--model.pretrain_rate and --model.learning_rate, or raise "
                "--model.reconstruction_weight."
            )
        return codes

    # Clustering.

    @torch.no_grad()
    def finish(self) -> None:
        self.atlas.store(self._encode_all())
        self._cache = None
        self._cluster()

    def loaded(self, changed: list[str]) -> None:
        if changed and self.finished:
            self.check_memory(len(self.atlas.codes))
            if "penalty_weight" in changed:
                if self.self_expression == "dense":
                    raise UserError(
                        "--model.penalty_weight shaped a dense layer: it needs a new fit."
                    )
                self.reseed(5)
                self.facts["penalty_weight"] = choose_ridge(self, self.atlas.codes)
            self._cluster()

    @torch.no_grad()
    def _cluster(self) -> None:
        self.reseed(4)
        self.atlas.index(self.facts["penalty_weight"])
        self.facts |= cluster(self, self.atlas, self.coefficients)

    # Using the model.

    @property
    def clusters(self) -> np.ndarray:
        """The cluster of each training row, in order."""
        self.require_trained()
        return self.atlas.labels[self.atlas.entries].cpu().numpy()

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        with self._full_precision():
            codes, _ = self.network.encode(self.front(x))
            outputs: dict[str, Tensor] = self.atlas(codes, self.neighbors, self.facts["n_clusters"])
        return {**outputs, "novel": outputs["residual"] > self.facts["novel_above"]}

    def score(self, outputs: dict[str, Tensor], y: Tensor) -> dict[str, float]:
        return scores.agreement(outputs["prediction"].numpy(), y.numpy())

    def measure(self, data: DataModule) -> dict[str, float]:
        return scores.measures(self.atlas, self.facts["n_clusters"])

    def baselines(self) -> dict[str, dict[str, Any]]:
        untuned = {"finetune_steps": 0, "coefficient_start": None}
        raw = untuned | {"features": "raw", "feature_options": None, "autoencoder": "none"}
        euclidean = {"center": True, "length_power": 1.0, "clustering": "kmeans"}
        scalable = {"self_expression": "sparse", "affinity": "simple", "penalty": "l2"}
        return {"kmeans": raw | euclidean | scalable, "raw": raw, "no_finetuning": untuned}

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        from lrframe_dscnet.figures import figures

        return figures(self.atlas, data.rows["train"])

    # Coefficients and neighbours are tied to row numbers, so training needs the very same rows.

    def attach(self, data: DataModule) -> None:
        super().attach(data)
        self._require_rows(self._fingerprint)

    def _require_rows(self, fingerprint: str) -> None:
        if (rows := self.data.rows["train"]).fingerprint != fingerprint:
            raise UserError(
                f"the rows of {rows.origin} are not those that this DSCNet was trained on, in the "
                "same order. Give the same rows, start a new model, or `predict` the new ones."
            )

    def get_extra_state(self) -> dict[str, Any]:
        return {**super().get_extra_state(), "rows": getattr(self, "_fingerprint", None)}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        if hasattr(self, "data"):
            self._require_rows(state["rows"])
        super().set_extra_state(state)
        self._fingerprint, self._cache = state["rows"], None


def _squares(x: Tensor) -> Tensor:
    return x.square().sum(1)


def _means(**terms: Tensor) -> dict[str, Tensor]:
    """Each term (rows,) averaged over the global batch, in one exchange between ranks."""
    return dict(zip(terms, distributed.mean(torch.stack(list(terms.values()), 1)), strict=True))
