"""What to look at after clustering. No figure uses labels."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from lrframe import Rows
from lrframe.nn import channels_first
from lrframe_dscnet.atlas import Atlas

_MOST_CLUSTERS = 40
_EXAMPLES = 10
_MOST_SIDE = 64
_MOST_NAMES = 30
_NAME_LENGTH = 14
_MOST_POINTS = 800
_LEAST_POINTS = 5


def figures(atlas: Atlas, rows: Rows) -> dict[str, Figure]:
    drawn = {"affinity": affinity(atlas), "examples": examples(atlas, rows)}
    if len(atlas.keys) >= _LEAST_POINTS and atlas.keys.shape[1] > 1:
        drawn["embedding"] = embedding(atlas)
    return drawn


def affinity(atlas: Atlas) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    picture, count = atlas.picture.cpu().numpy(), len(atlas.labels)
    top = np.quantile(picture[picture > 0], 0.95) if picture.any() else 1
    left.imshow(picture, cmap="Greys", vmin=0, vmax=top, extent=(0, count, count, 0))
    left.set(title="Affinity, sorted by cluster", xlabel="row", ylabel="row")
    values, clusters = atlas.eigenvalues.cpu().numpy(), int(atlas.labels.max()) + 1
    right.plot(range(1, len(values) + 1), values, ".")
    right.axvline(clusters + 0.5, color="grey", linestyle="--")
    right.locator_params(axis="x", integer=True)
    right.set(title="A jump at the line means clear clusters", xlabel="rank", ylabel="eigenvalue")
    return figure


def examples(atlas: Atlas, rows: Rows) -> Figure:
    """Rows of each of the largest clusters, from the best expressed to the worst."""
    sizes = atlas.labels[atlas.entries].bincount()[:_MOST_CLUSTERS].tolist()
    groups = [rows.tensor(_typical_to_unusual(atlas, cluster)) for cluster in range(len(sizes))]
    is_image = len(rows.shape) == 2 or (len(rows.shape) == 3 and 3 in rows.shape[::2])
    columns = min(len(sizes), 2 if len(sizes) <= 10 else 4)
    lines = -(-len(sizes) // columns)
    height = 0.3 + 1.2 / columns if is_image else 2
    figure = Figure(figsize=(12, 0.6 + lines * height), layout="constrained")
    panels = [figure.add_subplot(lines, columns, place + 1) for place in range(len(sizes))]
    for cluster, axes in enumerate(panels):
        axes.set_title(f"{cluster}: {sizes[cluster]:,} rows", size=9, loc="left")
    how = _draw_images(panels, groups) if is_image else _draw_lines(panels, groups, rows.columns)
    figure.suptitle(f"Examples of each cluster, {how}")
    return figure


def _typical_to_unusual(atlas: Atlas, cluster: int) -> np.ndarray:
    members = (atlas.labels == cluster).nonzero()[:, 0]
    members = members[atlas.residuals[members].argsort()]
    spaced = torch.linspace(0, len(members) - 1, min(_EXAMPLES, len(members))).long()
    return atlas.rows[members[spaced]].cpu().numpy()


def _draw_images(panels: list[Axes], groups: list[Tensor]) -> str:
    for axes, x in zip(panels, groups, strict=True):
        stride = -(-max(x.shape[1:]) // _MOST_SIDE)
        images = channels_first(x)[..., ::stride, ::stride]
        strip = torch.cat(list(images), 2).permute(1, 2, 0)
        axes.imshow((strip - strip.min()) / (strip.max() - strip.min() + 1e-12), cmap="gray")
        axes.set_xlim(0, _EXAMPLES * images.shape[3])
        axes.set_axis_off()
    return "from typical to unusual"


def _draw_lines(panels: list[Axes], groups: list[Tensor], names: Sequence[str] | None) -> str:
    shown = torch.cat(groups).flatten(1)
    # A table's columns are in unlike units, and the largest would flatten the rest.
    mean, spread = (shown.mean(0), shown.std(0, correction=0) + 1e-12) if names else (0, 1)
    for cluster, (axes, x) in enumerate(zip(panels, groups, strict=True)):
        axes.sharey(panels[0])
        axes.plot(((x.flatten(1) - mean) / spread).T, color=f"C{cluster % 10}", linewidth=0.7)
        if names and len(names) <= _MOST_NAMES:
            labels = [name[:_NAME_LENGTH] for name in names]
            axes.set_xticks(range(len(names)), labels, rotation=90, size=7, parse_math=False)
    return "each column standardised" if names else "in their own units"


def embedding(atlas: Atlas) -> Figure:
    from sklearn.manifold import TSNE

    shown = np.random.default_rng(0).permutation(len(atlas.keys))[:_MOST_POINTS]
    keys, labels = atlas.keys.cpu().numpy()[shown], atlas.labels.cpu().numpy()[shown]
    perplexity = min(15, len(shown) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=0)
    points = tsne.fit_transform(keys)
    figure = Figure(figsize=(7, 6.5), layout="constrained")
    axes = figure.subplots()
    palette = colormaps["tab10" if labels.max() < 10 else "tab20"]
    axes.scatter(points[:, 0], points[:, 1], c=palette(labels % palette.N), s=12)
    for cluster in np.unique(labels)[:_MOST_CLUSTERS]:
        members = points[labels == cluster]
        x, y = members[abs(members - np.median(members, axis=0)).sum(1).argmin()]
        axes.text(x, y, str(cluster), weight="bold")
    axes.set(title=f"The codes of {len(shown):,} rows by t-SNE", xticks=[], yticks=[])
    return figure
