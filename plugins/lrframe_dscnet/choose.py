"""Settings chosen without labels, by how clearly the graph of a sample falls into clusters."""

import torch
from torch import Tensor

from lrframe_dscnet.affinity import link_affinity, other_rows
from lrframe_dscnet.functional import distinct, principal_axes, unit, whitening
from lrframe_dscnet.spectral import estimate_clusters, separation, spectrum

# Per row. The first treats clusters as subspaces; the last links rows that are merely near.
_RIDGES = (1e-4, 1e-3, 5e-3, 3e-2, 3e-1)
_SAMPLE_ROWS = 3000
_ROWS_PER_CLUSTER = 30


def choose_ridge(
    codes: Tensor, neighbors: int, clusters: int | None, most_clusters: int
) -> tuple[float, float]:
    """The ridge under which `codes` (N, d) separate best, and that separation."""
    codes = codes[distinct(codes)[0]]
    size = max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * (clusters or 0))
    sample = codes[torch.randperm(len(codes))[:size]]
    axes, energies = principal_axes(sample, 256)
    everyone = torch.arange(len(sample), device=codes.device)

    def quality(ridge: float) -> float:
        keys = unit(sample @ whitening(axes, energies, ridge * len(sample)))
        graph = link_affinity(keys, other_rows(everyone, keys, neighbors), clusters)
        values, _ = spectrum(graph, (clusters or most_clusters) + 1, rough=True)
        return separation(values, clusters or estimate_clusters(values))

    best, ridge = max((quality(ridge), ridge) for ridge in _RIDGES)
    return ridge * len(codes), best
