"""What `RPCAEncoder` does after training: thresholds, running sums, and a verdict on the fit."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from lrframe import Rows
from lrframe_rpca import calibration
from lrframe_rpca.fitting import weight_unit
from lrframe_rpca.functional import objective

if TYPE_CHECKING:
    from lrframe_rpca.method import RPCAEncoder

_MEASURED_VALUES = 2**20
_REMEDIES = {
    "nothing is sparse": "If they are clean, pass --model.healthy true. Else lower "
    "--model.mask_threshold or --model.rank",
    "nearly everything is sparse": "Raise --model.mask_threshold or --model.rank",
    "nothing is low-rank": "Unless the columns are independent, lower --model.rank_weight",
}


@torch.no_grad()
def calibrate(model: "RPCAEncoder", x: Tensor) -> dict[str, Any]:
    """Set the thresholds and running sums from the dictionary's rows, and return what was found."""
    pipeline, encoder, detector = model.pipeline, model.pipeline.encoder, model.pipeline.detector
    scaled = pipeline.aligned(pipeline.scaled(x))[0]
    codes = torch.cat([pipeline.codes(part) for part in scaled.split(2**20 // scaled.shape[1] + 1)])
    pipeline.start_sums(codes)
    low_rank, threshold = codes @ encoder.dictionary, float(encoder.sparsity_weight)
    residual = calibration.as_if_new(
        scaled - low_rank, codes, float(encoder.rank_weight), threshold
    )

    least = model.facts["sparsity_weight"] / weight_unit(model) / 4
    ties = (x.flatten(1) == pipeline.center).sum(0) if pipeline.centered else x.new_zeros(1)
    detector.measure(residual, codes, least, discrete=ties > len(x) / 2)
    detector.mask_threshold = calibration.gross(scaled.shape[1]) * detector.noise
    if pipeline.centered:  # a column's own pull on the fit hides part of its noise
        pull = calibration.leverage(encoder.dictionary.T, float(encoder.rank_weight)).clamp(max=0.5)
        detector.mask_threshold = detector.mask_threshold / (1 - pull) ** 0.75
    if model.is_video:
        floor = model.min_contrast * calibration.some(low_rank).std()
        detector.mask_threshold.clamp_(min=floor)
    facts = set_mask_threshold(model)

    observed = residual.shape[1] - residual.isnan().sum(1)
    mask = detector.mask(residual.nan_to_num_(0.0))
    scores = detector.score(residual, codes, observed)
    if model.healthy:
        detector.normal_scores = scores.sort().values
    else:
        # In a video, whatever the mask finds is an event, however faint.
        gross = mask if model.is_video else detector.beyond_noise(residual)
        detector.learn_normal(residual, codes, observed, gross)
    facts |= set_alarm(model)
    facts["alarm_share"] = float((scores > detector.alarm_threshold).float().mean())
    outliers = int(mask.count_nonzero())
    share = outliers / int(observed.sum())
    # Noise alone puts an entry just over the threshold in one row of a thousand.
    chance = outliers < len(x) / 200 and (residual.abs() < 1.5 * detector.mask_threshold).all()
    split = _judge_split(model, 0.0 if chance else share)
    return facts | {"outlier_share": share, "split": split}


def set_mask_threshold(model: "RPCAEncoder") -> dict[str, Any]:
    detector, scale = model.pipeline.detector, model.pipeline.scale
    if model.mask_threshold is not None:
        detector.mask_threshold = model.mask_threshold / scale
    # Columns have one each, of which the median is reported.
    return {"mask_threshold": float((detector.mask_threshold * scale).median())}


def set_alarm(model: "RPCAEncoder") -> dict[str, Any]:
    model.pipeline.detector.set_alarm(model.false_alarm_rate)
    return {"alarm_threshold": float(model.pipeline.detector.alarm_threshold)}


@torch.no_grad()
def measure(model: "RPCAEncoder", rows: Rows) -> dict[str, float]:
    """What compares one fit with another, on a sample of the training rows.

    The `objective` is for one value, in units of λ², with the robust solver's weights even for PCA.
    The `fill_error` is the median error at a tenth of the entries, hidden while the code is found.
    """
    pipeline, atoms, unit = model.pipeline, model.pipeline.encoder.dictionary, weight_unit(model)
    ridge, threshold = model.facts["rank_weight"] / unit, model.facts["sparsity_weight"] / unit
    index = model.fit_index()
    penalty = ridge / 2 * atoms.square().sum() / len(index)
    stride = math.ceil(len(index) / max(_MEASURED_VALUES // atoms.shape[1], 8))
    x = pipeline.aligned(pipeline.scaled(rows.tensor(index[::stride]).to(model.device)))[0]
    codes = pipeline.codes(x)
    each = objective(x, codes, atoms, ridge, threshold, model.nonnegative).mean() + penalty
    hidden = torch.rand(x.shape, generator=torch.Generator().manual_seed(0)).to(x.device) < 0.1
    hidden[0, 0] = True  # so that the smallest table has one
    filled = pipeline.codes(x.masked_fill(hidden, math.nan)) @ atoms
    return {
        "objective": float(each) / threshold**2 / x.shape[1],
        "fill_error": float((filled - x)[hidden].abs().nanmedian().nan_to_num()) * unit,
    }


def _judge_split(model: "RPCAEncoder", share: float) -> str:
    """Name a split that says nothing, and warn of it."""
    if model.spec.info.get("kind") == "sound" and share > 0:  # a voice may fill most of a spectrum
        return "ok"
    if share > 0.5:
        split = "nearly everything is sparse"
    elif not model.facts["rank"]:
        split = "nothing is low-rank"
    elif share == 0 and not model.healthy:
        split = "nothing is sparse"
    else:
        return "ok"
    warnings.warn(f"trivial split: {split} in the training rows. {_REMEDIES[split]}.", stacklevel=2)
    return split
