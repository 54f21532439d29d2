"""From a sample and its low-rank part to outliers, a mask, a score and an alarm."""

import math

import torch
from torch import Tensor, nn

from lrframe_rpca import calibration
from lrframe_rpca.images import pixel_mask
from lrframe_rpca.solver import MAD_TO_SIGMA

_WILD = 20  # in a column's own spread


class Detector(nn.Module):
    """Judges residuals (n, m) against the noise seen in training. Works in scaled units.

    Args:
        shape: Of one sample. Pictures have one noise level, and vectors one for each column.
        one_sided: Only values above the low-rank part can be outliers.
        smoothing: The window of the vote that tidies a picture's mask.
    """

    noise: Tensor
    mask_threshold: Tensor
    code_center: Tensor
    code_spread: Tensor
    normal_scores: Tensor
    alarm_threshold: Tensor

    def __init__(self, shape: tuple[int, ...], one_sided: bool, smoothing: int) -> None:
        super().__init__()
        self.shape, self.one_sided, self.smoothing = shape, one_sided, smoothing
        self.pictures = len(shape) in (2, 3)
        for name in ("noise", "mask_threshold", "code_center", "code_spread", "normal_scores"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("alarm_threshold", torch.tensor(math.inf))

    def forward(self, residual: Tensor, codes: Tensor, observed: Tensor) -> dict[str, Tensor]:
        """`residual` is 0 where unobserved, and `observed` (n,) counts the other entries."""
        score = self.score(residual, codes, observed)
        return {"mask": self.mask(residual), "score": score, "alarm": score > self.alarm_threshold}

    def mask(self, residual: Tensor) -> Tensor:
        excess = residual if self.one_sided else residual.abs()
        if not self.pictures:
            return excess > self.mask_threshold
        images = excess.unflatten(1, self.shape)
        return pixel_mask(images, self.mask_threshold, self.smoothing).flatten(1)

    def score(self, residual: Tensor, codes: Tensor, observed: Tensor) -> Tensor:
        """The rms distance from the subspace, and along it, in standard deviations: about 1."""
        if self.pictures:  # one pass less over a large array
            off = residual.norm(dim=1) / self.noise
        else:
            off = (residual / self.noise).norm(dim=1)
        along = ((codes - self.code_center) / self.code_spread).norm(dim=1)
        return torch.sqrt((off.square() + along.square()) / observed.clamp(min=1))

    def measure(self, residual: Tensor, codes: Tensor, least: float, discrete: Tensor) -> None:
        """Take the noise level, at least `least`, from residuals with NaN where unobserved.

        The `discrete` columns (m,) are mostly one value, so their other values are their noise.
        """
        cut = calibration.gross(residual.shape[1])
        if self.pictures or len(residual) < 50:
            self.noise = calibration.noise_level(calibration.some(residual)[:, None], cut, least)
        else:
            self.noise = calibration.noise_level(residual, cut, least)
        if not self.pictures and discrete.any():
            usual = residual.where(residual.abs() < _WILD, math.nan)
            plain = usual.square().nanmean(0).sqrt().fmax(self.noise)
            self.noise = torch.where(discrete, plain, self.noise)
        self.code_center = codes.median(0).values
        away = codes - self.code_center
        # Sparse codes have a median distance of 0, so the mean distance sets a floor.
        spread = calibration.noise_level(away, cut, 1e-12)
        self.code_spread = spread.maximum(away.abs().mean(0))

    def learn_normal(
        self, residual: Tensor, codes: Tensor, observed: Tensor, gross: Tensor
    ) -> None:
        """Keep the scores of normal rows. `gross` (n, m) marks the training rows' own outliers.

        Normal rows have no more of those than the median number, which is usually none, and are
        scored without them. Rows whose score still stands apart from the rest are dropped.
        """
        count = gross.sum(1)
        scores = self.score(residual.masked_fill(gross, 0), codes, observed - count)
        scores = scores[count <= count.median()].sort().values
        above = scores - scores.median()
        spread = MAD_TO_SIGMA * float(above.abs().median())
        self.normal_scores = (
            scores[above <= spread * calibration.tail_end(above / spread, 4)] if spread else scores
        )

    def beyond_noise(self, residual: Tensor) -> Tensor:
        """The entries (n, m) that even a heavy tail of the noise does not reach."""
        sizes = (residual if self.one_sided else residual.abs()) / self.noise
        return sizes > calibration.tail_end(sizes, calibration.gross(residual.shape[1]))

    def set_alarm(self, false_alarm_rate: float) -> None:
        level = calibration.alarm_level(self.normal_scores, false_alarm_rate)
        # Without noise the normal scores are rounding error, below the floor on the noise level.
        self.alarm_threshold = level.clamp(min=0.5).clone()
