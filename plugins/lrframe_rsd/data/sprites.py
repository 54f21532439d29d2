"""`sprites`: lrframe's own rendering of the dSprites task, not the published images."""

import math

import numpy as np

from lrframe import ReadOptions, Rows
from lrframe_rsd.data.painting import DOMAINS, load_backdrop, paint
from lrframe_rsd.data.parts import parse_part, settings, square_side

_SUPERSAMPLING = 2


def dataset(part: str, options: ReadOptions) -> Rows:
    """A square, an ellipse or a heart at any angle, labelled with its scale, x and y from 0 to 1.

    The part is a domain, or `DOMAIN/test` for other rows of it. Images are 32 pixels a side,
    unless --data.shape is given. Reader options: `rows` (4096), `seed` (0), and `backdrop`, the
    path of any picture for the scream domain.
    """
    domain, split = parse_part("sprites", part, DOMAINS)
    chosen = settings("sprites", options, rows=4096, seed=0, backdrop=None)
    side = square_side("sprites", options, 32)
    random = np.random.default_rng([chosen["seed"], DOMAINS.index(domain), split == "test"])
    y = random.random((chosen["rows"], 3), np.float32)
    backdrop = load_backdrop(chosen["backdrop"], side)
    x = np.empty((len(y), side, side, 3), np.uint8)
    for row, label in enumerate(y):
        mask = silhouette(int(random.integers(3)), random.uniform(0, 2 * np.pi), label, side)
        x[row] = paint(mask, domain, backdrop, random)
    return Rows(x, y, label_names=("scale", "x", "y"))


def silhouette(shape: int, angle: float, label: np.ndarray, side: int) -> np.ndarray:
    """How much of each pixel (side, side) the sprite covers, for a label (scale, x, y).

    As in dSprites, the largest sprite is twice as wide as the smallest, and centres lie in the
    middle half of the image.
    """
    fine = side * _SUPERSAMPLING
    grid = (np.arange(fine, dtype=np.float32) + 0.5) / fine - 0.25
    radius = 0.095 * (1 + label[0])
    across, down = (grid - label[1] / 2) / radius, (grid[:, None] - label[2] / 2) / radius
    cos, sin = math.cos(angle), math.sin(angle)
    u, v = across * cos + down * sin, down * cos - across * sin
    if shape == 0:
        inside = np.maximum(abs(u), abs(v)) < 0.92
    elif shape == 1:
        inside = (u / 1.3) ** 2 + (v / 0.65) ** 2 < 1
    else:
        inside = (u / 0.95) ** 2 + (1.4 * v + 0.4 - np.sqrt(abs(u) * 0.6 / 0.95)) ** 2 < 1
    cells = inside.reshape(side, _SUPERSAMPLING, side, _SUPERSAMPLING)
    cover: np.ndarray = cells.mean((1, 3), dtype=np.float32)
    return cover
