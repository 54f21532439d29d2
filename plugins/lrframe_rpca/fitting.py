"""What `RPCAEncoder` does before training: the scaling, the warps and the dictionary."""

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from lrframe import UserError
from lrframe_rpca import calibration
from lrframe_rpca.images import without_movers
from lrframe_rpca.nonnegative import decompose_nonnegative
from lrframe_rpca.solver import Decomposition, as_matrix, decompose

if TYPE_CHECKING:
    from lrframe_rpca.method import RPCAEncoder

_VIDEO_RANK = 16
_TRIALS, _TRIAL_ITERATIONS = 3, 60  # short runs that show which columns are noisy


def fit_dictionary(model: "RPCAEncoder", x: Tensor, clean: Tensor | None) -> dict[str, Any]:
    """Set the scaling, warps and dictionary from rows (n, *shape), and return what was found."""
    pipeline, encoder = model.pipeline, model.pipeline.encoder
    x = as_matrix(x.flatten(1), model.rank, model.spec.feature_names)
    found = (_fit_columns if pipeline.centered else _fit_whole)(model, x, clean)
    if not found.converged:
        warnings.warn(
            f"the solver had not converged after {found.iterations} iterations. Raise "
            "--model.max_iterations, or give --model.rank or --model.sparsity_weight.",
            stacklevel=2,
        )
    unit = weight_unit(model)
    facts = {
        "rank_weight": found.rank_weight * unit,
        "sparsity_weight": found.sparsity_weight * unit,
        "iterations": found.iterations,
        "converged": found.converged,
    }
    if not model.robust:
        found = _least_squares(found, model.rank, pipeline.centered)
    if pipeline.centered:
        pipeline.offset = found.offset
    weights = (found.rank_weight, found.sparsity_weight)
    encoder.start(found.dictionary, *weights, len(x), model.max_coordinates)
    few = pipeline.scaled(x[:: math.ceil(len(x) / 32)])
    encoder.loudness = few.square().nanmean().sqrt().clamp(min=1e-12)
    if model.steps and found.rank and not (model.learn_matrices or encoder.relative):
        encoder.warm_start(few, found.codes.median(0).values)
    return {"rank": found.rank, **facts, "certificate": found.certificate}


def weight_unit(model: "RPCAEncoder") -> float:
    """One scaled unit in the units of the weight options."""
    return 1.0 if model.pipeline.centered else float(model.pipeline.scale)


def _fit_whole(model: "RPCAEncoder", x: Tensor, clean: Tensor | None) -> Decomposition:
    """For rows (n, m) whose values share one unit: pictures, sound and non-negative spectra."""
    pipeline, options = model.pipeline, {}
    pipeline.scale.fill_(calibration.overall_scale(x))
    x = pipeline.scaled(x)
    if pipeline.detector.pictures and not model.nonnegative:
        options = {"resolution": calibration.resolution(x), "tolerance": 2e-2}
    if pipeline.warper is not None:
        model.warps.data = pipeline.warper.align_together(x)
        x = pipeline.warper(x, model.warps.data)
    if model.is_video:
        contrast = model.min_contrast * float(calibration.some(x).std())
        x = without_movers(x.unflatten(1, model.spec.shape), contrast).flatten(1)
    return _solve(model, x, None if clean is None else pipeline.scaled(clean), **options)


def _fit_columns(model: "RPCAEncoder", x: Tensor, clean: Tensor | None) -> Decomposition:
    """For rows (n, m) whose columns each have their own origin, unit and noise."""
    pipeline = model.pipeline
    pipeline.center, pipeline.scale = calibration.column_scaling(x)
    # Constant columns and flags would pass for noiseless ones, and drag the noise level down.
    off_centre = pipeline.scaled(x).abs_().gt(0).sum(0)
    if pipeline.marks and off_centre.count_nonzero() < 2:
        raise UserError(
            "robust PCA needs two columns of numbers that vary. Categories are not used."
        )
    observed = len(x) - x.isnan().sum(0)
    choices = (2 * off_centre >= observed, off_centre > 0)
    varies = next((columns for columns in choices if columns.sum() >= 2), off_centre >= 0)
    kept = slice(None) if varies.all() else varies

    def solve(clean: Tensor | None, iterations: int) -> Decomposition:
        clean = None if clean is None else pipeline.scaled(clean)[:, kept]
        # With few columns, shrinkage makes outliers of rows that are only far along the subspace.
        options = {"debias": model.rank_weight is None, "max_iterations": iterations}
        return _solve(model, pipeline.scaled(x)[:, kept], clean, center=True, **options)

    # One λ serves all columns. A much noisier one would be all outliers, or take an atom to itself.
    found = None
    for _ in range(_TRIALS if model.sparsity_weight is None else 0):
        trial = solve(None, min(_TRIAL_ITERATIONS, model.max_iterations))
        excess = calibration.excess_noise(trial)
        if excess.max() < 3:
            found = trial if trial.converged and clean is None else None
            break
        pipeline.scale[kept] *= excess.where(excess > 1.5, 1)
    found = found or solve(clean, model.max_iterations)

    wide = x.new_zeros(found.rank + 1, x.shape[1])
    wide[:, kept] = torch.cat([found.offset[None], found.dictionary])
    return replace(found, x=pipeline.scaled(x), offset=wide[0].clone(), dictionary=wide[1:].clone())


def _solve(model: "RPCAEncoder", x: Tensor, clean: Tensor | None, **options: Any) -> Decomposition:
    """Decompose scaled rows, with whatever the model's options fix."""
    unit = weight_unit(model)
    capped = model.is_video and min(x.shape) > 2 * _VIDEO_RANK
    most = model.rank or (_VIDEO_RANK if capped else None)
    options = {
        "rank": most and min(most, *x.shape),
        "rank_weight": model.rank_weight and model.rank_weight / unit,
        "sparsity_weight": model.sparsity_weight and model.sparsity_weight / unit,
        "max_iterations": model.max_iterations,
    } | options
    if model.nonnegative:
        return decompose_nonnegative(x if clean is None else clean.clamp(min=0), **options)
    found = decompose(x, **options)
    if clean is None:
        return found
    # It gives the better atoms, but only `x` shows the noise.
    options |= {"sparsity_weight": found.sparsity_weight, "debias": model.rank_weight is None}
    return decompose(clean, **options)


def _least_squares(found: Decomposition, rank: int | None, center: bool) -> Decomposition:
    """PCA, by default of the rank that the robust solver found. Gaps take the column's mean."""
    mean, rank = found.x.nanmean(0).nan_to_num(0.0), rank or found.rank
    offset = mean if center else torch.zeros_like(mean)
    filled = torch.where(found.x.isnan(), mean, found.x) - offset
    left, values, right = torch.linalg.svd(filled, full_matrices=False)
    root = values[:rank].sqrt()
    codes, atoms = left[:, :rank] * root, right[:rank] * root[:, None]
    result = replace(found, codes=codes, dictionary=atoms, offset=offset, certificate=None)
    # No residual reaches this λ, so none is treated as an outlier while fitting a row.
    return replace(result, sparsity_weight=10 * float(filled.abs().max()) or 1.0)
