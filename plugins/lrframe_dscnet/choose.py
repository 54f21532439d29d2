"""Settings chosen without labels, by how clearly the graph of a sample falls into clusters."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lrframe import DataSpec, Rows
from lrframe_dscnet.affinity import link_affinity, other_rows
from lrframe_dscnet.features import Features
from lrframe_dscnet.functional import distinct, principal_axes, unit, whitening
from lrframe_dscnet.options import Options
from lrframe_dscnet.spectral import largest_jump, separation, spectrum

# Per row. The first treats clusters as subspaces; the last links rows that are merely near.
_RIDGES = (1e-4, 1e-3, 5e-3, 3e-2, 3e-1)
_GRAPH_ROWS = 3000
_ROWS_PER_CLUSTER = 30
_STATISTICS_ROWS = 8192
_STATISTICS_VALUES = 2**26
# In few dimensions, directions from the origin fall into arcs that only look like clusters.
_LEAST_LINEAR_DIMENSIONS = 10
# Larger images are never aligned well enough for their raw pixels to be worth their memory.
_MOST_RAW_PIXELS = 2**15
# How much clearer a later candidate's clusters must be than the first's, which is the safer.
_MARGIN = {"gradients": 1.5, "raw": 1.1}


def make_features(options: Options, shape: Sequence[int], kind: str, center: bool) -> Features:
    return Features(
        shape,
        kind,
        options.feature_options or {},
        center,
        options.dimensions,
        options.length_power,
        as_image=options.autoencoder == "conv",
        unused=unused_places(options.spec),
    )


def unused_places(spec: DataSpec) -> list[int]:
    """A table's categories, unless it has little else. The graph would split along any of them."""
    return spec.indicators if len(spec.columns) - len(spec.categories) >= 2 else []


def choose_features(options: Options, rows: Rows) -> tuple[Features, Tensor]:
    """The fitted features that separate `rows` best, and their values on a sample, in order."""
    size = min(_STATISTICS_ROWS, max(1024, _STATISTICS_VALUES // math.prod(rows.shape)))
    sample = torch.randperm(len(rows))[:size].sort().values.numpy()
    fronts = [make_features(options, rows.shape, *c) for c in _candidates(options, rows.shape)]
    values = [front.fit(rows, sample, options.standardize) for front in fronts]
    if len(fronts) == 1:
        return fronts[0], values[0]
    qualities = [_best_ridge(options, features)[0] for features in values]
    qualities[0] *= _MARGIN[fronts[0].kind]
    best = int(np.argmax(qualities))
    return fronts[best], values[best]


def _candidates(options: Options, shape: Sequence[int]) -> list[tuple[str, bool]]:
    """The kinds of features to try, each centred or not. The first is the safest."""
    kind, center, size = options.features, options.center is not False, math.prod(shape)
    if kind not in ("auto", "raw") or options.autoencoder == "conv":
        return [("raw" if kind == "auto" else kind, center)]
    if kind == "auto" and len(shape) in (2, 3):
        pixels = [("raw", bool(options.center))] if size <= _MOST_RAW_PIXELS else []
        return [("gradients", center), *pixels]
    if options.center is None and size >= _LEAST_LINEAR_DIMENSIONS:
        return [("raw", True), ("raw", False)]
    return [("raw", center)]


def choose_ridge(options: Options, codes: Tensor) -> float:
    """The given `penalty_weight`, or else the one under which `codes` (N, d) separate best."""
    return options.penalty_weight or _best_ridge(options, codes)[1]


def _best_ridge(options: Options, codes: Tensor) -> tuple[float, float]:
    """The best separation of a sample of `codes`, and the ridge for all of them that gives it."""
    codes, clusters = codes[distinct(codes)[0]], options.n_clusters
    size = max(_GRAPH_ROWS, _ROWS_PER_CLUSTER * (clusters or 0))
    sample = codes[torch.randperm(len(codes))[:size]]
    axes, energies = principal_axes(sample, 256)
    everyone = torch.arange(len(sample), device=codes.device)

    def quality(ridge: float) -> float:
        keys = unit(sample @ whitening(axes, energies, ridge * len(sample)))
        graph = link_affinity(keys, other_rows(everyone, keys, options.neighbors), clusters)
        values, _ = spectrum(graph, (clusters or options.most_clusters(len(keys))) + 1, rough=True)
        return separation(values, clusters) if clusters else largest_jump(values)[1]

    best, ridge = max((quality(ridge), ridge) for ridge in _RIDGES)
    return best, ridge * len(codes)
