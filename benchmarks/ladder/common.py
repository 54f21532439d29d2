"""Fitting through the command, and watching it."""

import contextlib
import io
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import lightning as L

from lrframe.cli import main

QUIET = "--trainer.enable_progress_bar=false"
WARM_UP = 60  # past the first steps, in which lrframe tracks its statistics more often


class Stopwatch(L.Callback):
    """The mean time from one step's start to the next, so that all overhead counts."""

    seconds = 0.0

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == WARM_UP:
            self.start = time.perf_counter()
        elif trainer.global_step > WARM_UP:
            Stopwatch.seconds = (time.perf_counter() - self.start) / (trainer.global_step - WARM_UP)


class Curve(L.Callback):
    """Prints the test error as training goes. It only watches."""

    def __init__(self, every: int = 500):
        self.every = every

    def on_train_batch_end(self, trainer, model, *_):
        if trainer.global_step % self.every == 0:
            error = model.evaluate(trainer.datamodule.scoring_splits()["test"])["error"]
            print(f"step {trainer.global_step}: {100 * error:.2f}%", file=sys.stderr, flush=True)


def fit(config, *flags):
    """The run's results.json, with the `seconds` and `processor` seconds that it took."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        start, processor = time.perf_counter(), time.process_time()
        if status := main(["fit", f"--config={config}", f"--run_dir={folder}", QUIET, *flags]):
            raise SystemExit(status)
        results = json.loads(Path(folder, "results.json").read_text())
        seconds, processor = time.perf_counter() - start, time.process_time() - processor
        return results | {"seconds": seconds, "processor": processor}


def errors(name, config, flags, seeds):
    """Print each seed's error and their spread. `flags` may be a function of the seed."""
    found = []
    for seed in range(seeds):
        own = flags(seed) if callable(flags) else flags
        results = fit(config, f"--seed_everything={seed}", *own)
        scores = results["scores"].get("test") or results["scores"]["unlabeled"]
        found.append(100 * scores["error"])
        took = f"{results['seconds']:.0f} s ({results['processor']:.0f} s of processor time)"
        print(f"  {name}, seed {seed}: {found[-1]:.2f}% in {took}", flush=True)
    print(f"{name}: {spread(found)} % error", flush=True)


def spread(values):
    deviation = f" +- {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{deviation}"
