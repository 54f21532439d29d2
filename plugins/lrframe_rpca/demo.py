"""A generated clip for `rpca/demo`: discs that roll through a room whose lamps flicker."""

import numpy as np

import lrframe

_FRAMES, _HEIGHT, _WIDTH = 200, 72, 96


def dataset(part: str, options: lrframe.ReadOptions) -> lrframe.Rows:
    """Grey frames (200, 72, 96), labelled 1 where a disc is in view."""
    if part:
        raise lrframe.UserError(f"rpca_demo has no part {part!r}. Give the name alone.")
    random = np.random.default_rng(0)
    y, x = np.mgrid[:_HEIGHT, :_WIDTH]
    time = np.arange(_FRAMES)[:, None, None]
    room = 110 + 50 * ((x // 12 + y // 12) % 2) * (y > 36) + 30 * np.sin(x / 9) * (y <= 36)
    light = 0.8 + sum(
        0.25 * np.sin(time / period) * np.exp(-((x - place) ** 2 + (y - 20) ** 2) / 1500)
        for place, period in ((20, 9), (75, 14))
    )
    frames = room * light + random.normal(0, 2, (_FRAMES, _HEIGHT, _WIDTH))
    seen = np.zeros(_FRAMES, bool)
    for start, height, speed, shade in ((20, 50, 4, 245), (90, 24, -5, 10), (150, 40, 4, 15)):
        across = (time - start) * speed + (0 if speed > 0 else _WIDTH)
        disc = ((x - across) ** 2 + (y - height) ** 2 < 60) & (across >= 0) & (across < _WIDTH)
        frames[disc] = shade
        seen |= disc.any((1, 2))
    pixels = frames.clip(0, 255).round().astype(np.uint8)
    return lrframe.Rows(pixels, seen.astype(int), info={"kind": "video"})
