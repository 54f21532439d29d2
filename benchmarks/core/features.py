"""Every feature of every method, through Python and through the command, beside its floor."""

import contextlib
from pathlib import Path

import lightning as L
import numpy as np

import lrframe
from benchmarks.core import floors
from benchmarks.results import Result, benchmark
from benchmarks.running import in_turns, process
from lrframe.quiet import SILENT_TRAINER
from lrframe.run.folder import RunFolder
from lrframe.run.results import write_results

ROWS, COLUMNS, GROUPS = 1000, 48, 8


def table(rows, seed):
    """Rows near eight planes, a few with a spike; each one's plane, a value, and the spike."""
    bases = np.random.default_rng(0).normal(size=(GROUPS, 3, COLUMNS))
    random, group = np.random.default_rng([1, seed]), np.arange(rows) % GROUPS
    weights = random.normal([3, 0, 0], 1, size=(rows, 3))
    x = np.einsum("nk,nkm->nm", weights, bases[group]) + 0.1 * random.normal(size=(rows, COLUMNS))
    x[spiked := random.random(rows) < 0.02, 0] += 30
    return x.astype(np.float32), group, weights[:, 1:2].astype(np.float32), spiked.astype(int)


def jobs(run):
    """Each method at each size, in a folder with its files."""
    for times in (1, 10):
        (folder := run.scratch / str(times)).mkdir()
        with contextlib.chdir(folder):
            x, group, value, _ = table(times * ROWS, 0)
            np.save("rest.npy", x), np.save("shifted.npy", 1.2 * table(len(x), 1)[0] + 2)
            np.savez("few.npz", x=x[:80], y=group[:80]), np.savez("values.npz", x=x, y=value)
            x, group, value, spiked = table(10 * times * ROWS, 2)
            for method, y in zip(floors.JOBS, (group, spiked, group, value), strict=True):
                np.savez(f"{method}.npz", x=x, y=y)
                yield method, times


def beside_floor(name, ours, floor, note=""):
    return Result(name, ours, {"floor": floor}, note=note).at_most(1.3, "floor")


def in_python(method):
    """Each feature as a pair: lrframe's way, and the floor."""

    def fit():
        model, data = floors.made(method)
        L.Trainer(**SILENT_TRAINER, accelerator="cpu", max_steps=floors.STEPS).fit(model, data)
        return model.eval()

    model, folder = fit(), RunFolder(Path(method))
    folder.claim({}, {})
    x, y = np.load(f"{method}.npz").values()
    return {
        "fit": (fit, lambda: floors.fit(*floors.made(method))),
        "predict": (lambda: model.predict(x), lambda: floors.predict(model, x)),
        "evaluate": (
            lambda: model.evaluate(lrframe.read((x, y))),
            lambda: floors.test(model, x, y),
        ),
        "export": (lambda: lrframe.export(model, "m.onnx"), lambda: floors.export(model, "f.onnx")),
        "report": (
            lambda: write_results(model, model.data, folder, None),
            lambda: floors.report(model),
        ),
    }


@benchmark()
def python(run):
    """Every feature, from Python.

    Seconds on generated tables of 48 columns, which nothing was tuned on. Size 1 trains on 1,000
    rows for 300 steps, and predicts 10,000; size 10 has ten times the rows. The floors are a plain
    loop over the same network, `torch.onnx.export`, and for the report drawing its figures.
    """
    for method, size in jobs(run):
        for feature, pair in in_python(method).items():
            seconds = in_turns(pair, len(run.seeds(1 if feature in ("export", "report") else 3)))
            yield beside_floor(f"{method} {feature}, size {size}", *seconds)


def commands(method):
    options, splits = floors.JOBS[method]
    fit = [f"--model={method}", f"--trainer.max_steps={floors.STEPS}"]
    fit += [f"--model.{name}={value}" for name, value in options.items()]
    fit += [f"--data.{name}={file}" for name, file in splits.items()]
    fit += ["--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
    model, control = f"--ckpt_path={method}/model.ckpt", floors.made(method)[0].control
    return {
        "fit": [*fit, f"--run_dir={method}"],
        "predict": [model, f"--input={method}.npz", "--output=out.npz"],
        "test": [model, f"--data.test={method}.npz"],
        "compare": [*fit, "--seeds=1", f"--baselines=[{control}]"],
        "export": [model, "--output=out.onnx"],
    }


@benchmark(slow=True)
def command(run):
    """Every feature, as a command.

    Seconds and peak memory of a whole process, on the same tables. The floor is a script that
    imports the method and runs the floors above: for `fit` also the figures, and for `compare` two
    such fits. The command gets below it by pausing Python's garbage collector while it imports.
    """
    for method, size in jobs(run):
        for name, flags in commands(method).items():
            ours, peak = process("-m", "lrframe", name, *flags)
            floor, least = process("-m", floors.__name__, name, method)
            note = f"{peak:,.0f} MB against {least:,.0f}"
            yield beside_floor(f"{method} {name}, size {size}", [ours], [floor], note)
