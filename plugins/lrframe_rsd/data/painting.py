"""The three looks of a sprite: `color`, `noisy` and `scream`."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from lrframe import UserError

DOMAINS = ("color", "noisy", "scream")
# The backdrop's size, for sprites of 64 pixels. Other sizes see the same share of it.
_BACKDROP = (274, 350)


def load_backdrop(path: str | Path | None, side: int) -> np.ndarray:
    """A picture (height, width, 3) from 0 to 1, or without a path a generated one."""
    size = (_BACKDROP[0] * side // 64, _BACKDROP[1] * side // 64)
    if path is None:
        noise = np.random.default_rng(0).normal(size=(*size[::-1], 3))
        clouds = gaussian_filter(noise, (side / 16, side / 4, 0))
        streaks: np.ndarray = (0.4 + 0.2 * clouds / clouds.std()).clip(0, 1).astype(np.float32)
        return streaks
    try:
        with Image.open(Path(path).expanduser()) as image:
            small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    except OSError as error:
        raise UserError(f"the backdrop {path} cannot be read as an image: {error}") from error
    return np.asarray(small, np.float32) / 255


def paint(
    mask: np.ndarray, domain: str, backdrop: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """One image (side, side, 3) from 0 to 255, of a sprite that covers `mask` (side, side).

    color: a random light colour on black. noisy: white on coloured noise. scream: a random patch
    of the backdrop under a random tint, inverted inside the sprite.
    """
    side = len(mask)
    behind: np.ndarray | float
    inside: np.ndarray | float
    if domain == "color":
        behind, inside = 0.0, random.uniform(0.5, 1, 3)
    elif domain == "noisy":
        behind, inside = random.random((side, side, 3)), 1.0
    else:
        top, left = (random.integers(length - side + 1) for length in backdrop.shape[:2])
        behind = (backdrop[top : top + side, left : left + side] + random.random(3)) / 2
        inside = 1 - behind
    image: np.ndarray = (255 * (behind + (inside - behind) * mask[..., None])).round()
    return image.astype(np.uint8)
