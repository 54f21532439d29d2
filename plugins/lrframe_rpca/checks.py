"""Which values and combinations of `RPCAEncoder`'s options make sense."""

from typing import TYPE_CHECKING, get_args, get_type_hints

from lrframe import UserError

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
    hints = get_type_hints(type(model).__init__)
    for name in ("loss", "warp", "projection"):
        if name in hints and getattr(model, name) not in get_args(hints[name]):
            raise UserError(f"--model.{name} must be one of {', '.join(get_args(hints[name]))}.")
    shape, separates = model.spec.shape, model.loss == "separation"
    pictures = len(shape) in (2, 3) and min(shape[:2]) > 1
    rules = {
        "update must be closed_form, recursive or null": model.update
        in (None, "closed_form", "recursive"),
        "rank_weight must be above 0": model.rank_weight is None or model.rank_weight > 0,
        "false_alarm_rate must lie between 0 and 1": 0 < model.false_alarm_rate < 1,
        "forgetting must be above 0 and at most 1": model.forgetting is None
        or 0 < model.forgetting <= 1,
        "mask_smoothing must be odd, from 1 to 99": model.mask_smoothing in range(1, 100, 2),
        f"video needs rows that are pictures, not of shape {shape}": pictures or not model.is_video,
        f"loss alignment needs rows that are pictures, not of shape {shape}": pictures
        or model.loss != "alignment",
        "scale_columns is for vectors, and not for nonnegative or remix_pitch": not model.is_centered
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
