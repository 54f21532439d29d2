"""The options of `DSCNet`, and the checks that need no training."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from lrframe import Method, Range, UserError, registry

# Bytes for each of the N x N coefficients: the weight, its gradient and Adam's two moments; and
# with the closed form or the affinity's eigenvectors beside them.
_TRAINING_BYTES, _PEAK_BYTES = 16, 44
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_OWN_FEATURES = ("auto", "raw", "gradients")


class Options(Method):
    """Groups unlabelled images or vectors by which other rows express each one.

    Args:
        n_clusters: The number of clusters (K). By default it is estimated.
        features: What the autoencoder sees: `raw` values, `gradients` (edge orientations of
            images), or a frozen encoder such as `timm:resnet18`. `auto` tries the first two.
        feature_options: For `gradients`, {grid: cells a side}; for timm, {size: pixels a side}.
        standardize: Scale each column of raw vectors to the same spread. By default, done for
            tables and for columns of very unlike sizes.
        center: Subtract the mean row. By default both ways are tried on raw values.
        dimensions: Keep at most this many principal axes of the features. Not used by `conv`.
        length_power: How much a row's length counts: 0 makes all equal, 1 keeps them as given.
        autoencoder: `conv` and `mlp` are the paper's. `residual` starts as the identity.
        widths: The encoder's channels (`conv`), layers (`mlp`) or hidden layers (`residual`).
        kernels: The odd size of each convolution. By default 3.
        self_expression: `dense` is the paper's N x N layer, trained on all rows at once. `sparse`
            keeps `neighbors` coefficients a row, and trains in batches with memory linear in N.
        neighbors: The rows that express each row, in `sparse` training and in `predict`.
        penalty: The norm of the dense layer's coefficients. `l1` also zeroes its diagonal.
        penalty_weight: The weight of that norm against the self-expression error, for codes of
            unit length (2 / lambda_2). By default, the one that separates clusters best.
        reconstruction_weight: The weight of the reconstruction error (2a / lambda_2).
        coefficient_start: Start the dense layer at this constant, not at the L2 optimum.
        pretrain_steps: Batches for the autoencoder alone. By default 2000, or 0 for `residual`.
        finetune_steps: Steps with self-expression. The model is always the last step.
        pretrain_rate: Adam's peak learning rate in pre-training.
        learning_rate: Adam's peak learning rate in fine-tuning.
        clustering: `spectral` on the affinity, or `kmeans` on the codes.
        affinity: `simple` is |C| + |C|^T, with mutual links stressed if C is sparse. `subspace` is
            the paper's, and takes N x N memory.
        keep_mass: The share of each column of C that `subspace` keeps (rho).
        subspace_dimension: The dimension of one cluster (d). `subspace` has rank dK + 1.
        affinity_power: The power that sharpens the `subspace` affinity.
        unit_diagonal: Set the diagonal of C to 1 in the `subspace` affinity.
        spare_vectors: Eigenvectors to use beyond K. By default 4 or K / 10, at most half of K.
        max_clusters: The most clusters that the estimate considers.
        novelty_quantile: A row is `novel` if its residual passes this quantile of the training
            rows' residuals.
    """

    ranges: ClassVar = {
        Range(at_least=0): (
            *("pretrain_steps", "finetune_steps", "spare_vectors", "reconstruction_weight"),
        ),
        Range(at_least=1): (
            *("n_clusters", "dimensions", "widths", "kernels", "neighbors", "subspace_dimension"),
        ),
        Range(at_least=2): ("max_clusters",),
        Range(above=0): ("penalty_weight", "pretrain_rate", "learning_rate", "affinity_power"),
        Range(0, at_most=1): ("length_power", "keep_mass", "novelty_quantile"),
    }
    adjustable = (
        *("n_clusters", "max_clusters", "neighbors", "clustering", "affinity", "keep_mass"),
        *("subspace_dimension", "affinity_power", "unit_diagonal", "spare_vectors"),
        *("novelty_quantile", "penalty_weight"),
    )

    def __init__(
        self,
        n_clusters: int | None = None,
        features: str = "auto",
        feature_options: dict[str, Any] | None = None,
        standardize: bool | None = None,
        center: bool | None = None,
        dimensions: int | None = 256,
        length_power: float = 0.0,
        autoencoder: Literal["residual", "conv", "mlp", "none"] = "residual",
        widths: Sequence[int] | None = None,
        kernels: Sequence[int] | None = None,
        self_expression: Literal["sparse", "dense"] = "sparse",
        neighbors: int = 6,
        penalty: Literal["l2", "l1"] = "l2",
        penalty_weight: float | None = None,
        reconstruction_weight: float = 1.0,
        coefficient_start: float | None = None,
        pretrain_steps: int | None = None,
        finetune_steps: int = 200,
        pretrain_rate: float = 0.003,
        learning_rate: float = 0.001,
        clustering: Literal["spectral", "kmeans"] = "spectral",
        affinity: Literal["simple", "subspace"] = "simple",
        keep_mass: float = 0.1,
        subspace_dimension: int = 10,
        affinity_power: float = 3.5,
        unit_diagonal: bool = False,
        spare_vectors: int | None = None,
        max_clusters: int = 60,
        novelty_quantile: float = 0.99,
    ) -> None:
        super().__init__()
        self.n_clusters = n_clusters
        self.features = features
        self.feature_options = feature_options
        self.standardize = standardize
        self.center = center
        self.dimensions = dimensions
        self.length_power = length_power
        self.autoencoder = autoencoder
        self.widths = widths
        self.kernels = kernels
        self.self_expression = self_expression
        self.neighbors = neighbors
        self.penalty = penalty
        self.penalty_weight = penalty_weight
        self.reconstruction_weight = reconstruction_weight
        self.coefficient_start = coefficient_start
        self.pretrain_steps = pretrain_steps
        self.finetune_steps = finetune_steps
        self.pretrain_rate = pretrain_rate
        self.learning_rate = learning_rate
        self.clustering = clustering
        self.affinity = affinity
        self.keep_mass = keep_mass
        self.subspace_dimension = subspace_dimension
        self.affinity_power = affinity_power
        self.unit_diagonal = unit_diagonal
        self.spare_vectors = spare_vectors
        self.max_clusters = max_clusters
        self.novelty_quantile = novelty_quantile

    def most_clusters(self, rows: int) -> int:
        """The most that an estimate considers: a cluster holds a row and its neighbours."""
        return max(2, min(self.max_clusters, rows // (self.neighbors + 1)))

    def check_options(self) -> None:
        super().check_options()
        if any(size % 2 == 0 for size in self.kernels or ()):
            raise _bad(self, "kernels", "odd")
        if self.penalty == "l1" and self.self_expression != "dense":
            raise UserError("--model.penalty l1 needs --model.self_expression dense.")
        named = [*_OWN_FEATURES, *registry.names("encoders")]
        if self.features.partition(":")[0] not in named:
            raise _bad(self, "features", f"one of {', '.join(named)}")
        if self.autoencoder == "conv" and self.features not in ("auto", "raw"):
            raise _bad(self, "features", "raw for --model.autoencoder conv")
        if self.feature_options and self.features in ("auto", "raw"):
            raise UserError(
                "--model.feature_options needs --model.features gradients or timm:NAME."
            )

    def check_rows(self, rows: int) -> None:
        if rows < max(self.n_clusters or 2, 2):
            raise UserError(
                f"{rows:,} rows cannot form {self.n_clusters or 2:,} clusters. "
                "Lower --model.n_clusters, or give more rows."
            )

    def check_memory(self, rows: int) -> None:
        """Refuse N x N matrices that this machine cannot hold."""
        if self.self_expression != "dense" and self.affinity != "subspace":
            return
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if _CGROUP_LIMIT.exists() and (limit := _CGROUP_LIMIT.read_text().strip()).isdigit():
            memory = min(memory, int(limit))
        if _PEAK_BYTES * rows**2 > memory:
            raise UserError(
                f"dense coefficients for {rows:,} rows take {_TRAINING_BYTES * rows**2 / 1e9:,.0f} "
                f"GB with Adam and about {_PEAK_BYTES * rows**2 / 1e9:,.0f} GB at their peak; this "
                f"machine has {memory / 1e9:,.0f} GB. Use --model.self_expression sparse with "
                "--model.affinity simple, as dscnet/default does: its memory is linear in the rows."
            )


def _bad(options: Options, name: str, wanted: str) -> UserError:
    return UserError(f"--model.{name} must be {wanted}, not {getattr(options, name)!r}.")
