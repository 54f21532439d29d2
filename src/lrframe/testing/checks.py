"""The checks. Each one's docstring is the promise, and is shown when it fails."""

import io
import random
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import docstring_parser
import numpy as np
import torch

from lrframe import checkpoint
from lrframe.errors import UserError, listing
from lrframe.options import parameters, plain
from lrframe.output.export import export
from lrframe.testing.trial import STEPS, Gradients, Leave, SaveAt, Trial, one_thread

CHECKS: dict[str, Callable[[Trial], None]] = {}


def _check(check: Callable[[Trial], None]) -> Callable[[Trial], None]:
    CHECKS[check.__name__] = check
    return check


def _require(holds: Any, problem: str) -> None:
    if not holds:  # not `assert`, which -O removes
        raise AssertionError(problem)


def _require_same(one: dict[str, Any], other: dict[str, Any], tolerance: float = 0.0) -> None:
    """The same outputs, to a share of each one's largest value."""
    _require(one.keys() == other.keys(), f"the outputs {listing(one)} became {listing(other)}")
    for name, values in one.items():
        if values.dtype.kind == "f":
            room = tolerance * np.nan_to_num(abs(values)).max()
            same = np.isclose(values, other[name], rtol=0, atol=room, equal_nan=True).all()
        else:  # rounding may flip a tie
            same = (values != other[name]).mean() <= 10 * tolerance
        _require(same, f"the output {name!r} differs")


@_check
def stores_options(trial: Trial) -> None:
    """Each option is stored as given, and the docstring explains it for --help."""
    known = parameters(trial.method)
    given = {name: parameter.default for name, parameter in known.items()} | trial.options
    stored = trial.method(**trial.options).options
    changed = [name for name in known if stored[name] != plain(given[name], name)]
    _require(not changed, f"the constructor changes {listing(changed)}")
    texts = [text for cls in trial.method.__mro__ for text in (cls.__doc__, cls.__init__.__doc__)]  # type: ignore[misc]
    explained = {p.arg_name for text in texts for p in docstring_parser.parse(text or "").params}
    _require(known.keys() <= explained, f"no `Args` entry for {listing(known.keys() - explained)}")


@_check
def learns(trial: Trial) -> None:
    """A run of its own length solves an easy problem."""
    outputs = trial.outputs(trial.fit(max_steps=-1))
    _require(trial.problem.is_solved(outputs), "the outputs for new rows are poor")


@_check
def gives_rows(trial: Trial) -> None:
    """Each output has a finite row for each input row, even after a run of one step."""
    model = trial.fit(max_steps=1).eval()
    given = model(next(model.read(trial.problem.x).batches()))
    _require(isinstance(given, dict), f"`forward` gives a {type(given).__name__}, not a dict")
    for name, values in trial.outputs(model).items():
        _require(len(values) == len(trial.problem.x), f"{name!r} has {len(values)} rows")
        _require(values.dtype.kind != "f" or np.isfinite(values).all(), f"{name!r} is not finite")


@_check
def repeats(trial: Trial) -> None:
    """The seed settles the model. Draw random numbers from torch, which lrframe seeds."""
    first = trial.outputs(trial.model)
    random.random(), np.random.random(), torch.rand(1)  # as another program would have
    _require_same(first, trial.outputs(trial.fit()))


@_check
def ignores_scoring_labels(trial: Trial) -> None:
    """Labels that only score have no effect on the model."""
    shuffled = {}
    for name in trial.model.data.scoring_splits().keys() & trial.problem.splits.keys() - {"val"}:
        x, y = trial.problem.splits[name]
        shuffled[name] = x, np.random.default_rng(0).permutation(y)
    _require_same(trial.outputs(trial.model), trial.outputs(trial.fit(splits=shuffled)))


@_check
def loads(trial: Trial) -> None:
    """The checkpoint alone, opened without running code from it, gives the same outputs."""
    trial.model.save(path := trial.folder / "model.ckpt")
    contents = checkpoint.read(path)
    loaded = trial.method(**contents["lrframe"]["options"])
    checkpoint.restore(loaded, contents)
    _require_same(trial.outputs(trial.model), trial.outputs(loaded.eval()))


@_check
def resumes(trial: Trial) -> None:
    """A stopped run carries on to the very same model. Keep what training changes in buffers."""
    files = {step: trial.folder / f"step{step}.ckpt" for step in (STEPS // 4, STEPS - 3)}
    whole = trial.outputs(trial.fit(callbacks=SaveAt(files)))
    for path in filter(lambda path: path.exists(), files.values()):  # a method may take no steps
        _require_same(whole, trial.outputs(trial.fit(resume=path)))


@_check
def agrees_on_two_ranks(trial: Trial) -> None:
    """Two ranks get the gradients and buffers of one. See lrframe.distributed and lrframe.nn."""
    one, two = (trial.folder / name for name in ("one.pt", "two.pt"))
    with one_thread():
        trial.fit(callbacks=Gradients(one))
    trial.fit(callbacks=[Gradients(two), Leave()], devices=2, strategy="ddp_spawn")
    (expected, buffers), (found, other_buffers) = torch.load(one), torch.load(two)
    for phase, gradients in expected.items():
        for step, (gradient, other) in enumerate(zip(gradients, found[phase], strict=True), 1):
            gap = float((other - gradient).norm() / gradient.norm().clamp(min=1e-30))
            _require(gap < 0.005, f"at step {step} of {phase!r}, they differ by {gap:.1%}")
    for name, values in buffers.items():
        ours, theirs = (v.double().nan_to_num(0, 0, 0) for v in (values, other_buffers[name]))
        _require((ours - theirs).norm() <= 0.005 * ours.norm() + 1e-3, f"the buffer {name} differs")


@_check
def ignores_its_batch(trial: Trial) -> None:
    """A row's outputs do not depend on the other rows that it is predicted with."""
    x = trial.problem.x
    alone = [trial.model.predict(x[row : row + 1]) for row in reversed(range(len(x)))][::-1]
    joined = {name: np.concatenate([each[name] for each in alone]) for name in alone[0]}
    _require_same(trial.outputs(trial.model), joined, tolerance=1e-3)


@_check
def refuses_bad_rows(trial: Trial) -> None:
    """A wrong shape is a UserError. So is NaN, unless `accepts_missing` gives finite outputs."""
    model, x = trial.model, trial.problem.x
    gaps = x.astype(np.float32)
    gaps.flat[0] = np.nan
    bad = {"rows with fewer values": x[:, 1:]} if x.ndim > 1 else {}
    if model.accepts_missing:
        for name, values in model.predict(gaps).items():
            _require(values.dtype.kind != "f" or np.isfinite(values).all(), f"NaN reaches {name!r}")
    else:
        bad["NaN"] = gaps
    for what, rows in bad.items():
        try:
            model.predict(rows)
        except UserError:
            continue
        raise AssertionError(f"it takes {what}")


@_check
def exports(trial: Trial) -> None:
    """torch.export, and ONNX if it is installed, agree with predict. See `Method.exported`."""
    for suffix in ("pt2", "onnx") if find_spec("onnxscript") else ("pt2",):
        export(trial.model, trial.folder / f"model.{suffix}", trial.problem.x)


@_check
def reports(trial: Trial) -> None:
    """Its scores, measures and figures can be made, and each of its baselines trains."""
    model = trial.model
    for split, rows in model.data.scoring_splits().items():
        scores = model.evaluate(rows)
        _require(
            not scores or model.monitor is None or model.monitor[0] in scores,
            f"`monitor` names none of the scores on {split}: {listing(scores)}",
        )
    model.measure(model.data)
    for figure in model.figures(model.data).values():
        figure.savefig(io.BytesIO())
    baselines = model.baselines()
    _require(model.control in (None, *baselines), "`control` names none of the baselines")
    for options in baselines.values():
        trial.outputs(trial.fit(options, max_steps=2))
