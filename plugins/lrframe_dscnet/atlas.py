"""The training rows' codes and clusters, and how a new row is placed among them."""

import torch
from torch import Tensor, nn

from lrframe_dscnet.affinity import link_weights, other_rows
from lrframe_dscnet.functional import (
    combine,
    distinct,
    in_blocks,
    length,
    local_coefficients,
    nearest,
    principal_axes,
    unit,
    whitening,
)

_MOST_AXES = 512
# A key this near a training row's is that row, whatever device or batch computed it.
_SAME_ROW = 0.01
_PICTURE_SIDE = 400


class Atlas(nn.Module):
    """Holds the M distinct codes among N training rows. Every buffer takes its size from them."""

    codes: Tensor
    """(M, d)."""
    rows: Tensor
    """(M,): a training row with each code."""
    entries: Tensor
    """(N,): each training row's place among the codes."""
    whitening: Tensor
    """(d, r): from codes to keys."""
    keys: Tensor
    """(M, r), of unit length: their inner products are the scaled coefficients of ridge C."""
    labels: Tensor
    """(M,): clusters, numbered from the largest."""
    residuals: Tensor
    """(M,): the part of each code that its neighbours do not express."""
    eigenvalues: Tensor
    """The least of the graph's Laplacian."""
    picture: Tensor
    """The affinity sorted by cluster, averaged down to a size that can be drawn."""

    def __init__(self) -> None:
        super().__init__()
        for name in Atlas.__annotations__:
            self.register_buffer(name, torch.empty(0))
        for name in ("rows", "entries", "labels"):
            self.register_buffer(name, torch.empty(0, dtype=torch.long))

    def store(self, codes: Tensor) -> None:
        """Keep each code (N, d) once: repeats would express each other and link to nothing else."""
        self.rows, self.entries = distinct(codes)
        self.codes = codes[self.rows]

    def index(self, ridge: float) -> None:
        self.whitening = whitening(*principal_axes(self.codes, _MOST_AXES), ridge)
        self.keys = unit(self.codes @ self.whitening)

    def links(self, count: int, entries: Tensor | None = None) -> Tensor:
        """The other codes (n, count) with the largest coefficients, for `entries` or for all."""
        if entries is None:
            entries = torch.arange(len(self.keys), device=self.keys.device)
        return other_rows(entries, self.keys, count)

    def merge_repeats(self, coefficients: Tensor) -> Tensor:
        """Coefficients among all rows (N, N), as coefficients among the distinct codes (M, M)."""
        merged = coefficients.new_zeros(len(self.rows), len(self.rows))
        return merged.index_add_(1, self.entries, coefficients[self.rows])

    def assign(self, labels: Tensor, links: Tensor, affinity: Tensor, eigenvalues: Tensor) -> None:
        """Keep the clusters, with what `forward` and the figures need of the graph."""
        by_size = labels[self.entries].bincount().argsort(descending=True, stable=True)
        self.labels, self.eigenvalues = by_size.argsort()[labels], eigenvalues
        everyone = torch.arange(len(labels), device=labels.device)
        self.residuals = in_blocks(lambda i: self._residual(self.codes[i], links[i]), everyone, 512)
        side = min(_PICTURE_SIDE, len(labels))
        bins = self.labels.argsort(stable=True).argsort() * side // len(labels)
        self.picture = affinity.new_zeros(side, side, layout=torch.strided)
        if affinity.layout == torch.strided:
            bands = affinity.new_zeros(side, len(labels)).index_add_(0, bins, affinity)
            self.picture.index_add_(1, bins, bands)
        else:
            edges = affinity.to_sparse_coo()
            self.picture.index_put_(tuple(bins[edges.indices()]), edges.values(), accumulate=True)

    def forward(self, codes: Tensor, neighbors: int, clusters: int) -> dict[str, Tensor]:
        """Each code's cluster, by the vote of the codes that express it, and its residual."""
        keys = unit(codes @ self.whitening)
        found = nearest(keys, self.keys, min(neighbors + 1, len(self.keys)))
        distances, order = length(self.keys[found] - keys[:, None])[:, :, 0].sort(1)
        found, known = found.gather(1, order), distances[:, 0] < _SAME_ROW
        # A training row must not express itself, or its residual would not compare with new ones.
        count = max(found.shape[1] - 1, 1)
        links = torch.where(known[:, None], found[:, -count:], found[:, :count])
        votes = keys.new_zeros(keys.shape[0], clusters)
        votes = votes.scatter_add(1, self.labels[links], link_weights(keys, self.keys, links))
        prediction = torch.where(known, self.labels[found[:, 0]], votes.argmax(1))
        return {
            "prediction": prediction,
            "confidence": votes.gather(1, prediction[:, None])[:, 0],
            "residual": self._residual(codes, links),
        }

    def _residual(self, codes: Tensor, links: Tensor) -> Tensor:
        codes, neighbors = unit(codes), unit(self.codes[links])
        return length(codes - combine(local_coefficients(codes, neighbors), neighbors))[:, 0]
