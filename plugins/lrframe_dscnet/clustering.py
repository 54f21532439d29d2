"""The closing step: from trained codes and coefficients to clusters."""

import warnings
from typing import Any

import numpy as np
from torch import Tensor

from lrframe_dscnet import spectral
from lrframe_dscnet.affinity import link_affinity, simple_affinity, subspace_affinity
from lrframe_dscnet.atlas import Atlas
from lrframe_dscnet.options import Options

# Rounding must not make a training row novel.
_ROUNDING = 1e-5


def cluster(options: Options, atlas: Atlas, coefficients: Tensor) -> dict[str, Any]:
    """Assign the clusters of an indexed `atlas`, and give the facts about them.

    `coefficients` (N, N) is the dense layer, and is empty for sparse self-expression.
    """
    links = atlas.links(options.neighbors)
    clusters = options.n_clusters or _estimate(options, atlas, links)
    if clusters > len(links):
        clusters = len(links)
        warnings.warn(f"only {clusters} rows differ: there are {clusters} clusters.", stacklevel=1)
    affinity = _affinity(options, atlas, coefficients, links, clusters)
    usual = min((clusters + 1) // 2, max(4, clusters // 10))
    spare = usual if options.spare_vectors is None else options.spare_vectors
    values, vectors = spectral.spectrum(affinity, clusters + max(spare, 1))
    used = slice(clusters + spare)
    points = spectral.embedding(values[used], vectors[:, used], clusters)
    labels = spectral.kmeans(atlas.codes if options.clustering == "kmeans" else points, clusters)
    atlas.assign(labels, links, affinity, values)
    threshold = np.quantile(atlas.residuals.cpu().numpy(), options.novelty_quantile)
    return {
        "n_clusters": clusters,
        "n_clusters_estimated": options.n_clusters is None,
        "novel_above": float(threshold) + _ROUNDING,
    }


def _estimate(options: Options, atlas: Atlas, links: Tensor) -> int:
    most = options.most_clusters(len(links))
    values, _ = spectral.spectrum(link_affinity(atlas.keys, links), most + 1, rough=True)
    clusters, _ = spectral.largest_jump(values)
    warnings.warn(
        f"no --model.n_clusters was given: estimated {clusters} clusters, of at most {most}. "
        "`lrframe predict --model.n_clusters K` clusters again without training.",
        stacklevel=1,
    )
    return clusters


def _affinity(
    options: Options, atlas: Atlas, coefficients: Tensor, links: Tensor, clusters: int
) -> Tensor:
    if options.self_expression == "sparse":
        graph = link_affinity(atlas.keys, links, clusters)
        if options.affinity == "simple":
            return graph
        coefficients = graph.to_dense()
    else:
        coefficients = atlas.merge_repeats(coefficients)
        if options.penalty == "l1":
            coefficients.fill_diagonal_(0)
        if options.affinity == "simple":
            return simple_affinity(coefficients)
    rank = options.subspace_dimension * clusters + 1
    return subspace_affinity(
        coefficients, options.keep_mass, rank, options.affinity_power, options.unit_diagonal
    )
