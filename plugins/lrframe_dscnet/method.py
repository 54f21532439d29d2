"""`DSCNet`: its phases, the closing clustering, prediction and baselines."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from lrframe import Batch, DataModule, DataSpec, Phase, UserError, distributed
from lrframe.nn import channels_first
from lrframe_dscnet import network, spectral
from lrframe_dscnet.affinity import link_affinity, simple_affinity, subspace_affinity
from lrframe_dscnet.atlas import Atlas
from lrframe_dscnet.choose import choose_ridge
from lrframe_dscnet.features import Features
from lrframe_dscnet.functional import (
    combine,
    in_blocks,
    local_coefficients,
    ridge_coefficients,
    unit,
)
from lrframe_dscnet.options import Options
from lrframe_dscnet.scores import agreement

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTHS = {"residual": (256,), "conv": (10, 20, 30), "mlp": (512, 128), "none": ()}
_SAMPLE_ROWS = 8192
_SAMPLE_VALUES = 2**26
# In few dimensions, directions from the origin fall into arcs that only look like clusters.
_LEAST_LINEAR_DIMENSIONS = 10
# How much clearer a later candidate's clusters must be than the first's, which is the safer.
_MARGIN = {"gradients": 1.5, "raw": 1.1}
_COLLAPSED = 1e-4
_CLUSTERING_OPTIONS = (
    *("n_clusters", "max_clusters", "neighbors", "clustering", "affinity", "keep_mass"),
    *("subspace_dimension", "affinity_power", "unit_diagonal", "spare_vectors", "novelty_quantile"),
)


class DSCNet(Options):
    """Groups unlabelled images or vectors by which other rows express each one."""

    def build(self, spec: DataSpec) -> None:
        self.check_options(spec)
        self.atlas = Atlas()
        self.coefficients = nn.Parameter(torch.empty(0), self.self_expression == "dense")
        self._cache: Tensor | None = None
        if "features" in self.facts:
            self._build_on(self._front(self.facts["features"], self.facts["centered"]))

    def _front(self, kind: str, center: bool) -> Features:
        options, as_image = self.feature_options or {}, self.autoencoder == "conv"
        return Features(
            self.spec.shape, kind, options, center, self.dimensions, self.length_power, as_image
        )

    def _build_on(self, front: Features) -> None:
        self.front = front
        widths = self.widths or _WIDTHS[self.autoencoder]
        if self.autoencoder == "conv":
            kernels = self.kernels or [3] * len(widths)
            if len(kernels) != len(widths):
                raise UserError(f"--model.kernels needs {len(widths)} values, one for each width.")
            shape = channels_first(torch.empty(0, *self.spec.shape)).shape[1:]
            self.network = network.convolutional(shape, widths, kernels)
        elif self.autoencoder == "none":
            self.network = network.Autoencoder()
        else:
            make = network.residual if self.autoencoder == "residual" else network.fully_connected
            self.network = make(front.width, widths)

    def prepare(self, data: DataModule) -> None:
        rows = data.rows["train"]
        self.check_memory(len(rows))
        size = min(_SAMPLE_ROWS, max(1024, _SAMPLE_VALUES // int(np.prod(rows.shape))))
        sample = torch.randperm(len(rows))[:size].sort().values.numpy()
        fronts = [self._front(*candidate) for candidate in self._candidates()]
        samples = [front.fit(rows, sample, self.standardize) for front in fronts]
        best = 0
        if len(fronts) > 1:
            qualities = [self._choose_ridge(features)[1] for features in samples]
            qualities[0] *= _MARGIN[fronts[0].kind]
            best = int(np.argmax(qualities))
        self._build_on(fronts[best])
        self._cache = samples[best] if len(sample) == len(rows) else None
        self._fingerprint = rows.fingerprint
        self.facts |= {"features": self.front.kind, "centered": self.front.center}
        if self.self_expression == "dense":
            self.coefficients = nn.Parameter(torch.zeros(len(rows), len(rows)))

    def _candidates(self) -> list[tuple[str, bool]]:
        """The kinds of features to try, each centred or not. The first is the safest."""
        shape, center = self.spec.shape, self.center is not False
        if self.features not in ("auto", "raw") or self.autoencoder == "conv":
            return [(self.features.replace("auto", "raw"), center)]
        if self.features == "auto" and len(shape) in (2, 3):
            return [("gradients", center), ("raw", bool(self.center))]
        if self.center is None and np.prod(shape) >= _LEAST_LINEAR_DIMENSIONS:
            return [("raw", True), ("raw", False)]
        return [("raw", center)]

    def _choose_ridge(self, codes: Tensor) -> tuple[float, float]:
        return choose_ridge(codes, self.neighbors, self.n_clusters, self._most_clusters(len(codes)))

    def _most_clusters(self, rows: int) -> int:
        return max(2, min(self.max_clusters, rows // (self.neighbors + 1)))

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
        ridge = self.penalty_weight or self._choose_ridge(codes)[0]
        self.facts["penalty_weight"] = ridge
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
        if unit(codes).var(0).sum() < _COLLAPSED * (unit(features).var(0).sum() - 1e-6):
            raise UserError(
                "the autoencoder collapsed: it gives all rows the same code. Lower "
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
        sparse = self.self_expression == "sparse"
        free = [*_CLUSTERING_OPTIONS, *(["penalty_weight"] if sparse else [])]
        for name in changed:
            if name not in free:
                raise UserError(
                    f"--model.{name} shaped the training, so it needs a new fit. A saved model "
                    f"can change {', '.join(free)}."
                )
        if changed and self.finished:
            self.check_memory(len(self.atlas.codes))
            if "penalty_weight" in changed:
                ridge = self.penalty_weight or self._choose_ridge(self.atlas.codes)[0]
                self.facts["penalty_weight"] = ridge
            self._cluster()

    @torch.no_grad()
    def _cluster(self) -> None:
        self.reseed(4)
        atlas, rows = self.atlas, len(self.atlas.codes)
        atlas.index(self.facts["penalty_weight"])
        links = atlas.links(self.neighbors)
        clusters = min(self.n_clusters or self._estimate_clusters(links), rows)
        if clusters < (self.n_clusters or 0):
            warnings.warn(f"only {rows} rows differ, so there are {rows} clusters.", stacklevel=1)
        affinity = self._affinity(links, clusters)
        spare = 1 + clusters // 20 if self.spare_vectors is None else self.spare_vectors
        values, vectors = spectral.spectrum(affinity, clusters + max(spare, 1))
        used = slice(clusters + spare)
        points = spectral.embedding(values[used], vectors[:, used], clusters)
        labels = spectral.kmeans(atlas.codes if self.clustering == "kmeans" else points, clusters)
        atlas.assign(labels, links, affinity)
        atlas.eigenvalues = values
        threshold = np.quantile(atlas.residuals.cpu().numpy(), self.novelty_quantile)
        self.facts |= {
            "n_clusters": clusters,
            "n_clusters_estimated": self.n_clusters is None,
            "separation": spectral.separation(values, clusters),
            "novel_above": float(threshold) + 1e-5,  # rounding must not make a known row novel
        }

    def _estimate_clusters(self, links: Tensor) -> int:
        most = self._most_clusters(len(links))
        values, _ = spectral.spectrum(link_affinity(self.atlas.keys, links), most + 1, rough=True)
        clusters = spectral.estimate_clusters(values)
        warnings.warn(
            f"no --model.n_clusters was given: estimated {clusters} clusters, of at most {most}. "
            "`lrframe predict --model.n_clusters K` clusters again without training.",
            stacklevel=1,
        )
        return clusters

    def _affinity(self, links: Tensor, clusters: int) -> Tensor:
        if self.self_expression == "sparse":
            graph = link_affinity(self.atlas.keys, links, clusters)
            if self.affinity == "simple":
                return graph
            coefficients = graph.to_dense()
        else:
            coefficients = self.atlas.merge_repeats(self.coefficients)
            if self.penalty == "l1":
                coefficients.fill_diagonal_(0)
            if self.affinity == "simple":
                return simple_affinity(coefficients)
        rank = self.subspace_dimension * clusters + 1
        return subspace_affinity(
            coefficients, self.keep_mass, rank, self.affinity_power, self.unit_diagonal
        )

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
        return agreement(outputs["prediction"].numpy(), y.numpy())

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
