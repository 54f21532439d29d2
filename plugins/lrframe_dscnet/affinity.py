"""From coefficients to a symmetric, non-negative graph over the rows."""

import warnings

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from lrframe_dscnet.functional import in_blocks, nearest, unit

_ONE_WAY_WEIGHT = 0.5
_BRIDGE_WEIGHT = 0.01
_THINNING = 4


def simple_affinity(coefficients: Tensor) -> Tensor:
    """|C| + |C|^T, without the diagonal, which links no two rows."""
    return (coefficients.abs() + coefficients.abs().T).fill_diagonal_(0)


def subspace_affinity(
    coefficients: Tensor, keep_mass: float, rank: int, power: float, unit_diagonal: bool = False
) -> Tensor:
    """The affinity behind the paper's figures: prune C (N, N), then compare its singular vectors.

    Each column keeps its largest entries, up to the one that passes `keep_mass` of its L1 norm.
    """

    def prune(columns: Tensor) -> Tensor:
        sizes, order = columns.abs().sort(descending=True)
        kept = sizes.cumsum(1) - sizes <= keep_mass * sizes.sum(1, keepdim=True)
        return columns * torch.zeros_like(kept).scatter(1, order, kept)

    pruned = in_blocks(prune, coefficients.T, 256)
    pruned = (pruned + pruned.T) / 2
    if unit_diagonal:
        pruned.fill_diagonal_(1)
    values, vectors = torch.linalg.eigh(pruned)
    singular, leading = values.abs().topk(min(rank, len(values)))
    embedding = unit(vectors[:, leading] * singular.sqrt())
    # The floor keeps the power from making subnormal numbers, on which a CPU is many times slower.
    graph = (embedding @ embedding.T).clamp_(min=1e-12 ** (1 / power)).pow_(power)
    # An outlier's link to itself would make a cluster of it.
    return graph.fill_diagonal_(0)


def link_weights(queries: Tensor, keys: Tensor, links: Tensor) -> Tensor:
    """Weights (n, k) that sum to 1, from unit queries (n, r) to their `links` (n, k) in `keys`."""
    rows = torch.arange(queries.shape[0], device=keys.device)
    cosines = in_blocks(lambda i: (keys[links[i]] * queries[i, None]).sum(2), rows, 512)
    weights = cosines.clamp(min=1e-6)
    return weights / weights.sum(1, keepdim=True)


def other_rows(rows: Tensor, keys: Tensor, count: int) -> Tensor:
    """The `count` nearest keys (n, count) to each of `keys[rows]`, itself left out."""
    found = nearest(keys[rows], keys, min(count + 1, len(keys)))
    itself_last = (found == rows[:, None]).byte().argsort(dim=1, stable=True)
    return found.gather(1, itself_last[:, : max(found.shape[1] - 1, 1)])


def link_affinity(keys: Tensor, links: Tensor, clusters: int | None = None) -> Tensor:
    """The sparse affinity of each row's `links` (N, k) among unit `keys` (N, r).

    A mutual link counts four times as much as a one-way link, which more often joins two clusters.

    A graph in more pieces than `clusters` does not say which pieces belong together, so it also
    gets weak links that reach farther: from each row to its nearest among ever fewer random rows.
    """
    near = _directed(keys, links)
    graph = (near * near.T).sqrt() + _ONE_WAY_WEIGHT * (near + near.T)
    landmarks, count = torch.randperm(len(keys)).to(keys.device), links.shape[1]
    while clusters and connected_components(graph, directed=False)[0] > clusters:
        landmarks = landmarks[: max(len(landmarks) // _THINNING, count)]
        far = _directed(keys, landmarks[nearest(keys, keys[landmarks], count)])
        graph += _BRIDGE_WEIGHT * (far + far.T)
    starts, columns, weights = map(torch.from_numpy, (graph.indptr, graph.indices, graph.data))
    with warnings.catch_warnings(action="ignore"):  # torch calls its CSR support beta
        return torch.sparse_csr_tensor(starts, columns, weights, graph.shape, device=keys.device)


def _directed(keys: Tensor, links: Tensor) -> sparse.csr_array:
    rows, count = links.shape
    entries = (np.arange(rows).repeat(count), links.cpu().numpy().ravel())
    weights = link_weights(keys, keys, links).cpu().numpy().ravel()
    return sparse.csr_array((weights, entries), shape=(rows, rows))
