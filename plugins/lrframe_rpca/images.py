"""What only pictures allow: using neighbouring pixels, and neighbouring frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

_CELL = 4  # motion is measured in squares of this many pixels a side


def planes(images: Tensor) -> Tensor:
    """Images (n, h, w) or (n, h, w, c) as a view (n, c, h, w)."""
    return images[:, None] if images.ndim == 3 else images.movedim(-1, 1)


def pixel_mask(excess: Tensor, threshold: Tensor, window: int) -> Tensor:
    """Which pixels stand out, in the shape of `excess`, (n, h, w) or (n, h, w, c).

    A pixel stands out if any channel is above `threshold`. With a `window` above 1, that is then
    put to a vote among the window by window pixels around it, which clears specks and closes holes.
    """
    largest, *others = planes(excess).unbind(1)
    for channel in others:  # several times faster than amax over so short an axis
        largest = largest.maximum(channel)
    mask = largest > threshold
    if window > 1:
        height, width = mask.shape[1:]
        # Short integers are faster, but onnxruntime cannot pad them.
        counts = torch.int32 if torch.compiler.is_exporting() else torch.int16
        votes = F.pad(mask.to(counts), [window // 2] * 4)
        votes = sum((votes[:, k : k + height] for k in range(1, window)), votes[:, :height])
        votes = sum((votes[..., k : k + width] for k in range(1, window)), votes[..., :width])
        mask = votes > 2 * window**2 // 5
    return mask if excess.ndim == 3 else torch.stack([mask] * excess.shape[3], -1)


def without_movers(frames: Tensor, contrast: float) -> Tensor:
    """Frames (n, h, w[, c]) in time order, with moving things marked as unobserved (NaN).

    Someone who lingers for most of a clip is low-rank too, and would join the background. But
    they never keep quite still. So each place's calmest frames give a first background, and what
    both moves and differs from it by `contrast` is hidden. A place that is never calm, such as an
    escalator, is left alone, and so is a lasting change, such as a lamp turned on.
    """
    count, height, width = frames.shape[:3]
    if count < 10:
        return frames
    motion = planes(frames.diff(dim=0).abs_().nan_to_num_(0.0))
    motion = F.avg_pool2d(motion, _CELL, ceil_mode=True).mean(1)
    motion = torch.cat([motion[:1], motion])
    # Over 7 frames and 3x3 cells, since the inside of a plain coat shows no motion of its own.
    motion = F.pad(motion[None], [1, 1, 1, 1, 3, 3], "replicate")
    motion = F.avg_pool3d(motion, (7, 3, 3), stride=1)[0]
    levels, calmest = motion.topk(count // 5, dim=0, largest=False)
    moving = motion > 2 * levels[-1] + motion.median() / 4

    def by_pixel(cells: Tensor) -> Tensor:
        pixels = cells.repeat_interleave(_CELL, 1).repeat_interleave(_CELL, 2)[:, :height, :width]
        return pixels if frames.ndim == 3 else pixels[..., None].expand(-1, *frames.shape[1:])

    behind = frames.gather(0, by_pixel(calmest)).nanmedian(0).values
    return torch.where(by_pixel(moving) & ((frames - behind).abs_() > contrast), torch.nan, frames)
