"""What `RPCAEncoder` does without gradients: the dictionary before training, thresholds after."""

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from lrframe_rpca import calibration
from lrframe_rpca.images import without_movers
from lrframe_rpca.nonnegative import decompose_nonnegative
from lrframe_rpca.solver import Decomposition, as_matrix, decompose

if TYPE_CHECKING:
    from lrframe_rpca.method import RPCAEncoder

_VIDEO_RANK = 16


def fit_dictionary(model: "RPCAEncoder", x: Tensor, clean: Tensor | None) -> dict[str, Any]:
    """Set the scaling, warps and dictionary from rows (n, *shape), and return what was found."""
    pipeline, encoder, flat = model.pipeline, model.pipeline.encoder, x.flatten(1)
    flat = as_matrix(flat, model.rank, model.spec.feature_names)
    if pipeline.centered:
        pipeline.center, pipeline.scale = calibration.column_scaling(flat)
    else:
        pipeline.scale.fill_(calibration.overall_scale(flat))
    scaled = pipeline.scaled(flat)
    step = calibration.resolution(scaled) if pipeline.detector.pictures else 0.0
    if pipeline.warper is not None:
        model.warps.data = pipeline.warper.align_together(scaled)
        scaled = pipeline.warper(scaled, model.warps.data)
    background = scaled
    if model.is_video:
        contrast = model.min_contrast * float(calibration.some(scaled).std())
        background = without_movers(scaled.view_as(x), contrast).flatten(1)

    # Constant columns would pass for noiseless ones and drag the noise level down.
    varies = scaled.nan_to_num(0.0).any(0) if pipeline.centered else None
    kept = varies if varies is not None and 2 <= varies.sum() < len(varies) else slice(None)
    found = _solve(
        model, background[:, kept], None if clean is None else pipeline.scaled(clean)[:, kept], step
    )
    dictionary = scaled.new_zeros(found.rank, scaled.shape[1])
    dictionary[:, kept] = found.dictionary
    if pipeline.centered:
        pipeline.offset[kept] = found.offset
    encoder.start(
        dictionary, found.rank_weight, found.sparsity_weight, len(x), model.max_coordinates
    )
    encoder.loudness = calibration.some(scaled).square().mean().sqrt().clamp(min=1e-12)
    if model.steps and found.rank and not (model.learn_matrices or encoder.relative):
        few = scaled[:: math.ceil(len(scaled) / 32)] - pipeline.offset
        encoder.warm_start(few, found.codes.median(0).values)

    if not found.converged:
        warnings.warn(
            f"the solver had not converged after {found.iterations} iterations. Raise "
            "--model.max_iterations, or give --model.rank or --model.sparsity_weight.",
            stacklevel=2,
        )
    unit = weight_unit(model)
    return {
        "rank": found.rank,
        "rank_weight": found.rank_weight * unit,
        "sparsity_weight": found.sparsity_weight * unit,
        "iterations": found.iterations,
        "converged": found.converged,
        "certificate": found.certificate,
    }


def weight_unit(model: "RPCAEncoder") -> float:
    """One scaled unit in the units of the weight options."""
    return 1.0 if model.pipeline.centered else float(model.pipeline.scale)


def _solve(model: "RPCAEncoder", x: Tensor, clean: Tensor | None, step: float) -> Decomposition:
    unit, pipeline = weight_unit(model), model.pipeline
    most = model.rank or (
        _VIDEO_RANK if model.is_video and min(x.shape) > 2 * _VIDEO_RANK else None
    )
    options: dict[str, Any] = {
        "rank": most and min(most, *x.shape),
        "rank_weight": model.rank_weight and model.rank_weight / unit,
        "sparsity_weight": model.sparsity_weight and model.sparsity_weight / unit,
        "max_iterations": model.max_iterations,
    }
    if model.nonnegative:
        return decompose_nonnegative(x if clean is None else clean.clamp(min=0), **options)
    options |= {"center": pipeline.centered, "resolution": step}
    if pipeline.detector.pictures:
        options["tolerance"] = 2e-2
    # With few columns, shrinkage makes outliers of rows that are only far along the subspace.
    found = decompose(x, debias=pipeline.centered and model.rank_weight is None, **options)
    if clean is not None:  # it gives the better atoms, but only `x` shows the noise
        options["sparsity_weight"] = found.sparsity_weight
        found = decompose(clean, debias=model.rank_weight is None, **options)
    return found if model.robust else _least_squares(found, model.rank, pipeline.centered)


def _least_squares(found: Decomposition, rank: int | None, center: bool) -> Decomposition:
    """PCA, by default of the rank that the robust solver found. Gaps take the column's mean."""
    mean, rank = found.x.nanmean(0), rank or found.rank
    offset = mean if center else torch.zeros_like(mean)
    filled = torch.where(found.x.isnan(), mean, found.x) - offset
    left, values, right = torch.linalg.svd(filled, full_matrices=False)
    root = values[:rank].sqrt()
    codes, atoms = left[:, :rank] * root, right[:rank] * root[:, None]
    result = replace(found, codes=codes, dictionary=atoms, offset=offset, certificate=None)
    # No residual reaches this λ, so none is treated as an outlier while fitting a row.
    return replace(result, sparsity_weight=10 * float(filled.abs().max()) or 1.0)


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

    least = threshold if model.robust else 1e-5
    ties = (x.flatten(1) == pipeline.center).sum(0) if pipeline.centered else x.new_zeros(1)
    detector.measure(residual, codes, least / 4, discrete=ties > len(x) / 2)
    detector.mask_threshold = calibration.gross(scaled.shape[1]) * detector.noise
    if model.is_video:
        floor = model.min_contrast * calibration.some(low_rank).std()
        detector.mask_threshold.clamp_(min=floor)
    facts = set_mask_threshold(model)
    observed = residual.shape[1] - residual.isnan().sum(1)
    share = detector.learn_normal(residual.nan_to_num_(0.0), codes, observed)
    facts |= set_alarm(model)
    scores = detector.score(residual, codes, observed)
    facts["alarm_share"] = float((scores > detector.alarm_threshold).float().mean())
    return facts | {"outlier_share": share, "split": _judge_split(model, share)}


def set_mask_threshold(model: "RPCAEncoder") -> dict[str, Any]:
    detector, scale = model.pipeline.detector, model.pipeline.scale
    if model.mask_threshold is not None:
        detector.mask_threshold = model.mask_threshold / scale
    # Columns have one each, of which the median is reported.
    return {"mask_threshold": float((detector.mask_threshold * scale).median())}


def set_alarm(model: "RPCAEncoder") -> dict[str, Any]:
    model.pipeline.detector.set_alarm(model.false_alarm_rate)
    return {"alarm_threshold": float(model.pipeline.detector.alarm_threshold)}


def _judge_split(model: "RPCAEncoder", share: float) -> str:
    """Name a split that says nothing, and warn of it."""
    if model.loss == "separation":  # a voice may well fill most of a spectrum
        return "ok"
    if share == 0:
        split, change = "nothing is sparse", "Unless the data is clean, lower"
    elif share > 0.5:
        split, change = "nearly everything is sparse", "Raise"
    elif not len(model.pipeline.encoder.dictionary):
        split, change = "nothing is low-rank", "Unless the columns are independent, lower"
    else:
        return "ok"
    options = {
        "nothing is sparse": "--model.sparsity_weight, --model.mask_threshold or --model.rank",
        "nearly everything is sparse": "--model.mask_threshold or --model.rank, or lower --model.rank_weight",
        "nothing is low-rank": "--model.rank_weight",
    }
    warnings.warn(
        f"trivial split: {split} in the training rows. {change} {options[split]}.", stacklevel=2
    )
    return split
