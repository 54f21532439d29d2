"""Starting from an earlier model, when labels or classes have been added."""

from pathlib import Path
from typing import Any

import lrframe
from lrframe import UserError


def start_from(model: Any, path: str) -> None:
    """Give `model` the scaling and weights in `path`. A new class starts afresh."""
    earlier: Any = lrframe.load(Path(path).expanduser())
    if not isinstance(earlier, type(model)):
        raise UserError(f"--model.start_from {path} is a {type(earlier).__name__}, not a Ladder.")
    for what, then, now in [
        ("rows of shape", earlier.spec.shape, model.spec.shape),
        ("the columns", earlier.spec.feature_names, model.spec.feature_names),
        ("--model.encoder", earlier.encoder, model.encoder),
        ("--model.encoder_options", earlier.encoder_options, model.encoder_options),
        ("--model.hidden", list(earlier.chosen("hidden")), list(model.chosen("hidden"))),
        ("--model.scaling", earlier.chosen("scaling"), model.chosen("scaling")),
    ]:
        if then != now:
            raise UserError(f"--model.start_from {path} has {what} {then}, but this run has {now}.")
    model.inputs.load_state_dict(earlier.inputs.state_dict())
    old, new = earlier.predictor, model.network
    hidden = len(new.levels) - new.classifies
    for source, level in zip(old.levels, new.levels[:hidden], strict=False):
        level.load_state_dict(source.state_dict())
    if earlier.spec.classes == model.spec.classes:
        _copy_what_fits(old.levels[-1], new.levels[-1])
    elif old.classifies and new.classifies and earlier.head == model.head == "dense":
        names = [str(name) for name in model.spec.classes]
        kept = {
            i: names.index(n) for i, n in enumerate(map(str, earlier.spec.classes)) if n in names
        }
        saved = old.levels[-1].state_dict()
        for name, values in new.levels[-1].state_dict().items():
            values[list(kept.values())] = saved[name][list(kept)]
    # Rungs count from the top, and without classes there is one fewer there.
    for source, rung in zip(old.rungs[old.classifies :], new.rungs[new.classifies :], strict=False):
        _copy_what_fits(source, rung)
    if earlier.spec.classes == model.spec.classes and old.rungs and new.rungs:
        _copy_what_fits(old.rungs[0], new.rungs[0])


def _copy_what_fits(source: Any, target: Any) -> None:
    saved = source.state_dict()
    for name, values in target.state_dict().items():
        if name in saved and saved[name].shape == values.shape:
            values.copy_(saved[name])
