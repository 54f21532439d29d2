"""Which values and combinations of `RPCAEncoder`'s options make sense."""

from typing import TYPE_CHECKING

from lrframe import Rows, UserError

if TYPE_CHECKING:
    from lrframe_rpca.method import RPCAEncoder

_LEAST = {
    "sparsity_weight": 0,
    "mask_threshold": 0,
    "min_contrast": 0,
    "remix_pitch": 0,
    "steps": 0,
    "layers": 1,
    "max_iterations": 1,
    "update_every": 1,
    "fit_rows": 2,
    "max_coordinates": 64,
}
_CHOICES = {
    "loss": (None, "unsupervised", "solver", "clean", "separation", "alignment"),
    "warp": ("translation", "similarity", "affine"),
    "projection": ("auto", "encoder", "exact"),
    "update": (None, "closed_form", "recursive"),
}
_FREE_AFTER_TRAINING = (
    "mask_threshold",
    "false_alarm_rate",
    "mask_smoothing",
    "projection",
    "update",
    "forgetting",
    "update_every",
    "learning_rate",
    "steps",
)


def check_options(model: "RPCAEncoder") -> None:
    for name, least in _LEAST.items():
        if (value := getattr(model, name)) is not None and not value >= least:
            raise UserError(f"--model.{name} must be at least {least}, not {value}.")
    for name, choices in _CHOICES.items():
        if getattr(model, name) not in choices:
            raise UserError(f"--model.{name} must be one of {', '.join(filter(None, choices))}.")
    shape, separates = model.spec.shape, model.loss == "separation"
    pictures = len(shape) in (2, 3) and min(shape[:2]) > 1
    rules = {
        "rank_weight must be above 0": model.rank_weight is None or model.rank_weight > 0,
        "false_alarm_rate must lie between 0 and 1": 0 < model.false_alarm_rate < 1,
        "forgetting must be above 0 and at most 1": model.forgetting is None
        or 0 < model.forgetting <= 1,
        "mask_smoothing must be odd, from 1 to 99": model.mask_smoothing in range(1, 100, 2),
        f"video needs rows that are pictures, not of shape {shape}": pictures or not model.is_video,
        f"loss alignment needs rows that are pictures, not of shape {shape}": pictures
        or model.loss != "alignment",
        "scale_columns is for vectors, without nonnegative or remix_pitch": not model.is_centered
        or (len(shape) == 1 and not model.nonnegative and model.remix_pitch is None),
        "remix_pitch needs --model.loss separation and spectra as rows": model.remix_pitch is None
        or (separates and len(shape) == 1),
        "max_coordinates cannot be used with --model.loss separation": not (
            separates and model.max_coordinates
        ),
        "robust false (PCA) has no nonnegative variant": model.robust or not model.nonnegative,
    }
    for rule, holds in rules.items():
        if not holds:
            raise UserError(f"--model.{rule}.")


def check_known_parts(model: "RPCAEncoder", rows: Rows) -> None:
    """Known low-rank parts must be there if the loss needs them, and must not go unused."""
    given = "clean" in rows.extras
    if given and not model.needs_clean and model.steps:
        raise UserError(f"--model.loss {model.loss} does not use --data.clean. Drop one of them.")
    if model.needs_clean and not given:
        remedy = (
            "stereo files with the music on the left and the voice on the right. To split an "
            "ordinary song without them, use --config rpca/song"
            if model.spec.info.get("kind") == "sound"
            else "--data.clean"
        )
        raise UserError(f"--model.loss {model.loss} needs known low-rank parts: give {remedy}.")
    if model.remix_pitch is not None and "stems" not in rows.extras:
        raise UserError("--model.remix_pitch needs sound that is read with the option `stems`.")


def check_changes(model: "RPCAEncoder", changed: list[str]) -> None:
    """Refuse the changes to a loaded model that would have no effect."""
    fixed = [name for name in changed if name not in _FREE_AFTER_TRAINING]
    if "mask_threshold" in changed and model.mask_threshold is None:
        fixed.append("mask_threshold (to null)")
    if fixed:
        raise UserError(
            f"changing {', '.join(fixed)} needs a new fit. A trained model can change "
            f"{', '.join(_FREE_AFTER_TRAINING[:-2])}."
        )
